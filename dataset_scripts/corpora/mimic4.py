"""MIMIC-IV's discharge summaries with their ICD-9 or ICD-10 codes, split by patient or by the user's lists."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from ..corpus import Splits
from ..errors import InputError
from ..files import read_text
from . import mimic

_SPLIT_BY_DIGIT = ("train",) * 8 + ("validation", "test")


def read_splits(directory: Path, system: str, splits_dir: Path | None) -> Splits:
    """Read the admissions that have a discharge summary and codes of `system`.

    Args:
        directory: The directory of the tables.
        system: `icd9` or `icd10`.
        splits_dir: A directory of lists of admissions. By default, patients are split by a hash.

    Raises:
        InputError: A table or list is missing or damaged, or there is no training admission.
    """
    notes_table = mimic.find_table(directory, "note/discharge")
    code_tables = {
        False: mimic.find_table(directory, "hosp/diagnoses_icd"),
        True: mimic.find_table(directory, "hosp/procedures_icd"),
    }
    admissions = _read_lists(splits_dir) if splits_dir else {}
    filters = _get_version_filter(system)
    if splits_dir:
        filters["hadm_id"] = mimic.merge_lists(admissions)
    codes = mimic.read_admission_codes(code_tables, "icd_code", system, filters)
    notes = mimic.read_admission_notes(notes_table, {"hadm_id": codes.keys()})

    if splits_dir:
        mimic.warn_if_incomplete(filters["hadm_id"], notes, codes)
    else:
        admissions = {split: [] for split in _SPLIT_BY_DIGIT}
        for admission, note in notes.items():
            admissions[assign_split(note["group"] or "")].append(admission)
    splits = mimic.build_splits(admissions, notes, codes)
    if "train" not in splits:
        raise InputError(f"{notes_table} has no training summary of an admission with {system} codes.")
    return splits


def read_descriptions(directory: Path, system: str) -> dict[str, str]:
    """Return the titles in MIMIC-IV's dictionaries, if `directory` has them."""
    names = {False: "hosp/d_icd_diagnoses", True: "hosp/d_icd_procedures"}
    return mimic.read_titles(directory, names, "icd_code", system, _get_version_filter(system))


def assign_split(patient: str) -> str:
    """Return a patient's split, by a hash, so that it is the same in every release and under both code systems."""
    return _SPLIT_BY_DIGIT[int(hashlib.sha256(patient.encode()).hexdigest(), 16) % 10]


def _read_lists(splits_dir: Path) -> dict[str, list[str]]:
    admissions = {}
    for split, prefix in mimic.LIST_PREFIXES.items():
        paths = [path for name in {split, prefix} for path in splits_dir.glob(f"{name}_*hadm_ids.csv")]
        # The published lists come in two sizes, of which this loader reads the full one.
        paths = [path for path in paths if "_full_" in path.name] or paths
        if len(paths) != 1:
            raise InputError(f"--splits_dir {splits_dir} must have one {prefix}_*hadm_ids.csv, got {len(paths)}.")
        admissions[split] = mimic.parse_list(read_text(paths[0]))
    return admissions


def _get_version_filter(system: str) -> dict[str, Collection[str]]:
    return {"icd_version": [system.removeprefix("icd")]}
