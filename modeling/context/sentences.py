"""Splits normalized, unwrapped text into sentences."""

import re

from .context_rules import LanguageRules

_BOUNDARY = re.compile(r"[.\n;!?。•|](?:(?<![.?])|(?=[\s\"')\]]|$|[^\x00-\x7f])|(?<=[a-z]{3}.)(?=[a-z]{2}))\s*")
_MAX_ABBREVIATION_LENGTH = 8


def find_sentence_starts(text: str, rules: LanguageRules) -> list[int]:
    """Return the offset of each sentence. Semicolons, bullets and line breaks end a sentence too."""
    starts = [0]
    for match in _BOUNDARY.finditer(text):
        index, end = match.span()
        if text[index] == "." and "\n" not in match[0]:
            word = text[max(index - _MAX_ABBREVIATION_LENGTH, 0) : index].rpartition(" ")[2].lstrip("(")
            if rules.is_abbreviation(word, text, end):
                continue
        starts.append(end)
    if len(starts) > 1 and starts[-1] == len(text):
        starts.pop()
    return starts
