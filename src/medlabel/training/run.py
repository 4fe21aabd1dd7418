"""One training run, from options to a saved model with its metrics and card."""

import hashlib
import logging
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import Any

from accelerate import PartialState
from huggingface_hub.errors import StrictDataclassError
from transformers import set_seed

from ..dataset_scripts.corpus import Corpus
from ..dataset_scripts.errors import InputError
from ..dataset_scripts.loading import load_dataset
from ..dataset_scripts.splitting import split_by_group, split_into_folds
from ..dataset_scripts.validation import validate_corpus
from ..model_cards import render_card
from .arguments import RunOptions, raise_input_error
from .devices import configure_threads, get_device_defaults
from .output_directory import OutputDirectory
from .task import Task
from .trainer import LabelTrainer, SingleDeviceArguments
from .vocabulary import PrivacyRule

logger = logging.getLogger(__name__)

_DEFAULT_SEED = 42
_VALIDATION_FRACTION = 0.1
_CROSS_VALIDATED_METRICS = (
    "precision",
    "recall",
    "f1",
    "micro_f1",
    "macro_f1",
    "micro_auc",
    "macro_auc",
    "map",
    "precision_at_5",
    "macro_f1_harmonic",
)
_ARGUMENTS_ON_CARD = ("num_train_epochs", "learning_rate", "per_device_train_batch_size", "seed", "bf16", "fp16")
_UNKNOWN_PATIENTS_MESSAGE = (
    "No patient is known for these texts, so the model saves no word or phrase outside the public vocabulary, which "
    "costs accuracy. Pass --group_column NAME to name the patient's column, or --group_column id if each text is "
    "of a different patient."
)


def train(
    task_class: type[Task], options: RunOptions, overrides: dict[str, Any], corpus: Corpus | None = None
) -> dict[str, Any]:
    """Train a model into `options.output_dir`.

    Args:
        task_class: The recipe.
        options: The data and model flags.
        overrides: `TrainingArguments` that override the recipe's.
        corpus: Used instead of loading the data that `options` names. It needs a validation split.

    Returns:
        The contents of metrics.json.

    Raises:
        InputError: The data, the flags or the output directory cannot be used.
    """
    overrides = {"seed": _DEFAULT_SEED} | get_device_defaults(overrides) | overrides
    state = PartialState(cpu=overrides["use_cpu"])
    configure_threads()
    with OutputDirectory(
        options.output_dir, overwrite=options.overwrite_output_dir, is_main_process=state.is_main_process
    ) as output:
        corpus = corpus or prepare_corpus(task_class, options, overrides["seed"])
        fold_splits = list(split_into_folds(corpus["train"], options.folds, overrides["seed"])) if options.folds else []
        fingerprint = _compute_fingerprint(options, overrides, corpus)
        is_resuming = output.can_resume(fingerprint)
        trainer = _build_trainer(task_class, options, overrides, corpus, output.work_directory / "model")
        if trainer.task.privacy_rule is PrivacyRule.PUBLIC_ONLY:
            logger.warning(_UNKNOWN_PATIENTS_MESSAGE)
        state.wait_for_everyone()
        if is_resuming:
            logger.info("Resuming the unfinished run in %s.", output.path)
        elif state.is_main_process:
            output.start(fingerprint)
        state.wait_for_everyone()

        metrics = _fit_and_score(trainer)
        fold_metrics = []
        for number, (train_split, test_split) in enumerate(fold_splits, start=1):
            logger.info("Fold %d of %d.", number, len(fold_splits))
            fold = corpus.with_splits({**corpus, "train": train_split, "test": test_split})
            directory = output.work_directory / f"fold-{number}"
            fold_metrics.append(_fit_and_score(_build_trainer(task_class, options, overrides, fold, directory))["test"])
        if fold_metrics:
            metrics["cross_validation"] = summarize_folds(fold_metrics)
        if state.is_main_process:
            trainer.model.card = render_card(_collect_card_facts(trainer, metrics))
            output.finish(trainer.model, metrics)
        state.wait_for_everyone()
    return metrics


