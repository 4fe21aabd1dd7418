"""The coder's recipes: the default, the fast one, and the paper's."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast, TrainingArguments

from ...configuration.configuration_dlac import DlacConfig
from ...dataset_scripts.errors import InputError
from ...dataset_scripts.records import CodedNote
from ...evaluation.coding import align_with_gold, find_best_threshold, score_codes
from ...evaluation.f1 import compute_f1
from ...loading import load_model
from ...modeling.dlac.mentions import LeaveOneOutLabels
from ...modeling.dlac.modeling_dlac import DlacModel
from ...modeling.dlac.network_inputs import move_to_device
from ...modeling.dlac.note_segments import MAX_SEGMENT_LENGTH
from ...modeling.dlac.readability import find_common_scripts
from ...modeling.dlac.scoring_dlac import calibrate_head, mix_regression, run_network
from ...modeling.runtime.thread_pool import parallel_map
from ..task import Task
from .building import add_base_codes, build_config, build_paper_model, build_term_model, copy_head, create_model
from .collator import CachingCollator
from .encoders import build_static_embeddings, get_max_input_length, load_encoder, select_encoder, validate_readable
from .note_cache import FeatureCache, FrozenEncoder
from .optimization import create_grouped_optimizer, create_staged_scheduler
from .thresholds import fit_calibration, fit_precision_thresholds, fit_regression_mixture

logger = logging.getLogger(__name__)

_SMALL_CORPUS_EPOCHS = 4
_FROZEN_EPOCHS, _FINE_TUNING_EPOCHS = 2, 2  # of a large corpus
MIN_NOTES_FOR_FINE_TUNING = 2000  # on CodiEsp's 500 it only overfits
_BATCH_SIZE = 4
_MAX_BATCH_SIZE, _CHARACTERS_PER_BATCH = 16, 32_768  # a large corpus of short notes gets larger batches
_MIN_STEPS, _MAX_EPOCHS = 400, 40  # a new head needs some hundreds of steps, however few the notes are
_STATIC_EMBEDDING_SIZE = 128
_PAPER_MAX_LENGTH = 4096
MIN_CODES_FOR_RETUNING = 100  # with fewer in the validation data, a base model's thresholds are more reliable
BOOTSTRAP_RESAMPLES = 1000
_PREDICTION_BATCH_SIZE = 8
_INHERITED_SETTINGS = (
    *("chunk_length", "chunk_overlap", "max_length", "average_chunks", "head", "description_size", "constants"),
    *("static_embedding_size", "ignored_mentions", "ignore_hypothetical"),
    *("threshold", "calibration", "regression_mixture"),
)


class CoderTask(Task):
    """A prediction is `[2, codes]`: a note's uncalibrated logits from the head and from the regression."""

    record_type = "coded"
    held_out: Sequence[LeaveOneOutLabels] = ()
    frozen_encoder: FrozenEncoder | None = None

    def build_model(self) -> DlacModel:
        options, texts = self.options, list(self.corpus["train"]["text"])
        if options.unlabelled_dir:
            logger.warning("The coder does not use --unlabelled_dir.")
        base_model = self.load_base_model()
        if base_model is None:
            self.encoder_name = options.encoder or select_encoder(options.preset, options.language, texts)
            logger.info("The encoder is %s.", self.encoder_name)
            encoder, tokenizer = load_encoder(self.encoder_name, paper_cleaning=options.preset == "paper")
            encoder_config = encoder.config
        else:
            encoder, tokenizer = base_model.encoder, base_model.tokenizer
            encoder_config = base_model.config.encoder_config
        validate_readable(texts, tokenizer, self.encoder_name or options.model_name_or_path)
        settings = self._get_settings(texts, encoder_config, base_model)
        config = self.config = build_config(self.corpus, encoder_config, tokenizer, settings)
        self.is_warm_start = base_model is not None
        if options.embeddings and config.head != "paper":
            raise InputError("--embeddings is for the paper head: the others use no word vectors.")
        if base_model is not None:
            for name in ("head", "static_embedding_size"):
                if getattr(config, name) != (value := getattr(base_model.config, name)):
                    raise InputError(f"The model has {name}={value}, which training cannot change.")
            add_base_codes(config, base_model.config, are_returned=not (options.top_codes or options.min_code_count))
        elif config.static_embedding_size:
            encoder = build_static_embeddings(encoder, config.static_embedding_size)

        model = self._create_model(encoder, tokenizer, base_model)
        if base_model is not None:
            copy_head(model, base_model)
            model.context_rules_json, self.base_model_card = base_model.context_rules_json, base_model.card
        self.feature_cache = FeatureCache(model.processor)
        return model

    def load_base_model(self) -> DlacModel | None:
        """Return the trained coder of `--model_name_or_path`, or None to start from an encoder."""
        if self.options.model_name_or_path is None:
            return None
        if self.options.encoder:
            raise InputError("Give --encoder or --model_name_or_path, not both: a trained model has its encoder.")
        base_model = load_model(self.options.model_name_or_path)
        if not isinstance(base_model, DlacModel):
            raise InputError(f"{self.options.model_name_or_path} is not a coder.")
        if self.options.preset == "fast" and not base_model.config.static_embedding_size:
            raise InputError(f"--preset fast cannot remove the encoder of {self.options.model_name_or_path}.")
        return base_model

    def _get_settings(
        self, texts: list[str], encoder_config: PreTrainedConfig, base_model: DlacModel | None
    ) -> dict[str, Any]:
        preset, scripts = self.options.preset, set(find_common_scripts(texts))
        settings: dict[str, Any] = {}
        if base_model is not None:
            settings = {name: getattr(base_model.config, name) for name in _INHERITED_SETTINGS}
            scripts.update(base_model.processor.readability_checker.scripts)
        elif preset == "paper":
            length = min(get_max_input_length(encoder_config), _PAPER_MAX_LENGTH)
            settings = {"head": "paper", "chunk_length": length, "chunk_overlap": 0, "max_length": length}
        elif preset == "fast":
            width = getattr(encoder_config, "embedding_size", encoder_config.hidden_size)
            settings = {"static_embedding_size": min(_STATIC_EMBEDDING_SIZE, width)}
        overrides = self.options.parse_config_overrides(DlacConfig)
        if overrides.get("head") == "table":
            raise InputError("head=table is not trained from an encoder: use medlabel build-coder.")
        if preset != "paper":
            is_static = (settings | overrides).get("static_embedding_size")
            fine_tunes = not is_static and len(texts) >= MIN_NOTES_FOR_FINE_TUNING
            settings["frozen_share"] = _FROZEN_EPOCHS / (_FROZEN_EPOCHS + fine_tunes * _FINE_TUNING_EPOCHS)
        return settings | {"scripts": sorted(scripts)} | overrides

    def _create_model(
        self, encoder: nn.Module, tokenizer: PreTrainedTokenizerFast, base_model: DlacModel | None
    ) -> DlacModel:
        config = self.config
        if config.head == "paper" and base_model is None:
            return build_paper_model(config, encoder, tokenizer, embeddings=self.options.embeddings, seed=self.seed)
        if config.head != "default":
            return create_model(config, encoder, tokenizer)
        model, self.held_out = build_term_model(
            config, encoder, tokenizer, self.corpus, privacy_rule=self.privacy_rule, base_model=base_model
        )
        encoder = model.encoder
        # Updated rows of the vocabulary would reveal which words the notes contain.
        (encoder.get_input_embeddings() if isinstance(encoder, PreTrainedModel) else encoder).requires_grad_(False)
        return model

    def get_labels(self, model: DlacModel) -> list[str]:
        return model.config.codes[: model.config.head_label_count]

    def build_examples(self, model: DlacModel) -> Sequence[dict[str, Any]]:
        records = self.corpus["train"].select_columns(["text", "all_codes"]).to_list()
        if model.config.max_length is not None:
            notes = (self.feature_cache.get_features(record["text"]) for record in records)
            truncated_count = sum(note["is_truncated"].item() for note in notes)
            logger.warning("max_length truncates %d of the %d training notes.", truncated_count, len(records))
        held_out: Sequence[LeaveOneOutLabels | None] = self.held_out or [None] * len(records)
        return [record | {"held_out": labels} for record, labels in zip(records, held_out, strict=True)]

    def build_collator(self, model: DlacModel) -> CachingCollator:
        return CachingCollator(self.feature_cache, "cpu" if self.overrides.get("use_cpu", True) else "cuda")

    def get_training_defaults(self) -> dict[str, Any]:
        shared = {"per_device_train_batch_size": _BATCH_SIZE, "ddp_find_unused_parameters": True, "max_grad_norm": 0}
        if self.options.preset == "paper":
            recipe = {"learning_rate": 1.41e-5, "gradient_accumulation_steps": 16, "lr_scheduler_type": "constant"}
            return shared | recipe | {"num_train_epochs": 25}
        note_count, is_frozen = len(self.corpus["train"]), self.config.frozen_share == 1
        if note_count >= MIN_NOTES_FOR_FINE_TUNING:
            epochs = _FROZEN_EPOCHS + (0 if is_frozen else _FINE_TUNING_EPOCHS)
            mean_length = max(sum(map(len, self.corpus["train"]["text"])) // note_count, 1)
            batch_size = min(max(_CHARACTERS_PER_BATCH // mean_length, _BATCH_SIZE), _MAX_BATCH_SIZE)
            shared["per_device_train_batch_size"] = batch_size
        else:
            min_epochs = 0 if self.is_warm_start else math.ceil(_MIN_STEPS * _BATCH_SIZE / note_count)
            epochs = min(max(min_epochs, _SMALL_CORPUS_EPOCHS), _MAX_EPOCHS)
        self.patience = epochs  # the second stage may improve after the first has stopped improving
        return shared | {"num_train_epochs": epochs, "learning_rate": 1e-4, "adam_beta2": 0.99, "warmup_steps": 0.05}

    def create_optimizer(self, model: DlacModel, arguments: TrainingArguments) -> Optimizer | None:
        self.arguments = arguments
        if self.options.preset == "paper":
            return None
        return create_grouped_optimizer(model, arguments, is_warm_start=self.is_warm_start)

    def create_scheduler(self, optimizer: Optimizer, step_count: int) -> LRScheduler | None:
        if self.options.preset == "paper":
            return None
        return create_staged_scheduler(optimizer, self.arguments, step_count, self.config.frozen_share)

    def prepare_inputs(self, model: DlacModel, inputs: dict[str, Any], progress: float) -> dict[str, Any]:
        features = dict(inputs["features"])
        if progress >= model.config.frozen_share or model.config.static_embedding_size:
            self.frozen_encoder = None
        else:
            self.frozen_encoder = self.frozen_encoder or FrozenEncoder(model)
            features["hidden_states"] = self.frozen_encoder.encode_notes(inputs["features"], inputs["token_ids"])
            del features["encoder_batches"]
        return {"labels": inputs["labels"], "features": features}

    @torch.no_grad()
    def predict(self, model: DlacModel, texts: list[str]) -> list[np.ndarray]:
        processor, device, frozen_encoder = model.processor, model.device, self.frozen_encoder
        encoder = model.get_inference_encoder() if frozen_encoder is None else frozen_encoder.encoder

        def predict_batch(batch: list[str]) -> np.ndarray:
            if max(map(len, batch)) > MAX_SEGMENT_LENGTH:
                batches = processor(batch, device_type=device.type)
            else:
                notes = list(map(self.feature_cache.get_features, batch))
                batches = [inputs := processor.collate(notes, device.type)]
                if frozen_encoder is not None:
                    inputs["hidden_states"] = frozen_encoder.encode_notes(inputs, [note["token_ids"] for note in notes])
            head, regression = run_network(model.network, encoder, batches, model.get_scored_codes().tensors)
            return torch.stack([head.logits, (regression or head).logits], 1).cpu().numpy()

        batches = [
            texts[start : start + _PREDICTION_BATCH_SIZE] for start in range(0, len(texts), _PREDICTION_BATCH_SIZE)
        ]
        return [note for batch in parallel_map(predict_batch, batches, device) for note in batch]

    def tune_thresholds(self, model: DlacModel, records: list[CodedNote], predictions: list[np.ndarray]) -> float:
        config, labels = model.config, self.get_labels(model)
        head_logits, regression_logits = np.stack(predictions, 1)
        gold = align_with_gold(records, head_logits, labels)[1][:, : len(labels)]
        retunes = not self.is_warm_start or gold.sum() >= MIN_CODES_FOR_RETUNING
        if retunes and config.head == "default":
            tensors = move_to_device(model.get_scored_codes().tensors, torch.device("cpu"))
            config.calibration = fit_calibration(head_logits, gold, tensors["log_training_counts"].exp().numpy())
            calibrated = calibrate_head(torch.from_numpy(head_logits), tensors, config).numpy()
            columns = (tensors["regression_indices"] >= 0).numpy()
            config.regression_mixture = fit_regression_mixture(
                calibrated[:, columns], regression_logits[:, columns], gold[:, columns]
            )
        scores = self.compute_scores(model, predictions)
        if retunes:
            config.threshold = find_best_threshold(scores, gold)
        config.precision_thresholds = fit_precision_thresholds(scores, gold)
        is_returned = scores >= config.threshold
        return compute_f1(
            (is_returned & gold).sum(), is_returned.sum(), sum(len(record["codes"]) for record in records)
        )

    def compute_metrics(
        self, model: DlacModel, records: list[CodedNote], predictions: list[np.ndarray]
    ) -> dict[str, Any]:
        return score_codes(
            records,
            self.compute_scores(model, predictions),
            self.get_labels(model),
            threshold=model.config.threshold,
            training_counts=model.config.training_counts,
            resamples=BOOTSTRAP_RESAMPLES,
        )

    def compute_scores(self, model: DlacModel, predictions: list[np.ndarray]) -> np.ndarray:
        """Return `[notes, codes]`: the scores that the pipeline gives, from the results of `predict`."""
        head_logits, regression_logits = torch.from_numpy(np.stack(predictions, 1))
        tensors = move_to_device(model.get_scored_codes().tensors, torch.device("cpu"))
        logits = calibrate_head(head_logits, tensors, model.config)
        return mix_regression(logits, regression_logits, tensors, model.config).sigmoid().numpy()
