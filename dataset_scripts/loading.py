"""`load_dataset`: reads a named corpus, or the user's own files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from .code_tables import read_descriptions
from .coded_files import read_coded
from .corpora import codiesp, mimic3, mimic4
from .corpora.tagged_corpora import TAGGED_CORPORA
from .corpus import CodeSelection, Corpus, Splits, build_coded_corpus, build_tagged_corpus
from .errors import InputError
from .inputs import assign_file_ids, create_reader
from .notes import NoteReader
from .records import TextRecord
from .tables.columns import CODES, GROUP, GROUP_BY_ID, NO_ID, normalize_header
from .tagged_files import has_entities, read_tagged
from .terminology.code_systems import check_system

# Each with its code system.
CODED_CORPORA = {
    "codiesp-50": "icd10",
    "codiesp": "icd10",
    "mimic3-50": "icd9",
    "mimic3-full": "icd9",
    "mimic4-icd9": "icd9",
    "mimic4-icd10": "icd10",
}

PathLike = str | Path


def load_dataset(
    name_or_path: PathLike,
    data_dir: PathLike | None = None,
    *,
    kind: str | None = None,
    language: str = "en",
    validation_file: PathLike | None = None,
    test_file: PathLike | None = None,
    unlabelled_dir: PathLike | None = None,
    splits_dir: PathLike | None = None,
    code_system: str | None = None,
    descriptions: PathLike | Mapping[str, str] | None = None,
    top_codes: int | None = None,
    min_code_count: int | None = None,
    codes_file: PathLike | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    codes_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
) -> Corpus:
    """Read a named corpus, or a file or directory of your own as the `train` split. docs/data.md has the formats.

    Args:
        name_or_path: The name of a corpus, or the path of your own training data.
        data_dir: The directory of your copy of a named corpus.
        kind: `coded` or `tagged`; detected by default.
        language: `en` or `es`, for CodiEsp.
        validation_file: Your own validation data, which replaces that of a named corpus.
        test_file: Your own test data, likewise.
        unlabelled_dir: A file or directory of texts for the `unlabelled` split.
        splits_dir: A directory of MIMIC's lists of admissions.
        code_system: `icd9`, `icd10`, `icd10-who`, `icd10-cn` or `other`; detected by default.
        descriptions: Your own code descriptions, as a mapping or the path of a table.
        top_codes: Score only this many of the most frequent training codes.
        min_code_count: Score only the codes of at least this many training notes.
        codes_file: A table of note ids and codes, if the codes are not in the notes.
        text_column: Name of the text column, if it is not a recognized one.
        id_column: Name of the id column, likewise.
        codes_column: Name of the codes column, or several names separated by commas.
        group_column: Name of the patient column; `id` makes each text its own patient.
        encoding: The files' encoding; detected by default.

    Returns:
        The splits, held in memory.

    Raises:
        InputError: An argument is invalid, or the data cannot be read completely and unambiguously.

    >>> corpus = load_dataset("notes.csv", code_system="icd10")
    >>> corpus["train"][0]["codes"]
    ['E11.9', 'I10']
    """
    _check_options(kind, code_system, top_codes=top_codes, min_code_count=min_code_count)
    name, directory = _resolve_corpus(name_or_path, data_dir, kind, code_system)
    reader = create_reader(text_column, id_column, group_column, encoding)
    sources = {"train": None if name else name_or_path, "validation": validation_file, "test": test_file}
    paths = {split: Path(path) for split, path in sources.items() if path is not None}
    if name and not paths and (codes_file or (reader.group.explicit_name and unlabelled_dir is None)):
        raise InputError(f"{name} has its own groups and codes: leave out --group_column and --codes_file.")
    if splits_dir is not None and not name.startswith("mimic"):
        raise InputError("--splits_dir applies only to the MIMIC corpora.")

    # Any text of the user's own may be private.
    published = bool(name) and not name.startswith("mimic") and not paths and unlabelled_dir is None
    is_detected = not name and not kind and not codes_file

    if name in TAGGED_CORPORA or kind == "tagged" or (is_detected and has_entities(paths["train"], reader)):
        tagged = {split: read_tagged(path, reader) for split, path in paths.items()}
        splits = _merge_splits(TAGGED_CORPORA[name](directory) if name else {}, tagged, unlabelled_dir, reader)
        return build_tagged_corpus(splits, published=published)

    coded, system = read_coded(
        paths,
        reader,
        codes_column=CODES.with_name(codes_column),
        codes_file=Path(codes_file) if codes_file else None,
        system=CODED_CORPORA.get(name, code_system),
    )
    system = CODED_CORPORA.get(name, system)
    user_descriptions = {} if descriptions is None else read_descriptions(descriptions, system, encoding)
    selection = CodeSelection(top_codes=top_codes, min_code_count=min_code_count)
    named_splits: Splits = {}
    if name:
        lists_directory = Path(splits_dir) if splits_dir else None
        named_splits, selection = _read_coded_corpus(name, directory, selection, language, lists_directory)
    selection = replace(selection, descriptions={**selection.descriptions, **user_descriptions})
    splits = _merge_splits(named_splits, coded, unlabelled_dir, reader)
    return build_coded_corpus(splits, system, selection, published=published)


def _merge_splits(named: Splits, user: Splits, unlabelled_path: PathLike | None, reader: NoteReader) -> Splits:
    """Combine a named corpus with the user's data, whose labelled splits replace the corpus's."""
    if unlabelled_path is not None:
        user = {**user, "unlabelled": _read_unlabelled(Path(unlabelled_path), reader)}
    if reader.group is GROUP_BY_ID:
        user = {split: _group_by_id(records) for split, records in user.items()}
    splits: dict[str, Iterable[TextRecord]] = {split: _group_by_id(records) for split, records in named.items()}
    for split, records in user.items():
        splits[split] = chain(splits.get(split, ()), records) if split == "unlabelled" else records
    return splits


def _group_by_id(records: Iterable[TextRecord]) -> Iterator[TextRecord]:
    for record in records:
        record["group"] = record.get("group") or record.get("document") or record["id"]
        yield record


def _read_unlabelled(path: Path, reader: NoteReader) -> Iterator[TextRecord]:
    reader = replace(reader, id=NO_ID)
    if (name := reader.group.explicit_name) is not None:
        # Unlabelled text may come from another export, whose patients are then unknown if it lacks the column.
        reader = replace(reader, group=replace(GROUP, tiers=(normalize_header(name), *GROUP.tiers)))
    files = assign_file_ids([path])
    notes = (note for file, file_id in files.items() for note in reader.read_strict(file, file_id))
    return (TextRecord(id=note.id, text=note.text, group=note.group) for note in notes)


def _read_coded_corpus(
    name: str, directory: Path, selection: CodeSelection, language: str, splits_dir: Path | None
) -> tuple[Splits, CodeSelection]:
    family, _, variant = name.partition("-")
    if family == "codiesp":
        top_codes = selection.top_codes or (50 if variant else None)
        return codiesp.read_splits(directory, language), replace(selection, top_codes=top_codes)
    if family == "mimic3":
        fixed_codes = mimic3.CODES_50 if variant == "50" else None
        splits = mimic3.read_splits(directory, variant, splits_dir)
        return splits, replace(selection, fixed_codes=fixed_codes, descriptions=mimic3.read_descriptions(directory))
    splits = mimic4.read_splits(directory, variant, splits_dir)
    return splits, replace(selection, descriptions=mimic4.read_descriptions(directory, variant))


def _check_options(kind: str | None, code_system: str | None, **counts: int | None) -> None:
    if kind not in (None, "coded", "tagged"):
        raise InputError(f"kind must be 'coded' or 'tagged', got {kind!r}.")
    if code_system is not None:
        check_system(code_system)
    for option, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"--{option} must be at least 1, got {count}.")


def _resolve_corpus(
    name_or_path: PathLike, data_dir: PathLike | None, kind: str | None, system: str | None
) -> tuple[str, Path]:
    """Return a corpus's name and directory. The name is empty for the user's own files."""
    name = str(name_or_path)
    choices = [*(CODED_CORPORA if kind != "tagged" else ()), *(TAGGED_CORPORA if kind != "coded" else ())]
    if isinstance(name_or_path, Path) or name not in {*CODED_CORPORA, *TAGGED_CORPORA}:
        if not Path(name).exists():
            hint = "" if Path(name).suffix else f", and is not one of the corpora {', '.join(choices)}"
            raise InputError(f"{name} does not exist{hint}.")
        return "", Path(name)
    if name not in choices:
        raise InputError(f"{name} is not a corpus of {kind} text: choose from {', '.join(choices)}.")
    if name in CODED_CORPORA and system not in (None, CODED_CORPORA[name]):
        raise InputError(f"{name} is coded in {CODED_CORPORA[name]}, not {system}: leave out --code_system.")
    if data_dir is None:
        raise InputError(f"{name} is read from your own copy: give its directory as --data_dir.")
    if not Path(data_dir).is_dir():
        raise InputError(f"--data_dir {data_dir} is not a directory.")
    return name, Path(data_dir)
