"""Metrics as short tables, for the terminal and the report."""

import unicodedata
from itertools import islice
from typing import Any

Metrics = dict[str, Any]

SCORE_NAMES = {
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "macro_f1_harmonic": "Macro F1, harmonic",
    "micro_auc": "Micro AUC",
    "macro_auc": "Macro AUC",
    "precision_at_5": "P@5",
    "map": "MAP",
    "ece": "Calibration error",
    "f1": "Strict F1",
    "overlap_f1": "Overlap F1",
}
HEADINGS = ["", "Precision", "Recall", "F1", "Gold"]
MAX_CODE_ROWS = 10


def format_table(metrics: Metrics) -> str:
    """Return a coder's or a tagger's metrics: overall, by frequency or type, and for the most frequent codes."""
    tables = [
        [[name, f"{value:.3f}", _format_interval(metrics, key)] for key, name, value in get_headline_scores(metrics)],
        [HEADINGS, *(format_row(*row) for row in (get_summary_rows(metrics) | _get_top_labels(metrics)).items())],
    ]
    blocks = [_align_columns(table) for table in tables]
    if (omitted_count := len(metrics.get("by_code", ())) - MAX_CODE_ROWS) > 0:
        blocks[-1] += f"\n... and {omitted_count:,} more"
    if "errors" in metrics:
        blocks.append(
            "Errors: " + ", ".join(f"{count:,} {error_type}" for error_type, count in metrics["errors"].items())
        )
    return "\n\n".join(blocks)


def get_headline_scores(metrics: Metrics) -> list[tuple[str, str, float]]:
    """Return (key, name, value) of each overall score that is defined."""
    return [(key, name, metrics[key]) for key, name in SCORE_NAMES.items() if metrics.get(key) is not None]


def get_summary_rows(metrics: Metrics) -> dict[str, Metrics]:
    """Return precision, recall, F1 and counts: overall, then by frequency in the training data."""
    if "micro_f1" not in metrics:
        parts = {f"{part.capitalize()} mentions": metrics[part] for part in ("seen", "unseen") if part in metrics}
        return {"All entities": metrics, **parts}
    overall = {name: metrics[f"micro_{name}"] for name in ("precision", "recall", "f1")}
    bands = {f"{band.capitalize()} codes": row for band, row in metrics.get("by_frequency", {}).items()}
    return {"All codes": {**overall, "support": metrics["support"], "predicted": metrics["predicted"]}, **bands}


def get_label_rows(metrics: Metrics) -> dict[str, Metrics]:
    return metrics.get("by_code") or metrics.get("by_type", {})


def format_row(name: str, row: Metrics) -> list[str]:
    """Return the cells under `HEADINGS`. A figure whose denominator is zero is a dash."""
    denominators = {"precision": row["predicted"], "recall": row["support"], "f1": row["predicted"] + row["support"]}
    figures = [f"{row[key]:.3f}" if denominator else "-" for key, denominator in denominators.items()]
    return [name, *figures, f"{row['support']:,}"]


def _get_top_labels(metrics: Metrics) -> dict[str, Metrics]:
    rows = islice(get_label_rows(metrics).items(), MAX_CODE_ROWS if "by_code" in metrics else None)
    return {f"  {label}": row for label, row in rows}


def _format_interval(metrics: Metrics, key: str) -> str:
    bounds = metrics.get("intervals", {}).get(key)
    return f"(95%: {bounds[0]:.3f} to {bounds[1]:.3f})" if bounds else ""


def _get_display_width(text: str) -> int:
    """Return the number of terminal columns: a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _align_columns(rows: list[list[str]]) -> str:
    first, *others = (max(map(_get_display_width, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name + " " * (first - _get_display_width(name)), *map(str.rjust, cells, others)]).rstrip()
        for name, *cells in rows
    )