def prepare_corpus(task_class: type[Task], options: RunOptions, seed: int) -> Corpus:
    """Load the corpus, split off validation data if it has none, and log its problems."""
    source = options.dataset or options.train_file
    assert source is not None
    corpus = load_dataset(source, kind=task_class.record_type, **options.get_data_options())
    if not (text_count := len(corpus["train"])):
        raise InputError("The training set is empty.")
    if "validation" not in corpus:
        train_split, validation_split = split_by_group(corpus["train"], _VALIDATION_FRACTION, seed)
        logger.info("No validation data: %d of %d texts are held out, by group.", len(validation_split), text_count)
        corpus = corpus.with_splits({**corpus, "train": train_split, "validation": validation_split})
    for warning in validate_corpus(corpus):
        logger.warning(warning)
    return corpus


def _compute_fingerprint(options: RunOptions, overrides: dict[str, Any], corpus: Corpus) -> str:
    settings = asdict(options) | overrides | {"overwrite_output_dir": None, "output_dir": None}
    digest = hashlib.sha256(repr((sorted(settings.items()), corpus.code_set and vars(corpus.code_set))).encode())
    for split in sorted(corpus):
        for batch in corpus[split].iter(256):
            digest.update(repr(batch).encode())
    return digest.hexdigest()


def _build_trainer(
    task_class: type[Task], options: RunOptions, overrides: dict[str, Any], corpus: Corpus, directory: Path
) -> LabelTrainer:
    set_seed(overrides["seed"])
    task = task_class.create(options, corpus, overrides["seed"])
    task.overrides = overrides
    try:
        model = task.build_model()
    except StrictDataclassError as error:
        raise_input_error(f"in --config_overrides: {error.__cause__}")
    examples = task.build_examples(model)
    defaults = {"eval_strategy": "epoch", "save_strategy": "epoch", "logging_steps": 10, "disable_tqdm": False}
    fixed = {"output_dir": str(directory / "partial"), "metric_for_best_model": "f1", "remove_unused_columns": False}
    arguments = SingleDeviceArguments(**defaults | task.get_training_defaults() | overrides | fixed)
    return LabelTrainer(task, model, examples, arguments)


def _fit_and_score(trainer: LabelTrainer) -> dict[str, Any]:
    trainer.fit()
    task, model, corpus = trainer.task, trainer.model, trainer.task.corpus
    metrics = {}
    for split in ("validation", "test"):
        if split in corpus:
            records = corpus[split].to_list()
            predictions = trainer.predict_documents(records)
            if split == "validation" and not task.tune_thresholds(model, records, predictions):
                logger.warning("The model predicts nothing correct on the validation data. It is saved regardless.")
            metrics[split] = task.compute_metrics(model, records, predictions)
    return metrics


def summarize_folds(fold_metrics: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the mean, the standard deviation and the values of each metric that every fold defines."""
    return {
        name: {"mean": statistics.mean(values), "sd": statistics.stdev(values), "folds": values}
        for name in _CROSS_VALIDATED_METRICS
        if len(values := [fold[name] for fold in fold_metrics if fold.get(name) is not None]) == len(fold_metrics)
    }


def _collect_card_facts(trainer: LabelTrainer, metrics: dict[str, Any]) -> dict[str, Any]:
    task, options = trainer.task, trainer.task.options
    encoder = task.encoder_name
    return {
        "kind": "coder" if task.record_type == "coded" else "tagger",
        "name": Path(options.output_dir).resolve().name,
        "dataset": options.dataset,
        "language": options.get_data_options().get("language") if options.dataset else vars(options).get("language"),
        "preset": options.preset,
        "encoder": "a local encoder" if encoder and Path(encoder).exists() else encoder,
        "labels": task.get_labels(trainer.model),
        "sizes": {split: len(records) for split, records in task.corpus.items()},
        "recipe": {name: getattr(trainer.args, name) for name in _ARGUMENTS_ON_CARD},
        "metrics": {split: metrics[split] for split in ("validation", "test") if split in metrics},
        "base_model_card": task.base_model_card,
        "privacy_rule": task.privacy_rule.name.lower(),
    }
