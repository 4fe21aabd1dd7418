"""Micro F1 on exact codes, for office notes and discharge summaries."""

import json
from pathlib import Path

import numpy as np

from medlabel.dataset_scripts.loading import load_dataset
from medlabel.evaluation.f1 import compute_f1
from medlabel.modeling.dlac.table.code_ranges import CodeRanges
from medlabel.pipelines.pipeline_coding import CodingPipeline

DISCHARGE_SUMMARIES = "discharge_summaries/dev.jsonl"
# The discharge summaries' labels omit external causes, long-term drugs and family history.
UNLABELLED_CODES = CodeRanges("V00-Y99 Z79 Z80-Z84")
RESAMPLE_COUNT = 2000


def read_notes(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def count_codes(coder: CodingPipeline, notes: list[dict], *, prefix_length: int | None = None) -> np.ndarray:
    """Return `[notes, 4]`: the correct, predicted and gold counts, and whether the principal diagnosis is right."""
    counts = []
    for note, codes in zip(notes, coder([note["text"] for note in notes]), strict=True):
        labels = [code["label"] for code in codes if "principal" not in note or code["label"] not in UNLABELLED_CODES]
        predicted, gold = ({code[:prefix_length] for code in side} for side in (labels, note["codes"]))
        principal = next((code["label"][:prefix_length] for code in codes if code["principal"]), None)
        counts.append(
            (len(predicted & gold), len(predicted), len(gold), principal == note.get("principal", "")[:prefix_length])
        )
    return np.array(counts)


def format_scores(counts: np.ndarray) -> str:
    samples = np.random.default_rng(0).integers(len(counts), size=(RESAMPLE_COUNT, len(counts)))
    low, high = np.percentile([compute_f1(*counts[rows, :3].sum(0)) for rows in samples], [2.5, 97.5])
    correct, predicted, gold, principal = counts.sum(0)
    scores = f"F1 {compute_f1(correct, predicted, gold):.3f} ({low:.3f}-{high:.3f})"
    scores += f", precision {correct / predicted:.2f}, recall {correct / gold:.2f}"
    return f"{scores}, principal {principal:g}/{len(counts)}" if principal else scores


def report_dev(coder: CodingPipeline, data_directory: Path) -> None:
    for name in ("aci_bench/dev.jsonl", DISCHARGE_SUMMARIES):
        _report(coder, name, read_notes(data_directory / name))


def report_test(coder: CodingPipeline, data_directory: Path) -> None:
    _report(coder, "aci_bench/test.jsonl", read_notes(data_directory / "aci_bench/test.jsonl"))
    records = load_dataset("codiesp", data_directory / "codiesp", language="en")["test"]
    _report(coder, "CodiEsp test, English", [{"text": record["text"], "codes": record["codes"]} for record in records])


def _report(coder: CodingPipeline, name: str, notes: list[dict]) -> None:
    print(f"{name}: {format_scores(count_codes(coder, notes))}")
    print(f"  three-character categories: {format_scores(count_codes(coder, notes, prefix_length=3))}")
