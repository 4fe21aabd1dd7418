"""MIMIC-III's discharge summaries and ICD-9 codes, split as by Mullenbach et al. (2018)."""

import hashlib
import logging
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from ..corpus import Splits
from ..errors import InputError
from ..files import read_text
from . import mimic

logger = logging.getLogger(__name__)

# The benchmark's list is fixed: recounting the codes gives a different one.
CODES_50 = """
    038.9 244.9 250.00 272.0 272.4 276.1 276.2 285.1 285.9 287.5 305.1 311 33.24 36.15 37.22 37.23 38.91
    38.93 39.61 39.95 401.9 403.90 410.71 412 414.01 424.0 427.31 428.0 45.13 486 496 507.0 511.9 518.81
    530.81 584.9 585.9 599.0 88.56 88.72 96.04 96.6 96.71 96.72 99.04 99.15 995.92 V15.82 V45.81 V58.61
""".split()  # noqa: SIM905

LISTS_URL = (
    "https://raw.githubusercontent.com/jamesmullenbach/caml-mimic/"
    "44a47455070d3d5c6ee69fb5305e32caec104960/mimicdata/mimic3"
)
CHECKSUMS = {
    "train_50": "aee261aa45a2d89368e4da275c6c0a601b8bfc2c22e3af915d89adbc068716d2",
    "dev_50": "bcd69c3be3f4d8a7d29252ac8b5b99f197875b639ab12cf3ab324ee11612ea9e",
    "test_50": "cc3d3c22cbf0c68b62508712d4fc27baf5a5cb9705c1c8f8b6fc1618332c49b2",
    "train_full": "abc4601d2cb798c7f26d35a4aa38b84b0050af03e102e455ab70651d654cb964",
    "dev_full": "5bc77377a675b17631844f6253ecec5c0b2b39c294aebe34aebbd2c733d8efb4",
    "test_full": "2861293b9057a3aa20b21b397590e4f148aceebdaa705622acf748ccb1b7216c",
}
_TIMEOUT_SECONDS = 30
_MAX_LIST_BYTES = 1 << 20


def read_splits(directory: Path, size: str, splits_dir: Path | None) -> Splits:
    """Read the listed admissions.

    Args:
        directory: The directory of the tables.
        size: `50` or `full`.
        splits_dir: The directory of the lists. By default they are read from `directory`, or else downloaded.

    Raises:
        InputError: A table or list is missing or damaged, or there is no training admission.
    """
    notes_table = mimic.find_table(directory, "NOTEEVENTS")
    code_tables = {
        False: mimic.find_table(directory, "DIAGNOSES_ICD"),
        True: mimic.find_table(directory, "PROCEDURES_ICD"),
    }
    admissions = {
        split: _read_list(f"{prefix}_{size}", directory, splits_dir) for split, prefix in mimic.LIST_PREFIXES.items()
    }
    listed = mimic.merge_lists(admissions)
    codes = mimic.read_admission_codes(code_tables, "icd9_code", "icd9", {"hadm_id": listed})
    notes = mimic.read_admission_notes(notes_table, {"category": ["Discharge summary"], "hadm_id": listed})
    splits = mimic.build_splits(admissions, notes, codes)
    if "train" not in splits:
        raise InputError(f"{notes_table} has no discharge summary of a training admission; the open demo has no notes.")
    mimic.warn_if_incomplete(listed, notes, codes)
    return splits


def read_descriptions(directory: Path) -> dict[str, str]:
    """Return the titles in MIMIC-III's dictionaries, if `directory` has them."""
    return mimic.read_titles(directory, {False: "D_ICD_DIAGNOSES", True: "D_ICD_PROCEDURES"}, "icd9_code", "icd9", {})


def _read_list(name: str, directory: Path, splits_dir: Path | None) -> list[str]:
    path = (splits_dir or directory) / f"{name}_hadm_ids.csv"
    if path.is_file():
        return mimic.parse_list(read_text(path))
    if splits_dir is not None:
        raise InputError(f"--splits_dir {splits_dir} has no {path.name}.")
    return mimic.parse_list(_download_list(f"{LISTS_URL}/{path.name}", CHECKSUMS[name]))


def _download_list(url: str, checksum: str) -> str:
    logger.info("Downloading the public list %s", url)
    advice = "save the lists in a directory and give it as --splits_dir"
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_LIST_BYTES)
    except (OSError, HTTPException) as error:
        raise InputError(f"Could not download {url} ({error}): {advice}.") from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{url} does not match its checksum: {advice}.")
    return content.decode()
