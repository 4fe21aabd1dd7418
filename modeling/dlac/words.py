"""Splits raw text into words, in a spelling that ignores case and accents."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..context.text_normalization import WORD_PADDING

UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces: each character is a word
_LETTER = rf"[^\W_{UNSPACED}]"
_JOINER = f"[\u0300-\u036f\u00ad\u200c\u200d\u2060{WORD_PADDING}]"  # accents and invisible characters inside a word
_WORD = re.compile(rf"({_LETTER}+(?:{_JOINER}+{_LETTER}*)*|[{UNSPACED}])")
_NON_LETTER = re.compile(r"[\W_]")
_SENTENCE_END = re.compile(r"[;!?。；！？…]|[.．](?:(?<!\d.)|(?!\s*\d))")
_LINE_BREAK = re.compile(r"\n\s*(?=([-*•#]|\d+[.)]\s)|(\w))")
# A line that ends in one of these words continues on the next.
CONTINUATION_WORDS = ("no", "not", "of", "or", "and", "for", "with", "without", "denies", "de", "sin", "ni", "con", "y")
_LAST_WORD = re.compile(r"([^\W_]+)[ \t]*\r?$")
_LAST_WORD_WINDOW = 80
_SEPARATOR = ";"


@lru_cache(maxsize=1 << 17)
def normalize_word(word: str) -> str:
    """Return `word` in lower case, without accents, compatibility forms or invisible characters."""
    return _NON_LETTER.sub("", unicodedata.normalize("NFKD", word).casefold()) or word


def split_phrase(text: str) -> list[str]:
    """Return the normalized words of `text`."""
    return list(map(normalize_word, _WORD.findall(text)))


@dataclass(frozen=True)
class Words:
    """The words of a batch of notes, concatenated. Offsets refer to the concatenated text."""

    vocabulary: list[str]  # normalized; spellings that normalize alike have an entry each
    ids: np.ndarray  # into `vocabulary`
    starts: np.ndarray
    ends: np.ndarray
    note_indices: np.ndarray
    sentence_indices: np.ndarray
    note_offsets: np.ndarray  # [notes], where each note starts

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, mask: np.ndarray) -> "Words":
        """Return the words for which `mask` is true."""
        columns = self.ids, self.starts, self.ends, self.note_indices, self.sentence_indices
        ids, starts, ends, note_indices, sentence_indices = (column[mask] for column in columns)
        return Words(self.vocabulary, ids, starts, ends, note_indices, sentence_indices, self.note_offsets)


def find_sentence_starts(text: str) -> list[int]:
    """Return the offsets after sentence punctuation, and after line breaks that end a list item."""
    starts = [match.end() for match in _SENTENCE_END.finditer(text)]
    for match in _LINE_BREAK.finditer(text):
        if match[1] or match[2].isupper():
            last_word = _LAST_WORD.search(text[max(match.start() - _LAST_WORD_WINDOW, 0) : match.start()])
            if last_word and last_word[1].lower() not in CONTINUATION_WORDS:
                starts.append(match.end())
    return sorted(starts)


def split_words(texts: Sequence[str], sentence_starts: Sequence[Sequence[int]]) -> Words:
    """Split notes into words.

    Args:
        texts: The notes.
        sentence_starts: For each note, the sorted offsets at which a sentence starts.
    """
    parts = _WORD.split(_SEPARATOR.join(texts))  # the odd parts are words
    offsets = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
    starts, ends, spellings = offsets[:-1:2], offsets[1::2], parts[1::2]
    spelling_ids = {spelling: index for index, spelling in enumerate(dict.fromkeys(spellings))}
    note_offsets = np.cumsum([0, *(len(text) + len(_SEPARATOR) for text in texts[:-1])])
    boundaries = [
        offset + start
        for offset, note_starts in zip(note_offsets.tolist(), sentence_starts, strict=True)
        for start in (0, *note_starts)
    ]
    return Words(
        vocabulary=list(map(normalize_word, spelling_ids)),
        ids=np.fromiter(map(spelling_ids.__getitem__, spellings), np.int64, len(spellings)),
        starts=starts,
        ends=ends,
        note_indices=note_offsets.searchsorted(starts, "right") - 1,
        sentence_indices=np.searchsorted(boundaries, starts, "right") - 1,
        note_offsets=note_offsets,
    )
