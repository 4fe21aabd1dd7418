"""Codes that consist of digits: a spreadsheet drops their zeros, and in ICD-9 they may be diagnoses or procedures."""

import logging
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..errors import InputError
from ..terminology.code_systems import is_billable, is_known, normalize_code

logger = logging.getLogger(__name__)

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_NUMBER_WITHOUT_OUTER_ZEROS = re.compile(r"(0|[1-9]\d*)(\.\d*[1-9])?")
_MAX_DIGITS = 7
# Among codes that could also be complete diagnoses.
_MIN_CERTAIN_PROCEDURES = 5


class RawCode(NamedTuple):
    """A code as typed.

    Attributes:
        is_numeric: Whether it was stored as a number.
        is_alone: Whether it fills its cell; a spreadsheet converts only such a code to a number.
        procedure: Whether its column holds procedures, if that is known.
    """

    text: str
    is_numeric: bool
    is_alone: bool
    procedure: bool | None

    def normalize(self, system: str) -> str:
        # A header such as `diagnoses` is only a hint: procedures are often listed under it.
        hinted = normalize_code(self.text, system, procedure=self.procedure)
        return hinted if self.procedure is None or is_known(hinted, system) else normalize_code(self.text, system)


_Locations = Mapping[RawCode, str]


def resolve_numbers(codes: _Locations, system: str) -> dict[RawCode, str]:
    """Return the normalized codes that can be determined only from all of a file's codes together.

    Args:
        codes: Each distinct code, with the location of its first occurrence.
        system: The code system.

    Raises:
        InputError: A number could be several codes.
    """
    if system == "other":
        _warn_about_numeric_labels(codes)
        return {}
    if system == "icd10-cn":
        return {code: f"{float(code.text):07.4f}" for code in codes if _is_truncated_chinese_procedure(code)}
    procedures = _find_icd9_procedures(codes) if system == "icd9" else {}
    restored = _restore_zeros({code: codes[code] for code in codes if code not in procedures}, system)
    if system == "icd9":
        _check_icd9_ambiguity(codes, {*procedures, *restored})
    return procedures | restored


def _is_truncated_chinese_procedure(code: RawCode) -> bool:
    """These procedures have two digits and at least four decimals, so there is only one way to pad a number."""
    return code.is_alone and bool(re.fullmatch(r"[0-9]\.[0-9]{1,4}|[0-9]{2}\.[0-9]{1,3}", code.text))


def _list_originals(code: RawCode, system: str) -> set[str]:
    """Return the known codes that a spreadsheet converts to this number."""
    integer, _, decimals = code.text.partition(".")
    decimals = decimals.rstrip("0")
    # A number format such as `000` still shows the zeros that were typed.
    has_zeros = integer.startswith("0") and len(integer) > 1
    prefixes = [integer] if has_zeros else [integer.zfill(width) for width in range(1, _MAX_DIGITS + 1)]
    suffixes = [f".{decimals}", f".{decimals}0"] if decimals else ["", ".0", ".00"]
    originals = {code._replace(text=prefix + suffix).normalize(system) for prefix in prefixes for suffix in suffixes}
    if system == "icd9" and code.procedure is not None:
        originals = {original for original in originals if (len(original.partition(".")[0]) == 2) == code.procedure}
    return {original for original in originals if is_known(original, system)}


