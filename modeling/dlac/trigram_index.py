"""Finds the words of a vocabulary that are spelled almost like a query: inflections, typos and cognates."""

import re
from collections import defaultdict

import numpy as np

from .constants_dlac import DlacConstants

_INEXACT_DISCOUNT = 0.98  # only the word itself has similarity 1
_EPSILON = 1e-9
_MAX_CACHE_SIZE = 1 << 17


class TrigramIndex:
    """Ranks the vocabulary by the Dice coefficient of character trigrams."""

    def __init__(self, vocabulary: list[str], constants: DlacConstants) -> None:
        self.constants = constants
        self.spelling_rules = [(re.compile(pattern), replacement) for pattern, replacement in constants.spelling_rules]
        self.word_ids = {word: index for index, word in enumerate(vocabulary)}
        self.trigram_counts: list[int] = []
        postings = defaultdict(list)
        for index, word in enumerate(vocabulary):
            trigrams = self._extract_trigrams(word)
            self.trigram_counts.append(len(trigrams))
            for trigram in trigrams:
                postings[trigram].append(index)
        self.postings = {trigram: np.array(indices) for trigram, indices in postings.items()}
        self._cache: dict[str, bytes] = {}

    def find_neighbors(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return vocabulary ids (-1 for none) and similarities from 0 to 1, each `[words, neighbors]`, best first."""
        rows = b"".join([self._cache.get(word) or self._search(word) for word in words])
        table = np.frombuffer(rows, np.float32).reshape(-1, 2, self.constants.spelling_neighbor_count)
        return table[:, 0].astype(np.int32), table[:, 1]

    def _extract_trigrams(self, word: str) -> set[str]:
        if len(word) < self.constants.min_fuzzy_word_length or not word.isalpha():
            return set()
        for pattern, replacement in self.spelling_rules:
            word = pattern.sub(replacement, word)
        padded = f"  {word} "  # the start counts twice, because endings vary more
        return {padded[start : start + 3] for start in range(len(padded) - 2)}

    def _search(self, word: str) -> bytes:
        trigrams, neighbor_count = self._extract_trigrams(word), self.constants.spelling_neighbor_count
        similarities = {}
        if postings := [self.postings[trigram] for trigram in trigrams if trigram in self.postings]:
            shared_counts = np.bincount(np.concatenate(postings))
            min_similarity = self.constants.min_spelling_similarity
            # A word has at least the trigrams that it shares, which bounds its coefficient.
            ids = np.flatnonzero(shared_counts >= min_similarity * len(trigrams) / (2 - min_similarity) - _EPSILON)
            for index, shared_count in zip(ids.tolist(), shared_counts[ids].tolist(), strict=True):
                if (dice := 2 * shared_count / (self.trigram_counts[index] + len(trigrams))) >= min_similarity:
                    similarities[index] = _INEXACT_DISCOUNT * dice
        if word in self.word_ids:
            similarities[self.word_ids[word]] = 1.0
        neighbors = sorted(similarities.items(), key=lambda item: -item[1])[:neighbor_count]
        row = np.array(neighbors + [(-1, 0.0)] * (neighbor_count - len(neighbors)), np.float32).T.tobytes()
        if len(self._cache) >= _MAX_CACHE_SIZE:
            self._cache.clear()
        self._cache[word] = row
        return row
