"""CodiEsp's clinical cases and their ICD-10 diagnoses (Miranda-Escalada et al. 2020, CC BY 4.0)."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..alignment import AnnotatedText, Annotation
from ..annotations import extract_evidence, parse_fragments
from ..corpus import Splits
from ..errors import InputError
from ..files import find_corpus_file, read_numbered_lines, read_text
from ..records import CodedNote, TextRecord
from ..terminology.code_systems import normalize_code

_TEXT_DIRECTORIES = {"es": "text_files", "en": "text_files_en"}
_SPLIT_DIRECTORIES = {"train": "train", "validation": "dev", "test": "test"}


def read_splits(directory: Path, language: str) -> Splits:
    """Read the corpus in `es` or `en`. Only the Spanish text has evidence: the English is a machine translation.

    Raises:
        InputError: `language` is neither, or a file is missing or damaged.
    """
    if language not in _TEXT_DIRECTORIES:
        raise InputError(f"CodiEsp's --language is en or es, got {language!r}.")
    splits = {split: _read_notes(directory, name, language) for split, name in _SPLIT_DIRECTORIES.items()}
    return {**splits, "unlabelled": _read_texts(directory / "background" / _TEXT_DIRECTORIES[language])}


def _read_notes(directory: Path, split: str, language: str) -> Iterator[CodedNote]:
    codes = defaultdict(list)
    for _, (note_id, code) in _read_rows(find_corpus_file(directory, f"{split}/{split}D.tsv"), 2):
        codes[note_id].append(normalize_code(code, "icd10", procedure=False))

    annotations = defaultdict(list)
    if language == "es":
        evidence_file = find_corpus_file(directory, f"{split}/{split}X.tsv")
        for location, (note_id, code_type, code, quote, offsets) in _read_rows(evidence_file, 5):
            if code_type == "DIAGNOSTICO":
                label = normalize_code(code, "icd10", procedure=False)
                annotations[note_id].append(Annotation(label, parse_fragments(offsets, location), quote, location))

    records = list(_read_texts(find_corpus_file(directory, f"{split}/{_TEXT_DIRECTORIES[language]}")))
    documents = [AnnotatedText(record["text"], annotations[record["id"]]) for record in records]
    for record, evidence in zip(records, extract_evidence(documents, directory / split), strict=True):
        note_codes = list(dict.fromkeys(codes.pop(record["id"], [])))
        yield CodedNote(id=record["id"], text=record["text"], codes=note_codes, evidence=evidence)
    if codes:
        raise InputError(f"{directory / split} lacks the text of {len(codes)} coded cases: download it again.")


def _read_texts(directory: Path) -> Iterator[TextRecord]:
    return (TextRecord(id=file.stem, text=read_text(file, "utf-8")) for file in sorted(directory.glob("*.txt")))


def _read_rows(path: Path, column_count: int) -> Iterator[tuple[str, list[str]]]:
    for location, line in read_numbered_lines(path, "utf-8"):
        if len(cells := line.split("\t")) == column_count:
            yield location, cells
        elif line.strip():
            raise InputError(f"{location}: expected {column_count} tab-separated columns, got {len(cells)}.")
