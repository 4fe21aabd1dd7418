"""An inverted index from stems to the terms of a code table. A lookup's cost does not grow with the table."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from .code_ranges import CodeRanges
from .code_table import NO_PARENT, TERM_SOURCES, CodeTable
from .word_normalizer import CHINESE_START, TitleWords, WordNormalizer

MAX_TERM_LENGTH = 24  # stems
MIN_PARTIAL_COVERAGE = 0.72
_ALTERNATIVES = re.compile(r"\b([a-z-]+) or ([a-z-]+)\b")
_BRACKETED_NAME = re.compile(r"\[([^\]]{7,}|[A-Z]{4,})\]$")  # a short one is often an eponym that is also a word
_FIRST_CLAUSE = re.compile(r"[^,，]{4,}(?=[,，])")
_QUALIFIED_TITLE = re.compile(r"[(（]|其他|(?i:other|without)")
_MIN_PARTIAL_CHINESE_LENGTH = 7  # one character changes a shorter term: 食管炎, 气管炎
# An index term is a path through a tree, and often means nothing without it. It only fills gaps in a diagnosis.
FALLBACK_SOURCE = TERM_SOURCES.index("index")
_TITLE_SOURCE = TERM_SOURCES.index("title")
_MIN_MISSPELLING_LENGTH, _SPELLING_PREFIX_LENGTH, _MIN_SPELLING_SIMILARITY = 9, 5, 0.91
_CACHED_STEM_COUNT = 1 << 16
_NO_STEM = ""


class Term(NamedTuple):
    """`words` must all occur for a complete match, in any order."""

    node: int
    source: int  # an index into TERM_SOURCES
    words: TitleWords
    stems: frozenset[str]

    @property
    def is_residual_title(self) -> bool:
        """Whether it is a title such as "Other bursitis, left hip", and not a synonym for that code."""
        return self.words.is_residual and self.source >= _TITLE_SOURCE


class TermIndex:
    """Each term is stored under its two rarest stems."""

    def __init__(self, table: CodeTable, normalizer: WordNormalizer) -> None:
        self.table, self.normalizer = table, normalizer
        classes = table.coding_rules.get("classes", {})
        self._symptom_codes, self._cause_codes = (
            CodeRanges(classes.get(name, "")) for name in ("symptom", "external_cause")
        )
        self._title_words: dict[int, TitleWords] = {}
        terms: dict[frozenset[str], tuple[tuple[int, ...], Term]] = {}
        min_lengths = table.coding_rules.get("min_word_lengths", {})
        unindexed = tuple(table.coding_rules.get("unindexed_codes", "").split())
        for node, source, words in self._parse_terms():
            stems = frozenset(words.required)
            if not 0 < len(stems) <= MAX_TERM_LENGTH or table.codes[node].startswith(unindexed):
                continue
            # A short word alone, from a note of the tabular list or the index, is mostly ordinary language.
            if len(stems) == 1 and len(words.required[0]) < min_lengths.get(TERM_SOURCES[source], 0):
                continue
            # Of several codes with the same words, the unqualified one is meant.
            rank = (
                min(source, 2),
                words.is_residual,
                len(words.optional) > 0 and not words.is_default,
                source,
                not words.is_default,
            )
            if stems not in terms or rank < terms[stems][0]:
                terms[stems] = rank, Term(node, source, words, stems)
        for ignored in table.coding_rules.get("ignored_terms", ()):
            terms.pop(frozenset(normalizer.stem_phrase(ignored)), None)
        self._terms = terms

        frequencies = Counter(chain.from_iterable(terms))
        # The constant keeps weights comparable between a table of ten codes and one of 70,000.
        self.max_weight = math.log(max(len(terms), 20_000))
        self.weights = defaultdict(
            lambda: self.max_weight, {stem: self.max_weight - math.log(count) for stem, count in frequencies.items()}
        )
        self._known_stems = frequencies.keys() | normalizer.non_names
        self._spellings: defaultdict[str, list[str]] = defaultdict(list)  # of the synonyms' long stems, by prefix
        synonym_stems = {stem for _, term in terms.values() if term.source < _TITLE_SOURCE for stem in term.stems}
        for stem in sorted(synonym_stems or frequencies):
            if len(stem) >= _MIN_MISSPELLING_LENGTH:
                self._spellings[stem[:_SPELLING_PREFIX_LENGTH]].append(stem)
        self.correct_spelling = lru_cache(_CACHED_STEM_COUNT)(self._correct_spelling)
        self._postings: dict[str, dict[str, list[Term]]] = {}
        for _, term in terms.values():
            rarest, second, *_ = *sorted(term.words.required, key=frequencies.__getitem__), _NO_STEM
            self._postings.setdefault(rarest, {}).setdefault(second, []).append(term)

    def get_title_words(self, node: int) -> TitleWords:
        if node not in self._title_words:
            self._title_words[node] = self.normalizer.parse_title(self.table.titles[node])
        return self._title_words[node]

    def get_term(self, stems: frozenset[str]) -> Term | None:
        """Return the term that has exactly `stems`."""
        return self._terms[stems][1] if stems in self._terms else None

    def _correct_spelling(self, stem: str) -> str:
        """Return the stem of the table that a long, unknown `stem` is a misspelling of, or else `stem`."""
        if len(stem) < _MIN_MISSPELLING_LENGTH or stem in self._known_stems:
            return stem
        candidates = self._spellings.get(stem[:_SPELLING_PREFIX_LENGTH], ())
        # Another ending makes another word: "pneumonic", "depressor".
        matches = get_close_matches(
            stem, [word for word in candidates if word[-1] == stem[-1]], 1, _MIN_SPELLING_SIMILARITY
        )
        return matches[0] if matches else stem

    def is_symptom(self, term: Term) -> bool:
        return self.table.codes[term.node] in self._symptom_codes

    def may_overlap(self, term: Term, other: Term) -> bool:
        """Return whether both are coded for the same words: by a coding note, or as an injury and its cause."""
        code, other_code = self.table.codes[term.node], self.table.codes[other.node]
        is_cause_and_injury = (code in self._cause_codes) != (other_code in self._cause_codes)
        return (is_cause_and_injury and not other.stems <= term.stems) or self.table.is_companion(code, other_code)

    def find_terms(self, stems: Set[str], *, allow_partial: bool) -> list[Term]:
        """Return the terms whose words are all among `stems` or, with `allow_partial`, most of them by weight."""
        keys = {*stems, _NO_STEM}
        terms = [
            term
            for postings in filter(None, map(self._postings.get, stems))
            for second in postings.keys() & keys
            for term in postings[second]
            if (allow_partial or term.source != FALLBACK_SOURCE)
            and (term.stems <= stems or (allow_partial and self._is_mostly_covered(term, stems)))
        ]
        return sorted(terms)  # a set's order differs between processes

    def _is_mostly_covered(self, term: Term, stems: Set[str]) -> bool:
        missing, classes = sorted(term.stems - stems), self.normalizer.word_classes
        if (
            term.source == FALLBACK_SOURCE
            or not len(missing) <= 2 <= len(term.stems) - len(missing)
            or not classes["essential_words"].isdisjoint(missing)
            or not classes["body_words"].isdisjoint(missing)  # the site would be a guess
            or term.stems.difference(missing, classes["modifiers"]) <= classes["body_words"]  # and here the condition
        ):
            return False
        if missing[0] > CHINESE_START and (len(missing) > 1 or len(term.stems) < _MIN_PARTIAL_CHINESE_LENGTH):
            return False
        get_weight = self.weights.__getitem__
        return sum(map(get_weight, missing)) <= (1 - MIN_PARTIAL_COVERAGE) * sum(map(get_weight, term.words.required))

    def _parse_terms(self) -> Iterator[tuple[int, int, TitleWords]]:
        table, parse = self.table, self.normalizer.parse_title
        side_pattern = re.compile(table.word_rules["side_title"])
        is_flat = all(parent == NO_PARENT for parent in table.parents)
        for node, (title, parent) in enumerate(zip(table.titles, table.parents, strict=True)):
            # Refinement reaches the children that only add a side.
            if parent != NO_PARENT and side_pattern.search(title) and len(title) - len(table.titles[parent]) < 26:
                parent_title = table.titles[parent]
                if set(side_pattern.sub("", title).lower().split()) <= {*parent_title.lower().split(), "of", "the"}:
                    continue
            yield from ((node, _TITLE_SOURCE, parse(variant)) for variant in _expand_variants(title))
            if is_flat and _QUALIFIED_TITLE.search(title):  # with no hierarchy to refine in, every word counts
                yield node, _TITLE_SOURCE, parse(title, is_verbatim=True)._replace(has_link=False)
            if is_flat and (clause := _FIRST_CLAUSE.match(title)):
                yield (
                    node,
                    TERM_SOURCES.index("inclusion"),
                    parse(clause[0])._replace(is_default=parse(title).is_default),
                )
        for name, terms in table.terms.items():
            source = TERM_SOURCES.index(name)
            for text, node in terms:
                if source < _TITLE_SOURCE:
                    title_words = self.get_title_words(node)
                    words = parse(text, is_verbatim=True)
                    yield (
                        node,
                        source,
                        words._replace(is_default=title_words.is_default, is_residual=title_words.is_residual),
                    )
                else:
                    yield from ((node, source, parse(variant)) for variant in _expand_variants(text))


def _expand_variants(title: str) -> list[str]:
    """ "Bronchus or lung" gives a term for each word, and a final "[shingles]" is a name of its own."""
    variants = [title]
    if " or " in title:
        variants += [_ALTERNATIVES.sub(group, title) for group in (r"\1", r"\2")]
    if title.endswith("]") and (name := _BRACKETED_NAME.search(title)):
        variants.append(name[1])
    return variants
