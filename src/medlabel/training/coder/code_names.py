"""The public names of a code: its description, the code system's inclusion terms, and clinical synonyms."""

from collections import defaultdict
from functools import cache

from ...configuration.configuration_dlac import DlacConfig
from ...dataset_scripts.terminology.code_systems import get_synonyms
from ...dataset_scripts.terminology.synonyms import read_synonyms

# The synonym table is keyed by ICD-10-CM. These common ICD-9-CM codes take the synonyms of their equivalents.
_ICD10_BY_ICD9 = {
    "401.9": "I10",
    "250.00": "E11.9",
    "250.01": "E10.9",
    "428.0": "I50.9",
    "414.01": "I25.10",
    "427.31": "I48.91",
    "410.90": "I21.9",
    "434.91": "I63.9",
    "435.9": "G45.9",
    "453.40": "I82.409",
    "272.4": "E78.5",
    "496": "J44.9",
    "327.23": "G47.33",
    "786.09": "R06.00",
    "585.9": "N18.9",
    "585.6": "N18.6",
    "584.9": "N17.9",
    "599.0": "N39.0",
    "600.00": "N40.0",
    "530.81": "K21.9",
}
_MIN_SYNONYM_LENGTH = 3  # terms ignore case, so shorter abbreviations (AS, MS) would match ordinary words


@cache
def _group_synonyms() -> dict[str, list[str]]:
    synonyms = defaultdict(list)
    for term, code in read_synonyms():
        if len(term) >= _MIN_SYNONYM_LENGTH:
            synonyms[code].append(term)
    return dict(synonyms)


def get_code_names(code: str, config: DlacConfig) -> list[str]:
    """Return the description of `code`, which may be empty, followed by its synonyms."""
    system = config.code_system
    icd10_code = {"icd10": code, "icd9": _ICD10_BY_ICD9.get(code)}.get(system)
    clinical_synonyms = _group_synonyms().get(icd10_code, []) if icd10_code else []
    return [config.descriptions.get(code, ""), *get_synonyms(code, system), *clinical_synonyms]
