"""The words that Lattice LSTM and LGN see: every substring of a sentence that is in jieba's dictionary.

Shapes: b sentences, t characters, w matched words.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import rjieba
import torch
from torch import Tensor

MAX_WORD_LENGTH = 6


class Words(NamedTuple):
    """The matches in a batch, each field [w]. A word with no vector of its own has its length as its id."""

    row: Tensor
    first: Tensor
    last: Tensor
    ids: Tensor

    def mirror(self, lengths: Tensor) -> Self:
        """Return the same words in the reversed sentences."""
        end = lengths[self.row] - 1
        return self._replace(first=end - self.last, last=end - self.first)


def find_dictionary_words(characters: str) -> list[tuple[int, int, str]]:
    """Return (first, last, word) of each match of two or more characters, overlapping ones included."""
    return [
        (first, last, word)
        for first in range(len(characters))
        for last in range(first + 1, min(first + MAX_WORD_LENGTH, len(characters)))
        if rjieba.has_word(word := characters[first : last + 1])
    ]


class Lexicon:
    def __init__(self, known_words: Sequence[str]) -> None:
        self.ids = {word: index for index, word in enumerate(known_words, start=MAX_WORD_LENGTH + 1)}
        self.size = len(known_words) + MAX_WORD_LENGTH + 1

    def match(self, sentences: list[str]) -> Words:
        matches = [
            (row, first, last, self.ids.get(word, last - first + 1))
            for row, characters in enumerate(sentences)
            for first, last, word in find_dictionary_words(characters)
        ]
        return Words(*torch.tensor(matches, dtype=torch.long).view(-1, 4).unbind(1))
