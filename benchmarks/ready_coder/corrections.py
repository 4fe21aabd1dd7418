"""F1 after training on a few corrected discharge summaries, by repeated two-fold cross-validation."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
from sklearn.model_selection import RepeatedKFold

import medlabel
from medlabel.pipelines.pipeline_coding import CodingPipeline
from medlabel.training import train_icd

from .accuracy import DISCHARGE_SUMMARIES, count_codes, format_scores, read_notes

CORRECTED_NOTE_COUNTS = (10, 25)
REPEAT_COUNT = 4  # one partition's F1 varies by about .01


def train_on_corrections(source: str, notes: list[dict], directory: Path) -> CodingPipeline:
    path = directory / "reviewed.jsonl"
    path.write_text("".join(json.dumps(note) + "\n" for note in notes), encoding="utf-8")
    flags = ["--model_name_or_path", source, "--train_file", path, "--group_column", "id", "--disable_tqdm", "true"]
    with contextlib.redirect_stdout(io.StringIO()):
        if exit_code := train_icd([*map(str, flags), "--output_dir", str(directory / "coder")]):
            raise SystemExit(exit_code)
    return medlabel.load(directory / "coder")


def report_corrections(coder: CodingPipeline, data_directory: Path) -> None:
    notes = read_notes(data_directory / DISCHARGE_SUMMARIES)
    print(f"0 corrected notes: {format_scores(count_codes(coder, notes))}")
    folds = RepeatedKFold(n_splits=2, n_repeats=REPEAT_COUNT, random_state=0)
    for note_count in CORRECTED_NOTE_COUNTS:
        counts = np.zeros((len(notes), 4))
        for seed, (training_rows, scored_rows) in enumerate(folds.split(notes)):
            corrected = [notes[row] for row in np.random.default_rng(seed).permutation(training_rows)[:note_count]]
            with tempfile.TemporaryDirectory() as directory:
                trained = train_on_corrections(coder.model.name_or_path, corrected, Path(directory))
                counts[scored_rows] += count_codes(trained, [notes[row] for row in scored_rows])
        print(f"{note_count} corrected notes: {format_scores(counts / REPEAT_COUNT)}")
