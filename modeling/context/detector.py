"""Sections and assertions of a text, after NegEx (Chapman et al. 2001) and ConText (Harkema et al. 2009).

Unlike theirs, a scope ends with its clause or list, not after a number of words.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from typing import Any, Literal, TypedDict

from .context_rules import CATEGORIES, LanguageRules, read_character_table, read_default_rules, validate_rules
from .line_layout import unwrap_lines
from .scopes import Scope, ScopeFinder
from .sections import Heading, find_headings
from .sentences import find_sentence_starts
from .text_normalization import normalize_text

Assertion = Literal["present", "absent", "possible", "hypothetical", "historical", "family"]
# One for each of CATEGORIES, then for none of them.
_ASSERTIONS: tuple[Assertion, ...] = ("absent", "absent", "family", "hypothetical", "possible", "historical", "present")
_CATEGORY_BITS = {category: 1 << index for index, category in enumerate(CATEGORIES)}
_BIT_TABLES = {bit: bytes(flags | bit for flags in range(256)) for bit in _CATEGORY_BITS.values()}
ASSERTION_BY_FLAGS = [_ASSERTIONS[(flags & -flags).bit_length() - 1] for flags in range(1 << len(CATEGORIES))]
_HAN = re.compile(r"[\u3400-\u9fff]")
_LANGUAGE_SAMPLE_LENGTH = 400


class SpanContext(TypedDict):
    assertion: Assertion
    section: str | None


@dataclass(frozen=True)
class NoteContext:
    """What `ContextDetector.analyze` finds. All offsets are those of the original text."""

    normalized_text: str  # lower case, without accents, markup or line wrapping; as long as the original
    sentence_starts: list[int]
    headings: list[Heading]
    scopes: list[Scope]
    has_inpatient_heading: bool = False

    @cached_property
    def category_flags(self) -> bytearray:
        """For each character, bit i is set where it is in a scope of `CATEGORIES[i]`."""
        flags = bytearray(len(self.normalized_text) + 1)
        for start, end, category, cue_start, cue_end in self.scopes:
            if start == cue_end:  # a span may include its cue: "no fever"
                start = cue_start
            flags[start:end] = flags[start:end].translate(_BIT_TABLES[_CATEGORY_BITS[category]])
        return flags

    @cached_property
    def _heading_starts(self) -> list[int]:
        return [heading.start for heading in self.headings]

    def get_heading(self, offset: int) -> Heading | None:
        """Return the heading of the section that holds `offset`."""
        index = bisect_right(self._heading_starts, offset)
        return self.headings[index - 1] if index and offset < self.headings[index - 1].section_end else None

    def describe_spans(self, spans: Iterable[Sequence[int]]) -> list[SpanContext]:
        """Return the assertion and the section of each `(start, end)`."""
        flags = self.category_flags
        if not self.headings:
            return [{"assertion": ASSERTION_BY_FLAGS[flags[span[0]]], "section": None} for span in spans]
        return [
            {
                "assertion": ASSERTION_BY_FLAGS[flags[span[0]]],
                "section": heading.section if (heading := self.get_heading(span[0])) else None,
            }
            for span in spans
        ]


class ContextDetector:
    """Applies context rules to English, Chinese and Spanish text.

    Args:
        rules: The contents of a `context_rules.json`. None gives the package's own.

    Raises:
        ValueError: If `rules` is malformed.
    """

    def __init__(self, rules: Mapping[str, Any] | None = None) -> None:
        self.rules = read_default_rules() if rules is None else rules
        validate_rules(self.rules)
        self.character_table = read_character_table(self.rules)
        self._spanish_words, self._english_words = (
            frozenset(self.rules["languages"][language]["function_words"].split("|")) for language in ("es", "en")
        )
        self._compiled_rules: dict[tuple[str, ...], LanguageRules] = {}

    def analyze(self, text: str) -> NoteContext:
        """Return the sentences, headings and cue scopes of `text`."""
        normalized = normalize_text(text, self.character_table)
        rules = self._get_rules(normalized)
        normalized = unwrap_lines(normalized, text, rules)
        sentence_starts = find_sentence_starts(normalized, rules)
        headings = find_headings(normalized, sentence_starts, rules)
        finder = ScopeFinder(normalized, sentence_starts, headings, rules)
        return NoteContext(normalized, sentence_starts, headings, finder.find_scopes(), finder.has_inpatient_heading)

    def detect_languages(self, normalized_text: str) -> tuple[str, ...]:
        """Return the languages whose rules apply. Chinese notes also use English shorthand."""
        if not normalized_text.isascii() and _HAN.search(normalized_text):
            return "en", "zh"
        words = normalized_text[:_LANGUAGE_SAMPLE_LENGTH].replace(":", " ").replace(".", " ").split()
        is_spanish = len(self._spanish_words.intersection(words)) > len(self._english_words.intersection(words))
        return ("es",) if is_spanish else ("en",)

    def _get_rules(self, normalized_text: str) -> LanguageRules:
        languages = self.detect_languages(normalized_text)
        if languages not in self._compiled_rules:
            self._compiled_rules[languages] = LanguageRules(self.rules, languages, self.character_table)
        return self._compiled_rules[languages]


@cache
def get_default_detector() -> ContextDetector:
    return ContextDetector()


def detect_context(text: str, spans: Iterable[Sequence[int]]) -> list[SpanContext]:
    """Give the assertion and the section of spans from any tagger.

    Args:
        text: An English, Chinese or Spanish note.
        spans: Half-open `(start, end)` offsets, in code points.

    Returns:
        One `{"assertion", "section"}` for each span.

    Raises:
        TypeError: If `text` is not a string.
        ValueError: If a span is not a pair of offsets inside `text`.
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, got {type(text).__name__}.")
    spans = list(spans)
    for index, span in enumerate(spans):
        is_pair = hasattr(span, "__len__") and len(span) == 2 and all(isinstance(offset, Integral) for offset in span)
        if not is_pair or not 0 <= span[0] < span[1] <= len(text):
            raise ValueError(f"spans[{index}] must be (start, end) with 0 <= start < end <= {len(text)}.")
    return get_default_detector().analyze(text).describe_spans(spans)
