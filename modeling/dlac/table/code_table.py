"""A code set as data: its hierarchy, terms and rules. It is saved with the model as one compressed JSON file."""

import gzip
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

CODE_TABLE_FILENAME = "code_table.json.gz"
# Where a term comes from, in order of precedence between terms of the same words.
TERM_SOURCES = ("learned", "synonym", "title", "inclusion", "index")
NO_PARENT = -1


@dataclass(frozen=True, eq=False)
class CodeTable:
    """A node is a category, a subcategory or a code. `codes`, `titles` and `parents` have one entry for each.

    Attributes:
        system: The code system.
        release: The name of the release, if the table is an official one.
        parents: The index of each node's parent, or `NO_PARENT`. A parent precedes its children.
        terms: `[text, node index]` pairs for each of `TERM_SOURCES` except the titles.
        extension_sets: Each maps seventh characters to their meanings.
        extensions: For a leaf that needs a seventh character, its index in `extension_sets`, by code.
        excludes1: Prefixes and ranges that may not be coded with a node, by code.
        companions: Prefixes and ranges that a node asks to have coded with it, by code.
        replacements: The code that a hospital assigns where the table would give another, by the latter.
        word_rules: How words are normalized and matched.
        coding_rules: The guidelines of the code system, or empty.
    """

    system: str
    release: str | None
    codes: list[str] = field(repr=False)
    titles: list[str] = field(repr=False)
    parents: list[int] = field(repr=False)
    terms: dict[str, list[Any]] = field(repr=False)
    word_rules: dict[str, Any] = field(repr=False)
    coding_rules: dict[str, Any] = field(repr=False, default_factory=dict)
    extension_sets: list[dict[str, str]] = field(repr=False, default_factory=list)
    extensions: dict[str, int] = field(repr=False, default_factory=dict)
    excludes1: dict[str, list[str]] = field(repr=False, default_factory=dict)
    companions: dict[str, list[str]] = field(repr=False, default_factory=dict)
    replacements: dict[str, str] = field(repr=False, default_factory=dict)

    @cached_property
    def content(self) -> bytes:
        """The saved file."""
        contents = {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}
        return gzip.compress(json.dumps(contents, ensure_ascii=False, separators=(",", ":")).encode(), 1, mtime=0)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = cls(**json.loads(gzip.decompress(content)))
        vars(table)["content"] = content
        return table

    @cached_property
    def node_indices(self) -> dict[str, int]:
        return {code: index for index, code in enumerate(self.codes)}

    @cached_property
    def leaves(self) -> list[int]:
        inner_nodes = set(self.parents)
        return [index for index in range(len(self.codes)) if index not in inner_nodes]

    @cached_property
    def descriptions(self) -> dict[str, str]:
        """The description of every code that can be returned."""
        descriptions = {}
        for index in self.leaves:
            code, title = self.codes[index], self.titles[index]
            extensions = self.get_extensions(code)
            if not extensions:
                descriptions[code] = title
            for character, meaning in extensions.items():
                descriptions[add_extension(code, character)] = f"{title}, {meaning}"
        return descriptions

    def get_extensions(self, code: str) -> dict[str, str]:
        return self.extension_sets[self.extensions[code]] if code in self.extensions else {}

    def get_excludes1(self, code: str) -> tuple[str, ...]:
        """Return the prefixes and ranges that may not be coded with `code`, those of its ancestors included."""
        return tuple(reference for end in range(3, len(code) + 1) for reference in self.excludes1.get(code[:end], ()))

    def is_companion(self, code: str, other: str) -> bool:
        """Return whether `code` or an ancestor asks for a code in the category of `other`, alone or in a range."""
        references = (reference for end in range(3, len(code) + 1) for reference in self.companions.get(code[:end], ()))
        ranges = (reference.strip("-").split("-") for reference in references)
        return other[:3] != code[:3] and any(ends[0][:3] <= other[:3] <= ends[-1][:3] for ends in ranges)

    def find_node(self, code: str) -> int | None:
        """Return the node of `code`, which may have a seventh character."""
        node = self.node_indices.get(code)
        if node is None and self.extensions and len(code) == 8:
            return self.node_indices.get(code[:7].rstrip("X").rstrip("."))
        return node


def add_extension(code: str, character: str) -> str:
    return (code if "." in code else f"{code}.").ljust(7, "X") + character
