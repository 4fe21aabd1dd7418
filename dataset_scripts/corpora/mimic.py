"""What MIMIC-III and MIMIC-IV share: large CSV tables, streamed through Arrow, and lists of admissions."""

import csv
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ..corpus import Splits
from ..errors import InputError
from ..files import find_corpus_file
from ..records import CodedNote
from ..terminology.code_systems import normalize_code

logger = logging.getLogger(__name__)

LIST_PREFIXES = {"train": "train", "validation": "dev", "test": "test"}
# Fits the CPU cache, and is far longer than any note.
_BLOCK_BYTES = 1 << 20

# The allowed values of each filtered column.
Filters = Mapping[str, Collection[str]]


def find_table(directory: Path, name: str) -> Path:
    """Return the path of a table: under its PhysioNet name or directly in `directory`, gzipped or not."""
    stems = (name, name.lower(), Path(name).name)
    return find_corpus_file(directory, *(f"{stem}.csv{suffix}" for stem in stems for suffix in ("", ".gz")))


def scan_table(path: Path, columns: list[str], filters: Filters) -> Iterator[tuple[str, ...]]:
    """Yield `columns` of the rows that pass `filters`. Only those rows become Python strings.

    Raises:
        InputError: The table is damaged or lacks a column.
    """
    required = list(dict.fromkeys([*columns, *filters]))
    allowed = {name: pa.array(list(values), pa.binary()) for name, values in filters.items()}
    try:
        header = _read_header(path)
        if missing := [name for name in required if name not in header]:
            raise InputError(f"{path} has no column {missing[0].upper()}.")
        batches = arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(column_names=header, skip_rows=1, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(newlines_in_values=True),
            arrow_csv.ConvertOptions(include_columns=required, column_types=dict.fromkeys(required, pa.binary())),
        )
        for batch in batches:
            for name, values in allowed.items():
                batch = batch.filter(pc.is_in(batch[name], values))
            yield from zip(*(batch[name].cast(pa.string()).to_pylist() for name in columns), strict=True)
    except (pa.ArrowException, OSError, csv.Error) as error:
        if isinstance(error, PermissionError):
            raise
        # Arrow's own message quotes the row.
        raise InputError(f"{path} is damaged or cut short: check it against PhysioNet's SHA256SUMS.txt.") from None


def read_admission_codes(
    tables: Mapping[bool, Path], code_column: str, system: str, filters: Filters
) -> dict[str, list[str]]:
    """Return each admission's codes. `tables` is keyed by whether a table holds procedures, which positions the dot."""
    codes: dict[str, dict[str, None]] = defaultdict(dict)
    for procedure, path in tables.items():
        normalized: dict[str, str] = {}
        for admission, code in scan_table(path, ["hadm_id", code_column], filters):
            if code not in normalized:
                normalized[code] = normalize_code(code, system, procedure=procedure)
            if normalized[code]:
                codes[admission][normalized[code]] = None
    return {admission: list(admission_codes) for admission, admission_codes in codes.items()}


def read_titles(
    directory: Path, names: Mapping[bool, str], code_column: str, system: str, filters: Filters
) -> dict[str, str]:
    """Return MIMIC's own code titles, if its dictionaries are in `directory`. They also cover retired codes."""
    titles: dict[str, str] = {}
    for procedure, name in names.items():
        try:
            path = find_table(directory, name)
        except InputError:
            continue
        rows = scan_table(path, [code_column, "long_title"], filters)
        titles |= {normalize_code(code, system, procedure=procedure): title for code, title in rows}
    return titles


def read_admission_notes(path: Path, filters: Filters) -> dict[str, CodedNote]:
    """Return each admission's report and addenda, joined with a space in file order, without codes."""
    notes: dict[str, CodedNote] = {}
    for admission, patient, text in scan_table(path, ["hadm_id", "subject_id", "text"], filters):
        if admission in notes:
            notes[admission]["text"] += f" {text}"
        else:
            notes[admission] = CodedNote(id=admission, text=text, group=patient, codes=[])
    return notes


def parse_list(content: str) -> list[str]:
    """Return the admission ids of a list with one id per line and an optional header."""
    return [admission for admission in content.split() if admission.lower() != "hadm_id"]


def merge_lists(admissions: Mapping[str, list[str]]) -> set[str]:
    """Return the admissions of all splits, or raise `InputError` if one is listed twice."""
    listed = set().union(*admissions.values())
    if len(listed) < sum(map(len, admissions.values())):
        raise InputError("The lists of admissions name an admission twice.")
    return listed


def warn_if_incomplete(listed: Collection[str], notes: Collection[str], codes: Collection[str]) -> None:
    """Log how many listed admissions lack a note or codes."""
    if missing_count := sum(admission not in notes or admission not in codes for admission in listed):
        logger.warning(
            "%d of the %d listed admissions have no discharge summary or no codes,"
            " so scores are not comparable with published ones.",
            missing_count,
            len(listed),
        )


def build_splits(
    admissions: Mapping[str, list[str]], notes: dict[str, CodedNote], codes: dict[str, list[str]]
) -> Splits:
    """Return the splits that have a note. Each note is released as Arrow takes it, so no text is in memory twice."""

    def pop_notes(split_admissions: list[str]) -> Iterator[CodedNote]:
        for admission in split_admissions:
            note = notes.pop(admission)
            note["codes"] = codes.get(admission, [])
            yield note

    available = {split: [admission for admission in ids if admission in notes] for split, ids in admissions.items()}
    return {split: pop_notes(ids) for split, ids in available.items() if ids}


def _read_header(path: Path) -> list[str]:
    """Return the names in lower case: MIMIC-III's are in upper case, and its demo's are not."""
    with pa.input_stream(path) as stream:
        first_line = stream.read(4096).decode("utf-8-sig", "replace").splitlines()[:1]
    return [name.lower() for name in next(csv.reader(first_line), [])]
