"""Turns the spans that support a code into phrases of the user's own text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..modeling.context.detector import ASSERTION_BY_FLAGS, NoteContext
from ..modeling.dlac.words import UNSPACED
from .results import Evidence

_MIN_RELATIVE_ATTRIBUTION = 0.02  # to that of the best span
_MIN_EXTENDING_ATTRIBUTION = 0.2  # relative to that of the phrase that a span would extend
_MAX_WORD_LENGTH = 64
_WORD_CHARACTER = re.compile(rf"[^\W_{UNSPACED}]")


def _is_word_character(character: str) -> bool:
    return bool(_WORD_CHARACTER.match(character) or unicodedata.combining(character))


def _is_inside_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and _is_word_character(text[offset]) and _is_word_character(text[offset - 1])


def expand_to_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span without surrounding whitespace, and extended to whole words."""
    start, end = end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())
    if start >= end:
        return start, start
    for _ in range(_MAX_WORD_LENGTH):
        extends_left, extends_right = _is_inside_word(text, start), _is_inside_word(text, end)
        if not (extends_left or extends_right):
            break
        start, end = start - extends_left, end + extends_right
    return start, end


@dataclass(order=True)
class _Phrase:
    attribution: float
    start: int
    end: int

    def merge_span(self, text: str, attribution: float, start: int, end: int) -> bool:
        """Add a weaker span that overlaps or adjoins this phrase. It extends the phrase unless it is far weaker."""
        gap_start, gap_end = min(end, self.end), max(start, self.start)
        if gap_end - gap_start > 1 or text[gap_start:gap_end].strip():
            return False
        if attribution >= _MIN_EXTENDING_ATTRIBUTION * self.attribution:
            self.start, self.end = min(start, self.start), max(end, self.end)
        self.attribution += attribution
        return True


def build_evidence(
    text: str, context: NoteContext, attributions: Iterable[float], spans: Iterable[Sequence[int]], max_count: int
) -> list[Evidence]:
    """Return the best phrases for one code, each scored by its fraction of the positive attributions.

    Args:
        text: The note.
        context: Its sections and assertions. A span inside a heading is left out.
        attributions: The support of each span.
        spans: Half-open `(start, end)` offsets.
        max_count: The maximum number of phrases.
    """
    supporting = sorted(
        ((value, start, end) for value, (start, end) in zip(attributions, spans, strict=True) if value > 0),
        reverse=True,
    )
    phrases: list[_Phrase] = []
    for attribution, start, end in supporting:
        if attribution < _MIN_RELATIVE_ATTRIBUTION * supporting[0][0]:
            break
        start, end = expand_to_words(text, start, end)
        if start >= end or ((heading := context.get_heading(start)) and end <= heading.end):
            continue
        if not any(phrase.merge_span(text, attribution, start, end) for phrase in phrases):
            phrases.append(_Phrase(attribution, start, end))
    phrases, total = sorted(phrases, reverse=True)[:max_count], sum(span[0] for span in supporting)
    span_contexts = context.describe_spans([(phrase.start, phrase.end) for phrase in phrases])
    return [
        {
            "text": text[phrase.start : phrase.end],
            "start": phrase.start,
            "end": phrase.end,
            "score": min(phrase.attribution / total, 1.0),
            **span_context,
        }
        for phrase, span_context in zip(phrases, span_contexts, strict=True)
    ]


def build_mention_evidence(
    text: str, context: NoteContext, mentions: Iterable[tuple[float, int, int, int]], max_count: int
) -> list[Evidence]:
    """Return the best of a code table's mentions, each given as `(attribution, start, end, assertion flags)`."""
    evidence: list[Evidence] = []
    for attribution, start, end, flags in sorted(mentions, key=lambda mention: -mention[0]):
        if len(evidence) == max_count:
            break
        if all(end <= phrase["start"] or start >= phrase["end"] for phrase in evidence):
            heading = context.get_heading(start)
            evidence.append(
                {
                    "text": text[start:end],
                    "start": start,
                    "end": end,
                    "score": min(attribution, 1.0),
                    "assertion": ASSERTION_BY_FLAGS[flags],
                    "section": heading.section if heading else None,
                }
            )
    return evidence
