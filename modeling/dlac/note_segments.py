"""Cuts a very long note into segments that are scored one at a time, so that memory is flat in its length."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from ..context.detector import NoteContext
from ..context.scopes import Scope

MAX_SEGMENT_LENGTH = 100_000  # characters


def split_segments(text: str, context: NoteContext) -> Iterator[tuple[int, str, NoteContext]]:
    """Yield the offset, text and context of each segment. It ends with a sentence, or else with a word."""
    start = 0
    while start < len(text):
        end = start + MAX_SEGMENT_LENGTH
        if end < len(text):
            min_end = start + MAX_SEGMENT_LENGTH // 2
            sentence_start = context.sentence_starts[bisect_right(context.sentence_starts, end) - 1]
            end = sentence_start if sentence_start > min_end else text.rfind(" ", min_end, end) + 1 or end
        yield start, text[start:end], _slice_context(context, start, min(end, len(text)))
        start = end


def _slice_context(context: NoteContext, start: int, end: int) -> NoteContext:
    """Offsets become relative to `start`. A scope or section that began earlier keeps its negative start."""
    sentences = slice(bisect_left(context.sentence_starts, start), bisect_left(context.sentence_starts, end))
    return NoteContext(
        normalized_text=context.normalized_text[start:end],
        sentence_starts=[offset - start for offset in context.sentence_starts[sentences]],
        headings=[
            heading._replace(
                start=heading.start - start, end=heading.end - start, section_end=heading.section_end - start
            )
            for heading in context.headings
            if heading.start < end and heading.section_end > start
        ],
        scopes=[
            Scope(
                scope.start - start, scope.end - start, scope.category, scope.cue_start - start, scope.cue_end - start
            )
            for scope in context.scopes
            if scope.start < end and scope.end > start
        ],
    )
