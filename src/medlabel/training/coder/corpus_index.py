"""The training notes as compact arrays of word ids, from which n-grams are counted without building strings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from ...modeling.dlac.processing_dlac import DlacProcessor
from ...modeling.dlac.word_context import compute_word_context
from ...modeling.dlac.words import Words

_NOTES_PER_BATCH = 16
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_PHRASE_LENGTH = 5


@dataclass(frozen=True)
class CorpusIndex:
    """The words of all notes, concatenated."""

    vocabulary: list[str]
    word_ids: np.ndarray
    sentence_indices: np.ndarray
    note_indices: np.ndarray
    in_scope: np.ndarray  # [words, CATEGORIES]
    is_heading: np.ndarray
    groups: list[str]  # of each note
    section_counts: Counter[str]  # the number of notes with each section

    @property
    def note_count(self) -> int:
        return len(self.groups)

    def iterate_batches(self) -> Iterator[tuple[int, Words]]:
        """Yield the position of each batch's first word, and its words, without character offsets."""
        boundaries = self.note_indices.searchsorted(range(0, self.note_count + _NOTES_PER_BATCH, _NOTES_PER_BATCH))
        for start, end in pairwise(boundaries.tolist()):
            unique_ids, ids = np.unique(self.word_ids[start:end], return_inverse=True)
            vocabulary, no_offsets = [self.vocabulary[index] for index in unique_ids.tolist()], np.zeros_like(ids)
            indices = self.note_indices[start:end].astype(np.int64), self.sentence_indices[start:end]
            yield start, Words(vocabulary, ids, no_offsets, no_offsets, *indices, no_offsets[:0])

    def count_ngrams(
        self, length: int, is_edge: np.ndarray, min_document_frequency: int
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Count the n-grams of one length.

        Args:
            length: In words.
            is_edge: For each word position, whether an n-gram may start or end there.
            min_document_frequency: Rarer n-grams are left out.

        Returns:
            `[notes, n-grams]` occurrence counts, and the position of one occurrence of each n-gram.
        """
        positions = self._find_ngram_starts(length)
        positions = positions[is_edge[positions] & is_edge[positions + length - 1]]
        keys = _hash_ngrams(self.word_ids, positions, length)
        order = keys.argsort()
        keys, positions = keys[order], positions[order]
        is_first = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
        counts = self._build_matrix(positions, is_first.cumsum(dtype=np.int32) - 1, int(is_first.sum()))
        is_frequent = np.bincount(counts.indices, minlength=counts.shape[1]) >= min_document_frequency
        return counts[:, is_frequent], positions[is_first][is_frequent]

    def get_phrase(self, position: int, length: int) -> str:
        return " ".join(self.vocabulary[index] for index in self.word_ids[position : position + length].tolist())

    def list_phrases_by_note(self, phrases: Sequence[str]) -> Iterator[list[str]]:
        """Yield, for each note, those of the distinct `phrases` that it contains. Over five words, none is found."""
        ids = {word: index for index, word in enumerate(self.vocabulary)}
        phrase_ids = [[ids.get(word, len(ids)) for word in phrase.split()] for phrase in phrases]
        counts = sparse.csr_array((self.note_count, len(phrases)), dtype=np.int32)
        for length in range(1, _MAX_PHRASE_LENGTH + 1):
            if columns := [column for column, words in enumerate(phrase_ids) if len(words) == length]:
                table = np.array([phrase_ids[column] for column in columns])
                phrase_keys = _hash_ngrams(table.ravel(), length * np.arange(len(table)), length)
                order, positions = phrase_keys.argsort(), self._find_ngram_starts(length)
                positions = positions[np.isin(self.word_ids[positions], table[:, 0], kind="table")]
                keys = _hash_ngrams(self.word_ids, positions, length)
                rows = order[phrase_keys[order].searchsorted(keys).clip(max=len(order) - 1)]
                is_found = phrase_keys[rows] == keys
                counts += self._build_matrix(positions[is_found], np.array(columns)[rows[is_found]], len(phrases))
        for start, end in pairwise(counts.indptr.tolist()):
            yield [phrases[column] for column in counts.indices[start:end].tolist()]

    def _find_ngram_starts(self, length: int) -> np.ndarray:
        ends = self.sentence_indices[length - 1 :]
        return np.flatnonzero(self.sentence_indices[: len(ends)] == ends).astype(np.int32)

    def _build_matrix(self, positions: np.ndarray, columns: np.ndarray, column_count: int) -> sparse.csr_array:
        entries = np.ones(len(positions), np.int32), (self.note_indices[positions], columns)
        return sparse.csr_array(entries, shape=(self.note_count, column_count))


def _hash_ngrams(word_ids: np.ndarray, positions: np.ndarray, length: int) -> np.ndarray:
    keys = np.zeros(len(positions), np.uint64)
    for step in range(length):
        keys *= _HASH_MULTIPLIER
        keys += word_ids[positions + step].astype(np.uint64)
    return keys


def index_corpus(texts: Sequence[str], groups: list[str], processor: DlacProcessor) -> CorpusIndex:
    """Split all `texts` into words as `processor` does."""
    ids: defaultdict[str, int] = defaultdict(lambda: len(ids))
    batches, sentence_count, section_counts = [], 0, Counter[str]()
    for start in range(0, len(texts), _NOTES_PER_BATCH):
        batch = texts[start : start + _NOTES_PER_BATCH]
        contexts = list(map(processor.context_detector.analyze, batch))
        words = processor.split_words(batch, contexts)
        word_context = compute_word_context(words, contexts, processor.constants)
        word_ids = np.array([ids[word] for word in words.vocabulary], np.int32)[words.ids]
        indices = np.array([words.sentence_indices + sentence_count, words.note_indices + start], np.int32)
        batches.append((word_ids, *indices, word_context.strengths > 0, word_context.is_heading))
        sentence_count += words.sentence_indices.max(initial=0) + 1
        for context in contexts:
            section_counts.update({heading.section for heading in context.headings if heading.section})
    word_ids, sentence_indices, note_indices, in_scope, is_heading = map(np.concatenate, zip(*batches, strict=True))
    return CorpusIndex(
        list(ids), word_ids, sentence_indices, note_indices, in_scope, is_heading, groups, section_counts
    )
