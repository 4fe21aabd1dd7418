"""Finds the headings of a note, on their own line or inline."""

import re
from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

from .context_rules import LanguageRules
from .line_layout import LABEL, LIST_MARKER

_MAX_HEADING_LENGTH = 80
_MIN_RUN_ON_LENGTH = 9  # a shorter heading, such as "plan", is too often the end of a label
_INLINE_SEPARATOR = re.compile(r":(?!\d\d)|\]| - |, ?(?=1\.(?!\d))")
_REST_OF_LINE = re.compile(r"[^\w\n]*(?:\n|$)")
_WORD_START = re.compile(r"(?<=[\s,])\w")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


class Heading(NamedTuple):
    """The heading's own words are `start` to `end`. Its section ends at `section_end`."""

    start: int
    end: int
    section: str | None
    section_end: int


def find_headings(text: str, sentence_starts: list[int], rules: LanguageRules) -> list[Heading]:
    """Return the known headings of normalized `text`, in order."""
    candidates: list[tuple[int, int, str | None]] = []
    for start, end in pairwise([*sentence_starts, len(text)]):
        separators = list(_INLINE_SEPARATOR.finditer(text, start, end))
        if not separators:
            is_line = end - start < _MAX_HEADING_LENGTH and _is_line(text, start, end)
            # "Diabetes: see plan." and a wrapped "... to the\nplan." end with a period; a heading seldom does.
            if is_line and (section := rules.get_section(line := text[start:end].rstrip())) and line[-1] != ".":
                candidates.append((start, start + len(line), section))
            continue
        for separator in separators:
            if heading := _read_label(text, start, separator, rules):
                candidates.append(heading)
            start = separator.end()

    headings: list[Heading] = []
    boundaries = [start for start, _, _ in candidates[1:]] + [len(text)]
    for (start, end, section), limit in zip(candidates, boundaries, strict=False):
        if section is None:
            # A label on its own line is a subheading, except that it ends a section which changes assertions.
            if headings and headings[-1].section not in rules.section_categories and headings[-1].section_end == start:
                headings[-1] = headings[-1]._replace(section_end=limit)
            continue
        if section in rules.section_categories:
            limit = _find_section_end(text, end, limit, sentence_starts, rules)
        headings.append(Heading(start, end, section, limit))
    return headings


def _is_line(text: str, start: int, end: int) -> bool:
    return (end == len(text) or "\n" in text[start:end]) and not _follows_bullet(text, start)


def _follows_bullet(text: str, start: int) -> bool:
    return "•" in text[max(start - 3, 0) : start]


def _read_label(
    text: str, start: int, separator: re.Match[str], rules: LanguageRules
) -> tuple[int, int, str | None] | None:
    end = separator.start()
    if section := rules.get_section(text[start:end]):
        # "• Plan:" belongs to one problem of an assessment.
        return None if section == "plan" and _follows_bullet(text, start) else (start, end, section)
    if separator[0] != ":":
        return None
    for word in _WORD_START.finditer(text, max(start, end - _MAX_HEADING_LENGTH // 2), end - 1):
        label = text[word.start() : end]
        is_separate = len(label) >= _MIN_RUN_ON_LENGTH or not label.isascii() or text[word.start() - 2] in ", "
        section = rules.get_section(label) if is_separate else None
        if section and not rules.cue_start.search(text, start, word.start()):
            return word.start(), end, section
    is_own_line = end - start < _MAX_HEADING_LENGTH // 2 and _REST_OF_LINE.match(text, end)
    return (start, end, None) if is_own_line and not rules.cue_start.search(text, start, end) else None


def _find_section_end(text: str, start: int, limit: int, sentence_starts: list[int], rules: LanguageRules) -> int:
    """A family history or an allergy list must not swallow the narrative that follows it without a heading."""
    is_inline = not _REST_OF_LINE.match(text, start)
    first = bisect_right(sentence_starts, start) + (not is_inline)
    for index in range(first, bisect_right(sentence_starts, limit - 1)):
        previous, sentence_start = sentence_starts[index - 1], sentence_starts[index]
        follows_blank_line = _BLANK_LINE.search(text, previous, sentence_start)
        if (is_inline or follows_blank_line) and rules.section_break.match(text, sentence_start):
            return sentence_start
        if is_inline and "\n" in text[previous:sentence_start] and not LIST_MARKER.match(text, sentence_start):
            is_labelled = LABEL.match(text, sentence_start) and not rules.cue_start.match(text, sentence_start)
            if follows_blank_line or is_labelled:
                return sentence_start
    return limit
