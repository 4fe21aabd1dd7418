"""Generates synthetic tagged texts from the context-free grammars in `grammars/`.

A line `[name]` starts a rule, and `[name = Label]` a rule whose expansions are entities of that type. The lines
below it are its alternatives, and `|` separates several on one line. In an alternative:

- `{name}` expands a rule; `{name:upper}`, `{name:title}` and `{name:sentence}` also change its case.
- `{a|b}` chooses between alternatives, which may be empty.
- `{#1-9}` is an integer in that range.
- `\\n` is a line break.
"""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from ..dataset_scripts.records import Entity, TaggedText

GRAMMAR_DIRECTORY = Path(__file__).with_name("grammars")

_HEADER = re.compile(r"\[(\w+)(?: = (\w+))?\]")
_INTEGER_RANGE = re.compile(r"#(\d+)-(\d+)")
_CASES: dict[str, Callable[[str], str]] = {
    "upper": str.upper,
    "title": lambda text: " ".join(word[:1].upper() + word[1:] for word in text.split(" ")),
    "sentence": lambda text: text[:1].upper() + text[1:],
}

# A run of text, and its entity type if it is an entity.
Segment = tuple[str, str | None]


class Grammar:
    """Rules read from `file_names`, and `word_lists`: further rules whose alternatives are literal text."""

    def __init__(self, file_names: Sequence[str], word_lists: Mapping[str, Sequence[str]]) -> None:
        self.rules: dict[str, list[str]] = {}
        self.labels: dict[str, str | None] = {}
        self.word_lists = word_lists
        for file_name in file_names:
            for line in (GRAMMAR_DIRECTORY / file_name).read_text(encoding="utf-8").splitlines():
                if header := _HEADER.fullmatch(line):
                    alternatives = self.rules[header[1]] = []
                    self.labels[header[1]] = header[2]
                elif line and not line.startswith("#"):
                    alternatives += _split_alternatives(line.replace("\\n", "\n"))

    def generate_texts(self, count: int, seed: int) -> Iterator[TaggedText]:
        """Yield `count` expansions of the rule `text`."""
        generator = random.Random(seed)
        for index in range(count):
            text = ""
            entities: list[Entity] = []
            for segment, label in self._expand_rule("text", generator):
                if label is not None:
                    entities.append({"start": len(text), "end": len(text) + len(segment), "label": label})
                text += segment
            yield {"id": f"synthetic-{index}", "text": text, "entities": entities}

    def _expand_rule(self, name: str, generator: random.Random) -> list[Segment]:
        if name in self.word_lists:
            return [(generator.choice(self.word_lists[name]), None)]
        segments = self._expand_template(generator.choice(self.rules[name]), generator)
        label = self.labels[name]
        return segments if label is None else [("".join(text for text, _ in segments), label)]

    def _expand_template(self, template: str, generator: random.Random) -> list[Segment]:
        segments: list[Segment] = []
        for part in _split_template(template):
            segments += self._expand_placeholder(part[1:-1], generator) if part.startswith("{") else [(part, None)]
        return segments

    def _expand_placeholder(self, placeholder: str, generator: random.Random) -> list[Segment]:
        if len(alternatives := _split_alternatives(placeholder)) > 1:
            return self._expand_template(generator.choice(alternatives), generator)
        if bounds := _INTEGER_RANGE.fullmatch(placeholder):
            return [(str(generator.randint(int(bounds[1]), int(bounds[2]))), None)]
        name, _, case = placeholder.partition(":")
        return [
            (_CASES[case](text) if case and (case != "sentence" or index == 0) else text, label)
            for index, (text, label) in enumerate(self._expand_rule(name, generator))
        ]


def _scan_depths(template: str) -> Iterator[tuple[int, str, int]]:
    """Yield each index and character, with the number of braces that are open after it."""
    depth = 0
    for index, character in enumerate(template):
        depth += (character == "{") - (character == "}")
        yield index, character, depth


@cache
def _split_alternatives(template: str) -> tuple[str, ...]:
    bars = [index for index, character, depth in _scan_depths(template) if character == "|" and depth == 0]
    return tuple(template[start + 1 : end] for start, end in pairwise([-1, *bars, len(template)]))


@cache
def _split_template(template: str) -> tuple[str, ...]:
    """Split into literal text and outermost `{...}` placeholders."""
    boundaries = [
        index + (character == "}")
        for index, character, depth in _scan_depths(template)
        if (character, depth) in (("{", 1), ("}", 0))
    ]
    return tuple(template[start:end] for start, end in pairwise([0, *boundaries, len(template)]) if start < end)
