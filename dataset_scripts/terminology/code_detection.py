"""Detects the code system of a set of codes, and the edition of ICD-10."""

from collections.abc import Collection

from ..errors import InputError
from .code_formats import ICD10_CHINESE, normalize_chinese_code, normalize_who_code
from .code_systems import is_billable, is_known, normalize_code, was_billable

# An ICD system is detected if more than half of the codes are known to it, and this fraction are complete codes.
_MIN_BILLABLE_FRACTION = 0.25
# Without a code that only one edition has, this many that are complete only in WHO's suggest that edition.
_MIN_WHO_LEAF_COUNT = 3
_MIN_ENUMERATION_LENGTH = 5


def detect_system(codes: Collection[str]) -> str:
    """Return the ICD system that has most of the distinct, upper-case `codes`, or `other`.

    Raises:
        InputError: ICD-9 and ICD-10 fit equally well.
    """
    if _is_enumeration(codes):
        return "other"
    billable_counts = {
        system: sum(was_billable(normalize_code(code, system), system) for code in codes)
        for system in ("icd9", detect_icd10_edition(codes, prefer_cm=False))
    }
    system = max(billable_counts, key=billable_counts.__getitem__)
    if not billable_counts[system]:
        return "other"
    if len(set(billable_counts.values())) == 1:
        raise InputError("The codes fit ICD-9 and ICD-10 equally well: name the --code_system.")
    known_count = sum(is_known(normalize_code(code, system), system) for code in codes)
    is_icd = known_count > len(codes) / 2 and billable_counts[system] >= _MIN_BILLABLE_FRACTION * len(codes)
    return system if is_icd else "other"


def _is_enumeration(codes: Collection[str]) -> bool:
    """Labels numbered `C01`, `C02`, ... without a gap are the user's own classes, though ICD-10 has such categories."""
    first = min(codes, default="")
    if len(codes) < _MIN_ENUMERATION_LENGTH or first[1:] not in ("00", "01"):
        return False
    return set(codes) == {f"{first[0]}{int(first[1:]) + offset:02}" for offset in range(len(codes))}


def detect_icd10_edition(codes: Collection[str], *, prefer_cm: bool) -> str:
    """Return `icd10`, `icd10-who` or `icd10-cn`, by the codes that are valid in only one of them.

    Args:
        codes: Distinct, upper-case codes as typed.
        prefer_cm: Leave ICD-10-CM only for codes that it lacks, not for codes that are merely incomplete in it.
    """
    cm_codes = {code: normalize_code(code, "icd10") for code in codes}
    incomplete = [code for code in codes if not is_billable(cm_codes[code], "icd10")]
    unknown = [code for code in incomplete if not is_known(cm_codes[code], "icd10")]
    if (
        unknown
        and sum(bool(ICD10_CHINESE.fullmatch(normalize_chinese_code(code))) for code in unknown) >= len(codes) / 2
    ):
        return "icd10-cn"
    if not unknown and (prefer_cm or len(incomplete) < _MIN_WHO_LEAF_COUNT):
        return "icd10"

    is_who = {code: is_known(normalize_who_code(code), "icd10-who") for code in codes}
    who_only_count = sum(is_who[code] for code in unknown)
    cm_only_count = sum(not is_who[code] and was_billable(cm_codes[code], "icd10") for code in codes)
    if who_only_count > cm_only_count:
        return "icd10-who"
    who_leaf_count = sum(
        "." in cm_codes[code] and is_billable(cm_codes[code], "icd10-who") and not was_billable(cm_codes[code], "icd10")
        for code in incomplete
    )
    return "icd10-who" if not prefer_cm and not cm_only_count and who_leaf_count >= _MIN_WHO_LEAF_COUNT else "icd10"
