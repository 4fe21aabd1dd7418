"""Infers a file's offset convention from its quotes and, where it has none, from word boundaries."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .offsets import CODE_POINTS, OffsetConvention, OffsetConverter, Span

# A span has at most two faults, one per edge. A single fault is no evidence of another convention.
MAX_SPAN_FAULTS = 2
MIN_REPAIRED_FAULTS = 2
# A convention is adopted for a file if it divides the faults of the spans that it moves by more than this.
MIN_FAULT_RATIO = 4
_MIN_TRUNCATED_SPANS = 10
_MIN_TRUNCATED_FRACTION = 0.25
_MIN_DISTINCT_LAST_CHARACTERS = 6

_SEPARATOR = re.compile(r"[\s.,;:，。、；：！？]")
# Scripts from U+0E00 upwards include those that are written without spaces.
_INSIDE_WORD = re.compile(r"[^\W\d_\u0e00-\U0010ffff]{2}|\d{2}")
# Label Studio writes a line break in a quote as a backslash and an `n`.
_IGNORED_IN_QUOTES = re.compile(r"\s+|\\n")


@dataclass(frozen=True)
class Annotation:
    """A standoff annotation, with its offsets as the file gives them.

    Attributes:
        label: The entity type or code.
        fragments: One span, or several if the annotation is discontinuous.
        quote: The text that the file says is at those offsets, or None.
        location: The file and line, for messages.
        assertion: The assertion, if the file gives one.
    """

    label: str
    fragments: tuple[Span, ...]
    quote: str | None
    location: str
    assertion: str | None = None

    def matches(self, text: str) -> bool:
        """Return whether the fragments lie in `text` and equal the quote, apart from whitespace."""
        if not all(0 <= start < end <= len(text) for start, end in self.fragments):
            return False
        covered = "".join(text[start:end] for start, end in self.fragments)
        if self.quote is None or self.quote == covered:
            return True
        return _IGNORED_IN_QUOTES.sub("", covered) == _IGNORED_IN_QUOTES.sub("", self.quote)

    def count_faults(self, text: str) -> int:
        """Return how many edges are implausible: both on a mismatch, else those in a word or on a separator."""
        if not self.matches(text):
            return MAX_SPAN_FAULTS
        if self.quote is not None:
            return 0
        start, end = self.fragments[0][0], self.fragments[-1][1]
        return _is_faulty_edge(text, start, text[start]) + _is_faulty_edge(text, end, text[end - 1])


@dataclass
class AnnotatedText:
    """A text and its unchecked annotations. `convention` is the one that its tool is known to use."""

    text: str
    annotations: list[Annotation]
    convention: OffsetConvention = CODE_POINTS

    @cached_property
    def converter(self) -> OffsetConverter:
        return OffsetConverter(self.text)

    def convert_annotations(self, convention: OffsetConvention) -> list[Annotation]:
        """Return the annotations in code points, assuming that their offsets follow `convention`."""
        if convention == CODE_POINTS:
            return self.annotations
        decode_span = self.converter.decode_span
        return [
            replace(annotation, fragments=tuple(decode_span(span, convention) for span in annotation.fragments))
            for annotation in self.annotations
        ]

    def count_faults(self, convention: OffsetConvention) -> int:
        return sum(annotation.count_faults(self.text) for annotation in self.convert_annotations(convention))


def infer_conventions(documents: Sequence[AnnotatedText]) -> list[OffsetConvention]:
    """Return the offset convention of each text of one file.

    Texts with faults vote for the convention that repairs the most. The winner is adopted only if the whole
    file bears it out. A text departs from the file's convention only on evidence of its own.
    """
    best_conventions = {}
    votes: Counter[OffsetConvention] = Counter()
    for index, document in enumerate(documents):
        if (fault_count := document.count_faults(document.convention)) > 0:
            best = min(document.converter.list_conventions(), key=document.count_faults)
            if (repaired_count := fault_count - document.count_faults(best)) > 0:
                best_conventions[index] = best
                votes[best] += repaired_count

    conventions = [document.convention for document in documents]
    if votes and _is_confirmed(winner := votes.most_common(1)[0][0], documents):
        conventions = [winner] * len(documents)
    for index, document in enumerate(documents):
        alternative = best_conventions.get(index, document.convention)
        if alternative != conventions[index] and _is_override(document, conventions[index], alternative):
            conventions[index] = alternative
    return conventions


def has_truncated_ends(documents: Sequence[AnnotatedText]) -> bool:
    """Return whether unquoted spans systematically end one character before a separator, and never at one.

    In a script without spaces, that is the only sign of an inclusive end.
    """
    span_count, last_characters = 0, []
    for document in documents:
        for annotation in document.annotations:
            following = document.text[(end := annotation.fragments[-1][1]) : end + 2].ljust(2)
            if annotation.quote is not None or not following[0].isalnum():
                return False
            span_count += 1
            if _SEPARATOR.match(following[1]):
                last_characters.append(following[0])
    return (
        len(last_characters) >= max(_MIN_TRUNCATED_SPANS, _MIN_TRUNCATED_FRACTION * span_count)
        and len(set(last_characters)) >= _MIN_DISTINCT_LAST_CHARACTERS
    )


def _is_confirmed(convention: OffsetConvention, documents: Sequence[AnnotatedText]) -> bool:
    faults_before = faults_after = evidence_count = 0
    for document in documents:
        pairs = zip(*map(document.convert_annotations, (document.convention, convention)), strict=True)
        for before, after in pairs:
            if before.fragments != after.fragments:
                faults_before += (fault_count := before.count_faults(document.text))
                faults_after += after.count_faults(document.text)
                evidence_count += fault_count if before.quote is not None else min(fault_count, 1)
    # These conventions move nearly every span, so one unquoted span can fit them by chance.
    if (convention.origin or convention.inclusive_end or convention.encoding == "utf-8") and evidence_count < 2:
        return False
    return faults_before >= MIN_REPAIRED_FAULTS and faults_before > MIN_FAULT_RATIO * faults_after


def _is_override(document: AnnotatedText, current: OffsetConvention, alternative: OffsetConvention) -> bool:
    remaining_count = document.count_faults(alternative)
    if document.count_faults(current) - remaining_count < MIN_REPAIRED_FAULTS:
        return False
    if all(annotation.quote is not None for annotation in document.annotations):
        return True
    # Without quotes, a shift by one repairs the boundaries of a single text too often by chance.
    is_same_base = (alternative.origin, alternative.inclusive_end) == (current.origin, current.inclusive_end)
    return remaining_count == 0 and is_same_base and alternative.encoding != "utf-8"


def _is_faulty_edge(text: str, offset: int, edge_character: str) -> bool:
    return bool(_SEPARATOR.match(edge_character) or (offset > 0 and _INSIDE_WORD.match(text, offset - 1)))
