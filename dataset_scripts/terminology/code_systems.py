"""Normalization, validity and descriptions of codes. Each system is looked up only in its own code lists."""

from ..errors import InputError
from .code_formats import (
    ICD10_CHINESE,
    ICD10_CM,
    insert_dot,
    list_ancestors,
    normalize_chinese_code,
    normalize_who_code,
)
from .code_lists import CmsList, read_cms_list, read_earlier_cm_codes, read_who_list
from .releases import read_installed_release

SYSTEMS = ("icd9", "icd10", "icd10-who", "icd10-cn", "other")
_CATEGORY_LENGTH = 3


def check_system(system: str) -> str:
    """Return `system`, or raise `InputError` if it is not one of `SYSTEMS`."""
    if system not in SYSTEMS:
        raise InputError(f"--code_system must be one of {', '.join(SYSTEMS)}, got {system!r}.")
    return system


def get_release(system: str) -> str | None:
    """Return the name of the release that the descriptions and hierarchy of `system` come from, if it has any."""
    if system == "icd10":
        return f"{read_installed_release().name}; ICD-10-PCS FY2024"
    return {"icd9": "ICD-9-CM v32", "icd10-who": "WHO ICD-10 2019"}.get(system)


def normalize_code(code: str, system: str, *, procedure: bool | None = None) -> str:
    """Return the canonical form of a code.

    Args:
        code: The code in either case, with or without its dot.
        system: One of `SYSTEMS`. Codes of `other` stay as typed.
        procedure: Whether the code is a procedure. An undotted ICD-9 code such as `4019` can be both; by default
            it is a diagnosis if there is such a diagnosis, even one that was later subdivided.

    Raises:
        InputError: `system` is unknown.
    """
    code = code.strip()
    if check_system(system) == "other":
        return code
    if system == "icd10-who":
        return normalize_who_code(code)
    if system == "icd10-cn":
        return normalize_chinese_code(code)
    code = code.upper().removesuffix(".")
    if "." in code or procedure is not None:
        return insert_dot(code, system, procedure=bool(procedure))
    as_diagnosis, as_procedure = insert_dot(code, system, procedure=False), insert_dot(code, system, procedure=True)
    if as_diagnosis == as_procedure or is_known(as_diagnosis, system):
        return as_diagnosis
    return as_procedure if as_procedure in read_cms_list(system, True).descriptions else as_diagnosis


def is_billable(code: str, system: str) -> bool:
    """Return whether a normalized code is a complete code of the current release, and not a category."""
    if system == "icd9":
        return code in _get_icd9_list(code).descriptions
    if system == "icd10":
        if _could_be_pcs(code):
            return code in read_cms_list(system, True).descriptions
        return code in read_installed_release().billable
    if system == "icd10-who":
        return code in read_who_list().leaves
    return system == "icd10-cn" and bool(ICD10_CHINESE.fullmatch(code))


def was_billable(code: str, system: str) -> bool:
    """Like `is_billable`, but also true of an ICD-10-CM code that has since been subdivided or deleted."""
    return is_billable(code, system) or (system == "icd10" and code in read_earlier_cm_codes())


def is_known(code: str, system: str) -> bool:
    """Return whether a normalized code is a code, category or retired code of `system`.

    `other` takes any code. No list of `icd10-cn` is installed, so it takes a code of the right shape, or one of WHO's.
    """
    if system == "icd9":
        return is_billable(code, system) or bool(_get_icd9_list(code).list_descendants(_get_icd9_prefix(code)))
    if system == "icd10":
        if _could_be_pcs(code):
            return bool(read_cms_list(system, True).list_descendants(code))
        return code in read_installed_release().entries or was_billable(code, system)
    if system == "icd10-cn":
        return is_billable(code, system) or is_known(normalize_who_code(code), "icd10-who")
    return system == "other" or code in read_who_list().descriptions


def get_description(code: str, system: str) -> str | None:
    """Return the English description of a normalized code, or else of its nearest ancestor, if there is one."""
    if system in ("other", "icd10-cn"):
        return None
    if description := _get_exact_description(code, system):
        return description
    # ICD-9's V45.81, a bypass graft, is no child of ICD-10's V45, a car accident.
    if system != "icd9" and code.startswith("V") and is_known(code, "icd9"):
        return None
    descriptions = (_get_exact_description(ancestor, system) for ancestor in list_ancestors(code, system))
    return next(filter(None, descriptions), None)


def get_synonyms(code: str, system: str) -> list[str]:
    """Return the inclusion terms of a normalized code in the ICD-10-CM tabular list. Other systems have none."""
    if system != "icd10" or not ICD10_CM.fullmatch(code.replace(".", "")):
        return []
    # The list names `S22.49`, not each of its seventh characters.
    stem = code[:7].rstrip("X.") if len(code) == 8 else code
    entry = read_installed_release().entries.get(stem)
    return list(dict.fromkeys(entry.inclusion_terms)) if entry else []


def list_billable_codes(system: str) -> list[str]:
    """Return every billable code: diagnoses, then procedures. `icd10-cn` and `other` have no installed list."""
    if check_system(system) == "icd9":
        return [*read_cms_list(system, False).descriptions, *read_cms_list(system, True).descriptions]
    if system == "icd10":
        return [*read_installed_release().billable, *read_cms_list(system, True).descriptions]
    return sorted(read_who_list().leaves) if system == "icd10-who" else []


def _get_exact_description(code: str, system: str) -> str | None:
    if system == "icd10-who":
        return read_who_list().descriptions.get(code)
    if system == "icd9":
        code_list, prefix = _get_icd9_list(code), _get_icd9_prefix(code)
    elif _could_be_pcs(code):
        code_list, prefix = read_cms_list(system, True), code
    else:
        release = read_installed_release()
        return release.entries[code].title if code in release.entries else release.billable.get(code)
    return code_list.descriptions.get(code) or code_list.describe_category(prefix)


def _could_be_pcs(code: str) -> bool:
    """A prefix of an ICD-10-PCS code counts, unless it has the shape of a diagnosis category, as `B24` does."""
    if "." in code or len(code) < _CATEGORY_LENGTH:
        return False
    return len(code) > _CATEGORY_LENGTH or not ICD10_CM.fullmatch(code)


def _get_icd9_list(code: str) -> CmsList:
    category = code.partition(".")[0]
    return read_cms_list("icd9", len(category) == 2)


def _get_icd9_prefix(code: str) -> str:
    return code if "." in code else f"{code}."
