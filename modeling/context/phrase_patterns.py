"""The phrase syntax of the context rules, and the two structures that phrases compile to.

A phrase is plain text with `{a|b}` for alternatives (`{a|}` is optional) and `$name` for a named list.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

WORD_START, WORD_END = r"(?<![a-z0-9'])", r"(?![a-z0-9])"
TOKEN = re.compile(r"[^\S\n]*([a-z0-9]+|\S)")
YEAR_TOKEN = "yyyy"
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_LIST_NAME = re.compile(r"\$([a-z_]+)")

Trie = dict[str, Any]  # a token leads to a nested trie; the key "" holds the value of a complete phrase


def expand_phrases(phrases: Iterable[str], lists: Mapping[str, str]) -> list[str]:
    """Return every plain phrase that `phrases` stand for. A top-level `|` separates phrases too."""
    expanded = []
    for phrase in phrases:
        for option in re.split(r"\|(?![^{]*\})", phrase):
            parts = _ALTERNATIVES.split(_LIST_NAME.sub(lambda match: f"{{{lists[match[1]]}}}", option))
            choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
            expanded += [" ".join("".join(choice).split()) for choice in product(*choices)]
    return [phrase for phrase in expanded if phrase]


def build_trie(entries: Iterable[tuple[Iterable[str], Any]]) -> Trie:
    """Index each sequence's value by its elements. Of two equal sequences, the later one wins."""
    trie: Trie = {}
    for sequence, value in entries:
        node = trie
        for element in sequence:
            node = node.setdefault(element, {})
        node[""] = value
    return trie


def build_pattern(phrases: Iterable[str]) -> str:
    """Return a regular expression for any of `phrases`, as whole words. It is a prefix tree, which `re` scans fast."""
    unique = set(phrases)
    words = build_trie((phrase, True) for phrase in unique if _is_word_character(phrase[0]))
    symbols = build_trie((phrase, True) for phrase in unique if not _is_word_character(phrase[0]))
    branches = [WORD_START + _format_trie(words, "")] * bool(words) + [_format_trie(symbols, "")] * bool(symbols)
    return f"(?:{'|'.join(branches) or '(?!)'})"


def _is_word_character(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _format_trie(node: Trie, previous: str) -> str:
    branches = [
        (r"[^\S\n]+" if character == " " else re.escape(character)) + _format_trie(child, character)
        for character, child in sorted(node.items())
        if character
    ]
    if "" in node:
        branches.append(WORD_END if _is_word_character(previous) else "")
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
