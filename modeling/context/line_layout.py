"""Tells a line break that ends an item from one that only wraps a sentence."""

import re
from itertools import pairwise

from .context_rules import LanguageRules

LIST_MARKER = re.compile(r"[^\S\n]*(?:[-*•#>+☐☒]|\(?(?:\d{1,2}|[a-h])[.)、](?=\s|[^\x00-\x7f])|\[[ x]?\]|\([-+]\))")
LABEL = re.compile(r"[^\S\n]*[^\s:.,;。][^:.,;。\n]{0,30}:(?!\d)")

_MIN_WIDTH, _MIN_CHINESE_WIDTH = 18, 10  # narrower lines are list items
_MIN_UNPUNCTUATED_WIDTH = 50
_MAX_WIDTH = 200  # a longer line was never wrapped
_WIDTH_TOLERANCE = 0.85  # proportional fonts fill lines unevenly
_NEIGHBOUR_COUNT = 4
_MAX_SENTENCE_LINES = 9
_TERMINAL_PUNCTUATION = frozenset(".!?;:。")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|。")


def unwrap_lines(text: str, original: str, rules: LanguageRules) -> str:
    """Replace each line break of the normalized `text` that wraps a sentence by a space."""
    lines = text.split("\n")
    if len(lines) == 1:
        return text
    stripped = [line.rstrip() for line in lines]
    parts, offset, is_wrapped = [], 0, False
    for index, line in enumerate(lines[:-1]):
        offset += len(line) + 1
        current, following = stripped[index], stripped[index + 1]
        is_open = bool(current and following) and not _ends_sentence(current, following, rules)
        # A capital starts a new item, except in running prose, where it is as likely a name.
        initials = original[offset : offset + 2]
        starts_item = (
            is_open and not is_wrapped and initials.isalpha() and initials.istitle() and ". " not in current[4:]
        )
        is_wrapped = is_open and _is_wrapped(stripped, index, starts_item, rules)
        parts += [line, " " if is_wrapped else "\n"]
    return "".join(parts) + lines[-1]


def _ends_sentence(line: str, following: str, rules: LanguageRules) -> bool:
    if line[-1] == ".":
        return not rules.is_abbreviation(line[line.rfind(" ") + 1 : -1], following, 0)
    return line[-1] in _TERMINAL_PUNCTUATION


def _is_wrapped(lines: list[str], index: int, next_is_capitalized: bool, rules: LanguageRules) -> bool:
    line, following = lines[index], lines[index + 1]
    if LIST_MARKER.match(following) or rules.get_section(following) or rules.get_section(line):
        return False
    last_word, first_word = line.rsplit(None, 1)[-1], following.split(None, 1)[0]
    is_answer = line[: -len(last_word)].rstrip().endswith((":", "?", "-", "=", "☒", "☐", "]"))
    if line[-1] in ",、(/" or first_word in rules.leading_words or first_word[0] in ",、。)":
        return True
    if LABEL.match(following) and (is_answer or LABEL.match(line) or next_is_capitalized):
        return False
    if last_word in rules.trailing_words and not (is_answer and len(line) < _MIN_UNPUNCTUATED_WIDTH):
        return True
    if next_is_capitalized and not first_word.endswith((",", "'s")):
        return False

    neighbours = lines[max(index - _NEIGHBOUR_COUNT, 0) : index + _NEIGHBOUR_COUNT + 1]
    width = max((len(neighbour) for neighbour in neighbours if len(neighbour) <= _MAX_WIDTH), default=0)
    is_chinese = not line[-1].isascii() or not first_word[0].isascii()
    if width < (_MIN_CHINESE_WIDTH if is_chinese else _MIN_WIDTH):
        return False
    # A wrapped line is full, and so is every line after it until its sentence ends.
    for count, (line, following) in enumerate(pairwise(lines[index : index + _MAX_SENTENCE_LINES])):
        if not following or len(line) > _MAX_WIDTH:
            return count > 0 and width >= _MIN_UNPUNCTUATED_WIDTH
        next_word_length = 1 if is_chinese else len(following.split(None, 1)[0]) + 1
        if len(line) + next_word_length < _WIDTH_TOLERANCE * width:
            return count > 1 and width >= _MIN_UNPUNCTUATED_WIDTH
        if _SENTENCE_END.search(following):
            return True
    return width >= _MIN_UNPUNCTUATED_WIDTH or "," in line
