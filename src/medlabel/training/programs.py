"""The two training programs: flags in; a table of metrics, a model directory and an exit code out."""

import importlib
import logging
import os
import sys
from pathlib import Path
from typing import Any

from .arguments import CoderOptions, RunOptions, parse_options, parse_training_flags, raise_input_error

logger = logging.getLogger("medlabel")


def train_icd(argv: list[str] | None = None) -> int:
    """Train a coder from command-line flags, and return the exit code."""
    return _run_program(
        ".coder.recipes:CoderRecipe",
        CoderOptions,
        argv,
        description="Train an ICD coder that gives the evidence for each code.",
        example="medlabel train-icd --train_file notes.csv --code_system icd10 --output_dir my-coder",
    )


def train_ner(argv: list[str] | None = None) -> int:
    """Train a tagger from command-line flags, and return the exit code."""
    return _run_program(
        ".tagger.task:TaggerTask",
        RunOptions,
        argv,
        description="Train a medical entity tagger.",
        example="medlabel train-ner --train_file annotations/ --output_dir my-tagger",
    )


def _run_program(task_path: str, options_class: type[RunOptions], argv: list[str] | None, **help_texts: str) -> int:
    is_main_process = os.environ.get("RANK", "0") == "0"
    handler = logging.NullHandler() if logger.handlers else logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if is_main_process else logging.ERROR)
    try:
        options, training_flags = parse_options(options_class, argv, **help_texts)
        _train_and_report(task_path, options, training_flags, is_main_process=is_main_process)
    except (OSError, ValueError, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted: repeat the command to resume from the last checkpoint.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _train_and_report(task_path: str, options: RunOptions, training_flags: list[str], *, is_main_process: bool) -> None:
    from transformers.utils import logging as transformers_logging

    from ..evaluation.tables import format_table
    from ..publishing import publish, reserve_repository
    from .run import train

    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    overrides = parse_training_flags(training_flags)
    if overrides.pop("resume_from_checkpoint", None):
        raise_input_error("--resume_from_checkpoint is not needed: repeat a run's command and it resumes")
    # Trainer would upload the whole directory, checkpoints included, so these flags never reach it.
    hub_flags = {name: overrides.pop(name) for name in list(overrides) if "hub" in name.split("_")}
    repo_id = hub_flags.get("hub_model_id") or Path(options.output_dir).resolve().name
    access: dict[str, Any] = {
        "public": options.hub_public or hub_flags.get("hub_private_repo") is False,
        "token": hub_flags.get("hub_token"),
    }
    if hub_flags.get("push_to_hub") and is_main_process:
        reserve_repository(repo_id, **access)  # fail before training, not after
    module_name, _, class_name = task_path.partition(":")
    metrics = train(getattr(importlib.import_module(module_name, __package__), class_name), options, overrides)
    if not is_main_process:
        return
    split = "test" if "test" in metrics else "validation"
    lines = [f"\nScores on the {split} data\n", format_table(metrics[split])]
    for name, summary in metrics.get("cross_validation", {}).items():
        lines.append(f"{name} over {options.folds} folds: {summary['mean']:.3f} ± {summary['sd']:.3f}")
    encoding = sys.stdout.encoding or "utf-8"  # a Windows code page cannot encode every label
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
    logger.info("The model is in %s.", options.output_dir)
    if hub_flags.get("push_to_hub"):
        url = publish(options.output_dir, repo_id, revision=hub_flags.get("hub_revision"), **access)
        logger.info("Published at %s", url)
