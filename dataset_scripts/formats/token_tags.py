"""Converts tokens and their BIO, BIOES, BMES or BILOU tags to a text and its entities."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from unicodedata import east_asian_width

from ..records import Entity

PREFIX_TAG = re.compile(r"O|[BIMELSU]([-_].+)?")
SUFFIX_TAG = re.compile(r"(?P<label>.+)[-_](?P<position>[BIMELSU])")
_DEFAULT_LABEL = "Entity"


def is_tag(value: str) -> bool:
    """Return whether `value` is a tag such as `O`, `B-Disease` or `Disease-B`."""
    return bool(PREFIX_TAG.fullmatch(value) or SUFFIX_TAG.fullmatch(value))


def normalize_tags(tags: Collection[str]) -> dict[str, str]:
    """Map each distinct tag of a file to its prefix form.

    A tag such as `B-ALL-I` fits both forms, so the form is decided for the whole file.
    """
    if all(map(PREFIX_TAG.fullmatch, tags)):
        return {tag: tag for tag in tags}
    return {tag: match.expand(r"\2-\1") if (match := SUFFIX_TAG.fullmatch(tag)) else tag for tag in tags}


def build_tagged_text(tokens: Sequence[str], tags: Sequence[str]) -> tuple[str, list[Entity]]:
    """Return the joined text and its entities. `tokens` are non-empty and `tags` are in prefix form."""
    text, offsets = _join_tokens(tokens)
    return text, [
        {"start": offsets[start][0], "end": offsets[end - 1][1], "label": label}
        for start, end, label in convert_tags_to_spans(tags)
    ]


def convert_tags_to_spans(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """Return (start, end, label) in tokens. As in the CoNLL scorer, an orphan inside tag starts an entity."""
    spans: list[tuple[int, int, str]] = []
    open_label = None
    for index, tag in enumerate(tags):
        position, label = tag[0], tag[2:] or _DEFAULT_LABEL
        if position in "IMEL" and label == open_label:
            spans[-1] = (spans[-1][0], index + 1, label)
        elif position != "O":
            spans.append((index, index + 1, label))
        open_label = label if position in "BIM" else None
    return spans


def _join_tokens(tokens: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """Join words with spaces, and single characters or CJK tokens without."""
    if all(len(token) == 1 for token in tokens):
        return "".join(tokens), list(pairwise(range(len(tokens) + 1)))
    parts, offsets, end = [], [], 0
    for previous, token in pairwise([" ", *tokens]):
        separator = "" if _needs_no_space(previous[-1]) or _needs_no_space(token[0]) else " "
        start = end + len(separator)
        end = start + len(token)
        parts.append(separator + token)
        offsets.append((start, end))
    return "".join(parts), offsets


def _needs_no_space(character: str) -> bool:
    return character == " " or east_asian_width(character) in ("W", "F")