def _restore_zeros(codes: _Locations, system: str) -> dict[RawCode, str]:
    numbers = [code for code in codes if code.is_alone and _NUMBER.fullmatch(code.text)]
    originals_by_code = {
        code: _list_originals(code, system)
        for code in numbers
        if code.is_numeric or _NUMBER_WITHOUT_OUTER_ZEROS.fullmatch(code.text)
    }
    incomplete = [
        code
        for code, originals in originals_by_code.items()
        if not _is_complete(code, system) and any(is_billable(original, system) for original in originals)
    ]
    has_only_categories = len(incomplete) < len(originals_by_code) and _are_categories(codes)
    if has_only_categories and not any(code.is_numeric and len(code.text) < 3 for code in originals_by_code):
        return {}
    has_intact_zeros = any(code not in originals_by_code for code in numbers)
    if has_intact_zeros or not incomplete:  # no spreadsheet has converted the cells that are text
        if suspects := [code for code in incomplete if not code.is_numeric]:
            logger.warning(
                "%d codes are incomplete, as if a spreadsheet had dropped their zeros,"
                " and are read as typed; the first is %s at %s.",
                len(suspects),
                suspects[0].text,
                codes[suspects[0]],
            )
        originals_by_code = {code: originals for code, originals in originals_by_code.items() if code.is_numeric}

    restored = {
        code: _select_original(code, originals, system, codes[code]) for code, originals in originals_by_code.items()
    }
    if changed_count := sum(original != code.normalize(system) for code, original in restored.items()):
        logger.warning("Restored the zeros of %d codes that a spreadsheet had turned into numbers.", changed_count)
    return restored


def _is_complete(code: RawCode, system: str) -> bool:
    return is_billable(code.normalize(system), system)


def _select_original(code: RawCode, originals: set[str], system: str, location: str) -> str:
    if _is_complete(code, system):
        originals = {original for original in originals if is_billable(original, system)}
    if len(originals) > 1:
        raise InputError(
            f"{location}: a spreadsheet seems to have turned a code into the number {code.text},"
            f" which could be {' or '.join(sorted(originals))}; export the codes as text."
        )
    return next(iter(originals), code.normalize(system))


def _are_categories(codes: _Locations) -> bool:
    return all(re.fullmatch(r"E?\w{3}", code.text) for code in codes)


def _get_icd9_readings(code: RawCode) -> tuple[str | None, str | None]:
    """Return the diagnosis and the procedure that an undotted code from an unspecific column could be."""
    if code.procedure is not None or "." in code.text:
        return None, None
    diagnosis = normalize_code(code.text, "icd9", procedure=False)
    procedure = normalize_code(code.text, "icd9", procedure=True)
    is_procedure = procedure[2:3] == "." and is_billable(procedure, "icd9")
    return diagnosis if is_known(diagnosis, "icd9") else None, procedure if is_procedure else None


def _find_icd9_procedures(codes: _Locations) -> dict[RawCode, str]:
    """Read undotted codes as procedures if all of them can be, and enough of them can be nothing else."""
    readings = {code: pair for code in codes if any(pair := _get_icd9_readings(code))}
    diagnoses = [diagnosis for diagnosis, _ in readings.values() if diagnosis]
    procedures = {code: procedure for code, (_, procedure) in readings.items() if procedure}
    min_count = _MIN_CERTAIN_PROCEDURES if any(is_billable(code, "icd9") for code in diagnoses) else 1
    return procedures if len(procedures) == len(readings) >= len(diagnoses) + min_count else {}


def _check_icd9_ambiguity(codes: _Locations, resolved: set[RawCode]) -> None:
    """Refuse a code that is a diagnosis and a procedure, unless the other codes show that it is the diagnosis."""
    readings = {code: _get_icd9_readings(code) for code in codes}
    has_procedures = any(procedure and not diagnosis for diagnosis, procedure in readings.values())
    has_undotted_subcodes = any(diagnosis and "." in diagnosis for diagnosis, _ in readings.values())
    for code, (diagnosis, procedure) in readings.items():
        if diagnosis and procedure and code not in resolved:
            # Among complete codes, `966` is as likely the procedure 96.6 as the bare category.
            is_bare_category = "." not in diagnosis and not is_billable(diagnosis, "icd9")
            if has_procedures or (is_bare_category and has_undotted_subcodes):
                raise InputError(
                    f"{codes[code]}: {code.text} could be the diagnosis {diagnosis} or the procedure {procedure};"
                    " write the dots, or name the columns `diagnosis_code` and `procedure_code`."
                )


def _warn_about_numeric_labels(codes: _Locations) -> None:
    if numeric := [code for code in codes if code.is_numeric and code.is_alone]:
        logger.warning(
            "%d codes are stored as numbers, so any leading or trailing zeros are lost; the first is at %s.",
            len(numeric),
            codes[numeric[0]],
        )
