"""Chooses the most specific billable code that some words support, and never a guessed sibling."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from .code_table import NO_PARENT, add_extension
from .term_index import TermIndex

_UNSUPPORTED_PENALTY, _OPTIONAL_PENALTY, _RESIDUAL_PENALTY, _DEFAULT_BONUS = 2.0, 0.3, 2.5, 1.5
_CACHED_RESULT_COUNT = 1 << 15


class _Category(NamedTuple):
    leaves: list[int]
    vocabulary: frozenset[str]


class CodeRefiner:
    def __init__(self, index: TermIndex) -> None:
        self.index, self.table = index, index.table
        self._roots: list[int] = []
        for node, parent in enumerate(self.table.parents):
            self._roots.append(node if parent == NO_PARENT else self._roots[parent])
        self._leaves: defaultdict[int, list[int]] = defaultdict(list)
        for leaf in self.table.leaves:
            self._leaves[self._roots[leaf]].append(leaf)
        self._get_category = lru_cache(None)(self._read_category)
        self._select_leaf = lru_cache(_CACHED_RESULT_COUNT)(self._rank_leaves)
        self._parse_meaning = lru_cache(None)(index.normalizer.parse_title)

    def find_leaf(self, node: int, term_stems: frozenset[str], qualifiers: set[str] | frozenset[str]) -> int:
        """Return the best leaf in the category of `node`.

        Args:
            node: The node of a matched term.
            term_stems: The words of that term.
            qualifiers: The words around the match.
        """
        if len(leaves := self._leaves[self._roots[node]]) == 1:
            return leaves[0]
        vocabulary = self.get_vocabulary(node)
        return self._select_leaf(node, vocabulary & term_stems, vocabulary & qualifiers)

    def get_vocabulary(self, node: int) -> frozenset[str]:
        """Return the stems of all titles in the category of `node`."""
        return self._get_category(self._roots[node]).vocabulary

    def complete_code(self, leaf: int, qualifiers: set[str] | frozenset[str]) -> str:
        """Return the code of `leaf`, with the seventh character that `qualifiers` support, or the default one."""
        code = self.table.codes[leaf]
        extensions = self.table.get_extensions(code)
        if not extensions:
            return code
        qualifiers = qualifiers - self.index.normalizer.word_classes["extension_stop_words"]

        def rank(character: str) -> tuple[int, bool]:
            words = self._parse_meaning(extensions[character])
            return len(qualifiers.intersection(words.required)), words.is_default

        return add_extension(code, max(extensions, key=rank))

    def _read_category(self, root: int) -> _Category:
        titles = [self.index.get_title_words(leaf) for leaf in self._leaves[root]]
        return _Category(
            self._leaves[root],
            frozenset(stem for title in titles for stem in title.required + title.optional + title.absent),
        )

    def _rank_leaves(self, node: int, term_stems: frozenset[str], qualifiers: frozenset[str]) -> int:
        weights, get_words = self.index.weights, self.index.get_title_words
        node_words, prefix = get_words(node), self.table.codes[node]
        stated = term_stems | qualifiers
        supported = stated.union(node_words.required)
        # A sibling may add to the title of `node`, but may drop only a side that the note does not state.
        essential = frozenset(node_words.required) - (self.index.normalizer.word_classes["sides"] - stated)
        best_leaf, best_score = node, -float("inf")
        for leaf in self._get_category(self._roots[node]).leaves:
            words = get_words(leaf)
            unsupported = [stem for stem in words.required if stem not in supported]
            new_stems = stated.intersection(words.required + words.optional + words.absent).difference(
                node_words.required + node_words.absent
            )
            if not self.table.codes[leaf].startswith(prefix):
                added = new_stems.intersection(words.required) if words.is_residual else new_stems
                is_qualified = not qualifiers.isdisjoint(added - term_stems)
                if unsupported or not is_qualified or not essential <= self._get_lineage_stems(leaf):
                    continue
            score = (
                sum(weights.get(stem, _DEFAULT_BONUS) for stem in sorted(new_stems))
                - _UNSUPPORTED_PENALTY * sum(map(weights.__getitem__, unsupported))
                - _OPTIONAL_PENALTY * sum(stem not in stated for stem in words.optional)
                + _DEFAULT_BONUS * words.is_default
                - _RESIDUAL_PENALTY * (words.is_residual != node_words.is_residual)
            )
            if score > best_score or (score == best_score and words.is_default):  # "unspecified" is listed last
                best_leaf, best_score = leaf, score
        return best_leaf

    def _get_lineage_stems(self, leaf: int) -> set[str]:
        """The words of a leaf's title and of its category's."""
        words, category_words = self.index.get_title_words(leaf), self.index.get_title_words(self._roots[leaf])
        return {*words.required, *words.optional, *(() if category_words.has_link else category_words.required)}
