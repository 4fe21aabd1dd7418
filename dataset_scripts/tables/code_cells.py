"""Reads the code cells of rows, and normalizes them once the code system is known."""

import logging
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..errors import InputError
from ..files import check_text
from ..formats.jsonl import parse_json
from ..terminology.code_detection import detect_icd10_edition, detect_system
from ..terminology.code_formats import ICD10_CHINESE, normalize_chinese_code
from .code_numbers import RawCode, resolve_numbers
from .code_strings import split_codes
from .columns import ICD_VERSION, Column, find_code_columns
from .rows import Number, Row

logger = logging.getLogger(__name__)

_MAX_CODE_LENGTH = 100
# What Excel makes of `3.1` in some locales, and of the procedure `02703E6` in all.
_DATE_OR_EXPONENT = re.compile(r"\d+[-/]\d+[-/]\d+.*|\d+[-. ]+[A-Z]{3}|[A-Z]{3}[-. ]+\d+|\d([.,]\d+)?E\+\d+")
# US claims write ICD-10 as `0`.
_ICD_VERSION = re.compile(r"(?:ICD\W?)?(?:0?(?P<nine>9)|1?0)(?:\.0|\W?(?:CM|PCS|PROC))?")


class CodeCell(NamedTuple):
    """The content of a cell, or one item of a list, before the code system is known.

    Attributes:
        is_numeric: Whether it was stored as a number.
        in_list: Whether it is an item of a JSON or Parquet list.
        procedure: Whether its column's name indicates procedures or diagnoses, if it does.
        version: `icd9` or `icd10`, if its row has an ICD version.
    """

    text: str
    is_numeric: bool = False
    in_list: bool = False
    procedure: bool | None = None
    version: str | None = None

    def fits(self, system: str) -> bool:
        """Return whether the row's ICD version, if any, allows `system`."""
        return self.version is None or system == "other" or system.startswith(self.version)


def get_code_cells(row: Row, column: Column) -> list[CodeCell]:
    """Return the cells of the code columns that are not empty.

    Raises:
        InputError: The row has no code column or ambiguous ones, or a code is not a string.
    """
    if not (columns := find_code_columns(column, row.header)):
        raise (
            column.build_ambiguous_error(row.location)
            if column.matches(row.header)
            else column.build_missing_error(row.location)
        )
    cells, version = [], _get_version(row)
    for index, procedure in columns.items():
        value = row.get_cell(index)
        if isinstance(value, str) and value.lstrip().startswith(('["', "[{")):
            value = parse_json(value, row.location)
        for item in value if isinstance(value, list) else [value]:
            if text := _get_code_text(item, row.location):
                cells.append(CodeCell(text, isinstance(text, Number), isinstance(value, list), procedure, version))
    return cells


def resolve_system(cells: Collection[CodeCell], system: str | None) -> str:
    """Return the code system of `cells`.

    Args:
        cells: The distinct cells of all splits.
        system: The system that the user named, if any. `icd10` stands for whichever edition the codes are in.

    Raises:
        InputError: `system` is None, and the cells are of both ICD versions or fit both.
    """
    if system not in (None, "icd10"):
        return system
    versions = {cell.version for cell in cells} - {None}
    if system is None and len(versions) > 1:
        raise InputError(
            "The ICD version column marks both ICD-9 and ICD-10 codes, and a model has one code system:"
            " select the rows with --code_system icd9 or --code_system icd10."
        )
    if system is None and versions == {"icd9"}:
        detected = "icd9"
    else:
        codes = {code for cell in cells if cell.fits("icd10") for code in _split_for_detection(cell)}
        is_icd10 = system is not None or bool(versions)
        detected = detect_icd10_edition(codes, prefer_cm=system is not None) if is_icd10 else detect_system(codes)
    if system is None:
        logger.info("Reading the codes as --code_system %s.", detected)
    elif detected != system:
        logger.warning("The codes are not ICD-10-CM: reading them as --code_system %s.", detected)
    return detected


def normalize_cells(locations: Mapping[CodeCell, str], system: str) -> dict[CodeCell, list[str]]:
    """Return the normalized codes of each cell. Pass all of a file's cells: one code is resolved by the others.

    Args:
        locations: Each distinct cell, with the location of its first occurrence.
        system: The code system.

    Raises:
        InputError: A cell holds words, or a number or date whose original code is ambiguous.
    """
    raw_codes = {cell: _parse_cell(cell, system, location) for cell, location in locations.items()}
    code_locations: dict[RawCode, str] = {}
    for cell, codes in raw_codes.items():
        for code in codes:
            code_locations.setdefault(code, locations[cell])
    resolved = resolve_numbers(code_locations, system)
    normalized = {code: resolved.get(code) or code.normalize(system) for code in code_locations}
    return {cell: [normalized[code] for code in codes] for cell, codes in raw_codes.items()}


def _get_version(row: Row) -> str | None:
    value = row.get(ICD_VERSION)
    match = _ICD_VERSION.fullmatch(value.strip().upper()) if isinstance(value, str) else None
    return match and ("icd9" if match["nine"] else "icd10")


def _get_code_text(item: object, location: str) -> str | None:
    if isinstance(item, dict):  # one of the coder's own results
        item = item.get("label", item.get("code", item))
    if item is not None and not isinstance(item, str):
        raise InputError(f"{location}: codes must be strings.")
    return item and check_text(item, location)


def _split_for_detection(cell: CodeCell) -> list[str]:
    if re.search("[+†/]", cell.text):  # these separate two codes, except in China's editions
        codes = split_codes(cell.text, "icd10-cn", is_list_item=cell.in_list)
        if all(ICD10_CHINESE.fullmatch(normalize_chinese_code(code)) for code in codes):
            return codes
    return split_codes(cell.text, "icd10", is_list_item=cell.in_list)


def _parse_cell(cell: CodeCell, system: str, location: str) -> list[RawCode]:
    if system != "other" and _DATE_OR_EXPONENT.fullmatch(cell.text.strip().upper()):
        raise InputError(f"{location}: a spreadsheet has turned a code into a date or a number; export it as text.")
    codes = split_codes(cell.text, system, is_list_item=cell.in_list)
    # Codes are saved with the model, so a column of notes must never be taken for them.
    if any(len(code) > _MAX_CODE_LENGTH or (system != "other" and len(code.split()) > 1) for code in codes):
        raise InputError(
            f"{location}: the codes column holds words; correct the cell, or name the right column with --codes_column."
        )
    is_alone = cell.is_numeric or (len(codes) == 1 and not cell.in_list and len(cell.text.split()) == 1)
    return [RawCode(code, cell.is_numeric, is_alone, cell.procedure) for code in codes]
