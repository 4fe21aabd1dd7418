"""Applies the privacy rule to the words and phrases that a coder saves."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from ...dataset_scripts.terminology.synonyms import read_chinese_synonyms, read_synonyms
from ...modeling.dlac.words import split_phrase
from ..vocabulary import PrivacyRule, build_vocabulary, read_public_texts
from .corpus_index import CorpusIndex


def _collect_ngrams(texts: Iterable[str]) -> set[str | tuple[str, str]]:
    ngrams: set[str | tuple[str, str]] = set()
    for words in map(split_phrase, texts):
        ngrams.update(words, pairwise(words))
    return ngrams


@cache
def _read_public_ngrams() -> set[str | tuple[str, str]]:
    synonyms = [term for term, _ in read_synonyms()] + [name for pair in read_chinese_synonyms() for name in pair]
    return _collect_ngrams([*read_public_texts(), *synonyms])


@dataclass(frozen=True)
class PhraseFilter:
    """The privacy rule of one corpus. `descriptions` are saved with the model, so their words are public too."""

    index: CorpusIndex
    rule: PrivacyRule
    descriptions: Collection[str]

    def select_allowed(self, phrases: Iterable[str], citations: Sequence[Iterable[str]] | None = None) -> set[str]:
        """Return the phrases that may be saved. `citations` has each note's evidence phrases, which may have gaps."""
        candidates = sorted(set(phrases))
        if self.rule is PrivacyRule.UNRESTRICTED:
            return set(candidates)
        documents: Iterable[list[str]] = self.index.list_phrases_by_note(candidates)
        if citations is not None:
            documents = ([*present, *cited] for present, cited in zip(documents, citations, strict=True))
        vocabulary = build_vocabulary(
            zip(self.index.groups, documents, strict=True),
            rule=self.rule,
            get_public_vocabulary=lambda: set(filter(self._is_public, candidates)),
        )
        return set(vocabulary)

    @cached_property
    def _is_public(self) -> Callable[[str], bool]:
        """A phrase is public if each of its words, and each pair of adjacent ones, occurs in a public text."""
        ngrams = _read_public_ngrams() | _collect_ngrams(self.descriptions)
        return lambda phrase: ngrams.issuperset([*phrase.split(), *pairwise(phrase.split())])
