"""The fast coder's time and peak memory on one very long note, and in training on a corpus of MIMIC-III-50's size."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed import inputs
from benchmarks.speed.coding import FAST_MODEL
from benchmarks.speed.generated_notes import NOTE_COUNTS, WORD_COUNT, write_generated_notes
from benchmarks.speed.scale import TEXT_LENGTHS, measure_prediction, measure_training, run_in_new_process
from benchmarks.speed.tables import Cells


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Cells]:
    documents = inputs.read_documents("coder", data_dir)
    cases = {f"One note of {size:,} characters": [inputs.build_long_text(documents, size)] for size in TEXT_LENGTHS}
    yield from run_in_new_process(measure_prediction, get_model(FAST_MODEL), cases)
    with tempfile.TemporaryDirectory() as directory:
        write_generated_notes(data_dir / "codiesp", Path(directory))
        flags = ["--preset", "fast", "--code_system", "icd10", "--top_codes", "50", "--group_column", "id"]
        flags += [f"--{split}_file={directory}/{split}.jsonl" for split in NOTE_COUNTS]
        work = f"A whole training run on {NOTE_COUNTS['train']:,} notes of {WORD_COUNT:,} words"
        yield from run_in_new_process(measure_training, work, [*flags, f"--output_dir={directory}/model"])
