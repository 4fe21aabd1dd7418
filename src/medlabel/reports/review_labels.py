"""The labels that the review page validates and searches: a code set with its synonyms, or entity types."""

import base64
import gzip
import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ..dataset_scripts.terminology.code_systems import get_description, is_known, list_billable_codes
from ..dataset_scripts.terminology.releases import read_installed_release
from ..dataset_scripts.terminology.synonyms import read_synonyms, read_word_equivalents

if TYPE_CHECKING:
    from ..modeling.dlac.table.code_table import CodeTable
    from ..pipelines.pipeline_base import MedlabelPipeline

Descriptions = Mapping[str, str | None]

Terms = Sequence[tuple[str, str]]

# Results belong to a code system only if it knows this fraction of their codes: national editions share some.
MIN_KNOWN_FRACTION = 0.9
# An inclusion term of a wider category says little about any one of its codes.
MAX_CODES_PER_INCLUSION_TERM = 20
_INSTALLED_SYSTEMS = {"icd10": "ICD-10-CM/PCS", "icd9": "ICD-9-CM", "icd10-who": "WHO ICD-10"}


@dataclass(frozen=True)
class SearchTable:
    """A complete code set. `synonyms` and `inclusion_terms` are (term, code or category) pairs."""

    name: str
    descriptions: Descriptions
    synonyms: Terms = ()
    inclusion_terms: Terms = ()
    get_excludes1: Callable[[str], tuple[str, ...]] = lambda code: ()

    @cached_property
    def compressed(self) -> str:
        """The table as base64 of gzipped JSON, about a tenth of its plain size."""
        # Neighbouring codes share their Excludes1 notes, so each distinct list is stored once.
        excludes1_lists: dict[tuple[str, ...], int] = {}
        excludes1_indices = [
            excludes1_lists.setdefault(self.get_excludes1(code), len(excludes1_lists)) for code in self.descriptions
        ]
        columns = {
            "codes": list(self.descriptions),
            "descriptions": [description or "" for description in self.descriptions.values()],
            "synonyms": list(self._resolve_terms(self.synonyms, len(self.descriptions))),
            "inclusionTerms": list(self._resolve_terms(self.inclusion_terms, MAX_CODES_PER_INCLUSION_TERM)),
            "wordEquivalents": read_word_equivalents(),
            "excludes1Lists": list(excludes1_lists),
            "excludes1Indices": excludes1_indices,
        }
        serialized = json.dumps(columns, ensure_ascii=False, separators=(",", ":")).encode()
        return base64.b64encode(gzip.compress(serialized, compresslevel=4, mtime=0)).decode()

    def _resolve_terms(self, terms: Terms, max_code_count: int) -> Iterator[tuple[str, list[str]]]:
        """A term of a category names all of its codes, the least specific first: it states no side or encounter."""
        codes = sorted(self.descriptions)
        for term, code in terms:
            prefix = code if "." in code else f"{code}."
            descendants = codes[bisect_left(codes, prefix) : bisect_left(codes, f"{prefix}~")]
            if code in self.descriptions:
                yield term, [code]
            elif 0 < len(descendants) <= max_code_count:
                yield term, sorted(descendants, key=self._count_unspecified, reverse=True)

    def _count_unspecified(self, code: str) -> int:
        return (self.descriptions[code] or "").lower().count("unspecified")


@dataclass(frozen=True)
class LabelSet:
    """The valid labels: those of `table`, and `extra_labels`. Without a table they are not known to be complete."""

    system: str = "other"
    table: SearchTable | None = None
    extra_labels: Descriptions = field(default_factory=dict)

    def to_page_data(self) -> dict[str, object]:
        return {
            "system": self.system,
            "name": self.table.name if self.table else "the model's code set",
            "allowsNewLabels": self.table is None or self.system == "other",
            "extraLabels": list(self.extra_labels.items()),
            "table": self.table and self.table.compressed,
        }


def build_entity_types(pipelines: Iterable["MedlabelPipeline"], user_labels: Descriptions) -> LabelSet:
    """Return the entity types of `pipelines`, followed by `user_labels`."""
    model_types = dict.fromkeys(name for pipeline in pipelines for name in pipeline.model.config.entity_types)
    return LabelSet(extra_labels={**model_types, **user_labels})


def build_code_set(
    pipeline: "MedlabelPipeline | None", result_labels: Descriptions, user_labels: Descriptions
) -> LabelSet:
    """Return the code set of `pipeline` or, if it is None, the code set that the labels belong to."""
    if pipeline is None:
        system, model_labels = infer_code_system({**result_labels, **user_labels}), result_labels
        table = _read_installed_table(system)
    else:
        config = pipeline.model.config
        system = config.code_system
        model_labels = {code: config.descriptions.get(code) for code in pipeline.labels} | dict(result_labels)
        code_table = pipeline.model.code_table
        table = _read_installed_table(system) if code_table is None else _convert_code_table(code_table)
    if table is None:
        return LabelSet(system, None, {**model_labels, **user_labels})

    extra_labels = {
        code: description
        for code, description in model_labels.items()
        if _adds_to_table(code, description, table, system)
    }
    return LabelSet(system, table, {**extra_labels, **user_labels})


def _adds_to_table(code: str, description: str | None, table: SearchTable, system: str) -> bool:
    if code in table.descriptions:
        return bool(description) and description != table.descriptions[code]
    # A model may have been trained on categories or retired codes, which stay valid, or on typos, which do not.
    return system == "other" or bool(description or get_description(code, system))


def infer_code_system(labels: Descriptions) -> str:
    """Return the installed code system that `labels` belong to, or `other`. No labels give `icd10`.

    ICD-10-CM and WHO's ICD-10 share most of their short codes, so the descriptions decide between them.
    """
    match_counts = {}
    for system in _INSTALLED_SYSTEMS:
        matches = {code for code, text in labels.items() if text and text == get_description(code, system)}
        if len(matches) == len(labels):
            return system
        if sum(code in matches or is_known(code, system) for code in labels) >= MIN_KNOWN_FRACTION * len(labels):
            match_counts[system] = len(matches)
    return max(match_counts, key=match_counts.__getitem__, default="other")


def _convert_code_table(table: "CodeTable") -> SearchTable:
    """Learned terms come from patients' notes, so they stay out of the page."""
    synonyms, inclusion_terms = (
        [(term, table.codes[node]) for term, node in table.terms.get(source, ())] for source in ("synonym", "inclusion")
    )
    descriptions: dict[str, str | None] = dict(table.descriptions)
    if table.system == "icd10" and table.release:  # an official release of ICD-10-CM has no procedures
        diagnoses = read_installed_release().billable
        descriptions |= {code: text for code, text in _read_descriptions("icd10").items() if code not in diagnoses}
    name = table.release or "the model's code table"
    return SearchTable(name, descriptions, synonyms, inclusion_terms, table.get_excludes1)


def _read_descriptions(system: str) -> Descriptions:
    return {code: get_description(code, system) for code in list_billable_codes(system)}


@cache
def _read_installed_table(system: str) -> SearchTable | None:
    if system not in _INSTALLED_SYSTEMS:
        return None
    if system != "icd10":
        return SearchTable(_INSTALLED_SYSTEMS[system], _read_descriptions(system))
    release = read_installed_release()
    inclusion_terms = [(term, entry.code) for entry in release.entries.values() for term in entry.inclusion_terms]
    return SearchTable(
        _INSTALLED_SYSTEMS[system], _read_descriptions(system), read_synonyms(), inclusion_terms, release.get_excludes1
    )
