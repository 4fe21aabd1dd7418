"""Renders a model card from its template."""

import re
from collections.abc import Mapping
from importlib.metadata import requires
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from .corpora import SOURCES

_TASKS = {"coder": "text-classification", "tagger": "token-classification"}
_REQUIREMENTS = {"coder": ("torch", "transformers"), "tagger": ("torch", "transformers", "pytorch-crf", "numba")}
_LANGUAGE_CODES = {"english": "en", "spanish": "es", "chinese": "zh"}
_SCORES = {
    "coder": {
        "micro_f1": "Micro F1",
        "macro_f1": "Macro F1",
        "micro_precision": "Micro precision",
        "micro_recall": "Micro recall",
        "macro_auc": "Macro AUC",
        "map": "MAP",
        "ece": "Calibration error",
    },
    "tagger": {"f1": "Strict F1", "precision": "Strict precision", "recall": "Strict recall"},
}


def render_card(facts: Mapping[str, Any]) -> str:
    """Return a README.md with Hub metadata.

    Args:
        facts: `kind` ("coder" or "tagger"), `name`, `dataset` (None for users' files), `language`, `preset`,
            `encoder`, `labels`, `sizes`, `recipe`, `metrics` (by split) and `privacy_rule`. Optionally `credit` and
            `terms`, which replace those of a named corpus, and `base_model_card`, whose credit and terms carry over.
    """
    source = SOURCES.get(facts["dataset"])
    defaults = {"title": None, "language": None, "credit": None, "terms": None}
    explicit_facts = {name: value for name, value in facts.items() if value is not None or name not in defaults}
    context: dict[str, Any] = defaults | (source._asdict() if source else {}) | explicit_facts
    context["language"] = normalize_language(context["language"])
    context["split"] = "test" if "test" in context["metrics"] else "validation"
    base_model_card = facts.get("base_model_card")
    context["inherited"] = base_model_card and re.findall(r"^- (?:Credit|Terms): .*", base_model_card, re.MULTILINE)
    return get_template(f"{facts['kind']}.md").render(
        context,
        metadata=_build_metadata(context).to_yaml(),
        scores=_SCORES[facts["kind"]],
        requirements=format_requirements(facts["kind"]),
    )


def get_template(name: str) -> Template:
    """Return a template of this directory, with the filters `score` and `plain`."""
    environment = Environment(
        loader=PackageLoader(__package__, "."), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"score": _format_score, "plain": _escape_markdown}
    return environment.get_template(name)


def _build_metadata(facts: Mapping[str, Any]) -> ModelCardData:
    task, split = _TASKS[facts["kind"]], facts["split"]
    results = [
        EvalResult(
            task_type=task,
            dataset_type=facts["dataset"] or "private",
            dataset_name=facts["title"] or "Private data",
            dataset_split=split,
            metric_type=key,
            metric_name=name,
            metric_value=round(value, 4),
        )
        for key, name in _SCORES[facts["kind"]].items()
        if (value := facts["metrics"][split].get(key)) is not None
    ]
    is_hub_id = re.fullmatch(r"[\w.-]+/[\w.-]+", facts["encoder"] or "")
    return ModelCardData(
        model_name=facts["name"],
        library_name="transformers",
        pipeline_tag=task,
        language=facts["language"],
        base_model=facts["encoder"] if is_hub_id else None,
        tags=["medlabel", "medical"],
        eval_results=results,
    )


def format_requirements(kind: str) -> str:
    """Return the arguments of `pip install` for the code that is saved with a model."""
    specifiers = {re.split(r"[^\w-]", requirement)[0]: requirement for requirement in requires("medlabel") or ()}
    return " ".join(f'"{specifiers[name]}"' for name in _REQUIREMENTS[kind])


def normalize_language(language: str | None) -> str | None:
    """Return the ISO 639 code of a name or locale, or None: the Hub rejects a card with any other value."""
    primary = re.split("[-_]", (language or "").strip().lower())[0]
    return primary if re.fullmatch("[a-z]{2,3}", primary) else _LANGUAGE_CODES.get(primary)


def _format_score(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _escape_markdown(text: str) -> str:
    """Escape Markdown syntax in labels and names, which are user input."""
    return re.sub(r"([\\`*<>\[\]|])", r"\\\1", " ".join(text.split()))
