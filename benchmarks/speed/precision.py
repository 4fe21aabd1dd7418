"""The F1 of both models on their dev split in each precision, at the threshold that they were saved with."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.coding import list_compute_modes
from benchmarks.speed.tables import Cells
from medlabel.evaluation.coding import score_codes
from medlabel.evaluation.tagging import score_entities


def _compute_coder_f1(coder: Any, records: list[dict]) -> float:
    scores = coder.score_matrix(record["text"] for record in records)
    return score_codes(records, scores, coder.labels, threshold=coder.model.config.threshold)["micro_f1"]


def _compute_tagger_f1(tagger: Any, records: list[dict]) -> float:
    return score_entities(records, tagger([record["text"] for record in records]))["f1"]


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Cells]:
    for task, compute_f1 in (("coder", _compute_coder_f1), ("tagger", _compute_tagger_f1)):
        name, records = inputs.MODELS[task], inputs.load_corpus(task, data_dir)["validation"].to_list()
        points = {
            compute: 100 * compute_f1(medlabel.load(get_model(name), device="cpu", compute=compute), records)
            for compute in reversed(list_compute_modes())
        }
        fp32_points = points.pop("fp32")
        changes = {compute: f"{value:.2f} ({value - fp32_points:+.2f})" for compute, value in points.items()}
        yield {"Model": f"{task}, {name}", "F1 in fp32": f"{fp32_points:.2f}"} | changes
