"""The one builder of saved vocabularies and word lists, so that one rule keeps patients' words out of a model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable
from enum import Enum, auto
from functools import cache
from typing import TypeVar

from ..dataset_scripts.corpus import Corpus
from ..dataset_scripts.terminology.code_systems import get_description, list_billable_codes

MIN_GROUPS = 3

Entry = TypeVar("Entry", bound=Hashable)


class PrivacyRule(Enum):
    """Which entries of the training text may be saved. Single characters always may."""

    UNRESTRICTED = auto()  # openly published text
    MIN_GROUPS = auto()  # entries that occur in the texts of `MIN_GROUPS` patients
    PUBLIC_ONLY = auto()  # patients are unknown: entries of the public vocabulary that occur in `MIN_GROUPS` texts


def select_privacy_rule(corpus: Corpus, *, three_group_rule: bool = False) -> PrivacyRule:
    """Return the rule for `corpus`. `three_group_rule` withdraws the exemption of a published corpus."""
    if corpus.published:
        return PrivacyRule.MIN_GROUPS if three_group_rule else PrivacyRule.UNRESTRICTED
    return PrivacyRule.MIN_GROUPS if corpus.has_groups else PrivacyRule.PUBLIC_ONLY


@cache
def read_public_texts() -> tuple[str, ...]:
    """Return the descriptions of the installed ICD-9-CM and ICD-10-CM/PCS codes: the public vocabulary's source."""
    descriptions = (
        get_description(code, system) for system in ("icd9", "icd10") for code in list_billable_codes(system)
    )
    return tuple(dict.fromkeys(filter(None, descriptions)))


def build_vocabulary(
    documents: Iterable[tuple[str, Iterable[Entry]]],
    *,
    rule: PrivacyRule,
    min_count: int = 1,
    public: Iterable[Entry] = (),
    get_public_vocabulary: Callable[[], Container[Entry]] = frozenset,
) -> list[Entry]:
    """Return the entries that may be saved with a model, most frequent first.

    Args:
        documents: The group of each text, and its entries: words, n-grams, affixes, or their hashes.
        rule: The privacy rule of the corpus.
        min_count: Minimum number of occurrences.
        public: Entries that are always kept, such as the words of the model's code descriptions.
        get_public_vocabulary: Returns the entries of `read_public_texts()` and of the starters, in the caller's
            representation. Called only under `PrivacyRule.PUBLIC_ONLY`.
    """
    counts: Counter[Entry] = Counter()
    groups: defaultdict[Entry, set[str]] = defaultdict(set)
    for group, entries in documents:
        document_counts = Counter(entries)
        counts.update(document_counts)
        if rule is not PrivacyRule.UNRESTRICTED:
            for entry in document_counts:
                if len(groups[entry]) < MIN_GROUPS:
                    groups[entry].add(group)
    public_vocabulary = get_public_vocabulary() if rule is PrivacyRule.PUBLIC_ONLY else None

    def is_allowed(entry: Entry) -> bool:
        if rule is PrivacyRule.UNRESTRICTED or (isinstance(entry, str) and len(entry) == 1):
            return True
        return len(groups[entry]) >= MIN_GROUPS and (public_vocabulary is None or entry in public_vocabulary)

    vocabulary = {entry for entry, count in counts.items() if count >= min_count and is_allowed(entry)}
    # Ties are sorted by value: the order of first occurrence would reproduce a sentence of the text.
    return sorted(vocabulary.union(public), key=lambda entry: (-counts[entry], entry))
