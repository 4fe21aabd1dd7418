"""Terms that point to codes, and their approximate matches in a note.

A term is a few words from a code's description, from an evidence span, or from training notes with that code.
It matches in any order, with gaps, near spellings and missing words; the head learns what each is worth.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..runtime.encoder_batching import concatenate_ranges
from .constants_dlac import DlacConstants
from .trigram_index import TrigramIndex
from .words import Words, split_phrase

TERMS_FILENAME = "terms.json"
MAX_TERM_LENGTH = 12  # words
FILLER_WORD = re.compile(r"(un)?specified|other|nos|nec|of|the|and|or|in|to|an|by|on|at|for|as|with")
_PARENTHETICAL = re.compile(r"\(.*?\)|\[.*?\]|not elsewhere classified|not otherwise specified|site not specified")
_QUALIFIER_START = re.compile(r",| without ")
_WORDS_PER_BLOCK = 1024
_EPSILON = 1e-9
_COVERAGE_TOLERANCE = 1e-4
_MAX_STANDALONE_EXCESS = 1e-3
PRECISION_SMOOTHING = 0.3  # precision = (cooccurrence count + this) / (document frequency + 1)

# The columns of `TermMatcher.counts`. After the first, they count training notes. The two slices have a column
# for each match flag: the term is present; is present outside any longer term; is present with no more reliable
# term of its code.
IS_DESCRIBED, CITATION_COUNT, DOCUMENT_FREQUENCY, COOCCURRENCE_COUNT = 0, 1, slice(2, 5), slice(5, 8)
COLUMN_COUNT = 8


def extract_description_terms(descriptions: Iterable[str]) -> list[str]:
    """Return the terms of a code's descriptions: each without filler words, whole and up to its first qualifier."""
    terms = []
    for description in descriptions:
        stripped = _PARENTHETICAL.sub(" ", description)
        for text in (stripped, _QUALIFIER_START.split(stripped)[0]):
            words = [word for word in split_phrase(text) if not FILLER_WORD.fullmatch(word)]
            terms.append(" ".join(words[:MAX_TERM_LENGTH]))
    return [term for term in dict.fromkeys(terms) if term]


def is_predictive_term(
    document_frequency: np.ndarray,
    cooccurrence_count: np.ndarray,
    code_prior: np.ndarray | float,
    constants: DlacConstants,
) -> np.ndarray:
    """Return a mask of the terms that predict their code.

    Args:
        document_frequency: Number of training notes that contain each term.
        cooccurrence_count: Number of those notes that are labelled with the code.
        code_prior: Fraction of all training notes that are labelled with the code.
        constants: Holds the thresholds.
    """
    precision = cooccurrence_count / np.maximum(document_frequency, 1)
    weighted_pmi = cooccurrence_count * np.log(np.maximum(precision, _EPSILON) / code_prior)
    return (
        (cooccurrence_count >= constants.min_cooccurrence_count)
        & (precision >= np.clip(constants.min_lift * code_prior, *constants.min_precision_range))
        & (weighted_pmi >= constants.min_weighted_pmi)
    )


@dataclass(frozen=True)
class Matches:
    """One row for each match of a term. Positions are word indices, both ends included."""

    term: np.ndarray
    anchor: np.ndarray
    first: np.ndarray
    last: np.ndarray
    coverage: np.ndarray  # the matched fraction of the term's weight
    min_similarity: np.ndarray  # of its worst-matched word
    gap_count: np.ndarray  # other words between the matched ones
    is_complete: np.ndarray

    @property
    def is_exact(self) -> np.ndarray:
        return (self.min_similarity == 1) & (self.gap_count == 0)

    def __getitem__(self, rows: np.ndarray) -> "Matches":
        return Matches(*(getattr(self, field.name)[rows] for field in fields(self)))


def _compute_group_maxima(values: np.ndarray, note_indices: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return, for each row, the maximum of `values` over the rows with its note and key."""
    groups = np.unique(note_indices * (keys.max(initial=0) + 1) + keys, return_inverse=True)[1]
    maxima = np.zeros_like(values)
    np.maximum.at(maxima, groups, values)
    return maxima[groups]


class TermMatcher:
    """An inverted index of terms.

    Args:
        terms: Normalized words, joined by spaces.
        codes: The code index of each term.
        counts: `[terms, COLUMN_COUNT]`.
        idf: The weight of each word.
        max_idf: The weight of a word that `idf` lacks.
        constants: The model's constants.
    """

    def __init__(
        self,
        terms: list[str],
        codes: list[int],
        counts: list[list[int]],
        idf: dict[str, float],
        max_idf: float,
        *,
        constants: DlacConstants,
    ) -> None:
        self.terms, self.idf, self.max_idf, self.constants = terms, idf, max_idf, constants
        self.codes = np.array(codes, dtype=np.int64)
        self.counts = np.array(counts, dtype=np.int64).reshape(-1, COLUMN_COUNT)
        # A named term comes from a description or an evidence span. Mined terms are noisy, so they match exactly.
        self.is_named = self.counts[:, IS_DESCRIBED] + self.counts[:, CITATION_COUNT] > 0
        term_words = [list(dict.fromkeys(term.split())) for term in terms]
        self.trigram_index = TrigramIndex(sorted({word for words in term_words for word in words}), constants)
        word_ids = self.trigram_index.word_ids
        self.lengths = np.array([len(words) for words in term_words], dtype=np.int64)
        self.offsets = self.lengths.cumsum() - self.lengths
        self.word_ids = np.array([word_ids[word] for words in term_words for word in words], dtype=np.int32)
        self.word_weights = np.array([idf.get(word, max_idf) for word in word_ids], np.float32)[self.word_ids]
        term_indices = np.repeat(np.arange(len(terms)), self.lengths)
        self.term_weights = np.bincount(term_indices, self.word_weights, len(terms)).astype(np.float32)

        ranks = np.arange(len(term_indices)) - self.offsets[term_indices]
        anchor_counts = np.where(self.is_named[term_indices], constants.anchor_count, 1)
        anchors = np.lexsort((-self.word_weights, term_indices))[ranks < anchor_counts]
        anchors = anchors[np.argsort(self.word_ids[anchors], kind="stable")]
        self.anchor_terms = term_indices[anchors]
        # Word i anchors `anchor_terms[anchor_offsets[i] : ...]`. The extra last entry, for id -1, anchors none.
        self.anchor_term_counts = np.bincount(self.word_ids[anchors], minlength=len(word_ids) + 1)
        self.anchor_offsets = self.anchor_term_counts.cumsum() - self.anchor_term_counts

    @property
    def pairs(self) -> list[tuple[str, int]]:
        """Each term with its code index."""
        return list(zip(self.terms, self.codes.tolist(), strict=True))

    def to_bytes(self) -> bytes:
        state = [self.terms, self.codes.tolist(), self.counts.tolist(), self.idf, self.max_idf]
        return json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, serialized: bytes, constants: DlacConstants) -> Self:
        if not serialized:
            return cls([], [], [], {}, 1.0, constants=constants)
        return cls(*json.loads(serialized), constants=constants)

    def add_described_terms(self, pairs: list[tuple[str, int]]) -> Self:
        """Return a copy that also has these (term, code index) pairs, with no training counts."""
        return type(self)(
            self.terms + [term for term, _ in pairs],
            self.codes.tolist() + [code for _, code in pairs],
            self.counts.tolist() + [[1] + [0] * (COLUMN_COUNT - 1)] * len(pairs),
            self.idf,
            self.max_idf,
            constants=self.constants,
        )

    def find_matches(self, words: Words) -> Matches:
        """Return every match in `words`, sorted by term and position."""
        ids, similarities = (table[words.ids] for table in self.trigram_index.find_neighbors(words.vocabulary))
        blocks = [
            self._match_block(start, ids, similarities, words.sentence_indices)
            for start in range(0, max(len(ids), 1), _WORDS_PER_BLOCK)
        ]
        matches = Matches(*(np.concatenate(column) for column in zip(*blocks, strict=True)))
        # The two anchors of a term find the same match twice.
        return matches[np.unique(matches.term * (len(ids) + 1) + matches.first, return_index=True)[1]]

    def compute_excess(self, matches: Matches) -> np.ndarray:
        """Return how much more weight the longest term over each match's anchor has: "chest pain" over "pain"."""
        matched_weights = matches.coverage * self.term_weights[matches.term]
        max_weights = np.zeros(matches.last.max(initial=0) + 1, dtype=np.float32)
        covering = np.flatnonzero(matches.is_complete & self.is_named[matches.term])
        positions, rows = concatenate_ranges(matches.first[covering], (matches.last - matches.first + 1)[covering])
        np.maximum.at(max_weights, positions, matched_weights[covering[rows]])
        return (max_weights[matches.anchor] - matched_weights) / self.max_idf

    def compute_match_flags(self, matches: Matches, note_indices: np.ndarray) -> np.ndarray:
        """Return `[matches, 3]`: the match flags of each match's term, over the whole of its note."""
        is_standalone = matches.is_complete & (self.compute_excess(matches) <= _MAX_STANDALONE_EXCESS)
        flags = _compute_group_maxima(np.stack([matches.is_complete, is_standalone], 1), note_indices, matches.term)
        is_unexplained = flags[:, 0].copy()
        is_unexplained[flags[:, 0]] = self.is_unexplained(matches.term[flags[:, 0]], note_indices[flags[:, 0]])
        return np.column_stack([flags, is_unexplained])

    def is_unexplained(self, terms: np.ndarray, note_indices: np.ndarray) -> np.ndarray:
        """Given all the terms present in each note, return which have no more reliable term of their code there."""
        frequency, cooccurrence = (self.counts[terms, part.start] for part in (DOCUMENT_FREQUENCY, COOCCURRENCE_COUNT))
        is_reliable = cooccurrence + PRECISION_SMOOTHING >= self.constants.min_reliable_precision * (frequency + 1)
        return _compute_group_maxima(cooccurrence * is_reliable, note_indices, self.codes[terms]) <= cooccurrence + 1

    def _can_reach_coverage(self, terms: np.ndarray, max_similarities: np.ndarray) -> np.ndarray:
        """Return which terms would match if each of their words had its highest similarity in the block."""
        unique_terms, indices = np.unique(terms, return_inverse=True)
        word_rows, term_indices = concatenate_ranges(self.offsets[unique_terms], self.lengths[unique_terms])
        weights = np.bincount(term_indices, max_similarities[self.word_ids[word_rows]] * self.word_weights[word_rows])
        min_coverages = np.where(self.is_named[unique_terms], self.constants.min_coverage, 1) - _COVERAGE_TOLERANCE
        return (weights >= min_coverages * self.term_weights[unique_terms])[indices]

    def _match_block(
        self, start: int, ids: np.ndarray, similarities: np.ndarray, sentence_indices: np.ndarray
    ) -> list[np.ndarray]:
        # Shapes: m candidate matches, w words of all their terms, r positions of a window.
        window, neighbor_count = self.constants.match_window, ids.shape[1]
        block_ids = ids[start : start + _WORDS_PER_BLOCK].ravel()
        rows, slots = concatenate_ranges(self.anchor_offsets[block_ids], self.anchor_term_counts[block_ids])
        terms, anchors = self.anchor_terms[rows], start + slots // neighbor_count  # [m]
        begin, end = max(start - window, 0), min(start + _WORDS_PER_BLOCK + window, len(ids))
        max_similarities = np.zeros(len(self.anchor_offsets), np.float32)
        np.maximum.at(max_similarities, ids[begin:end].ravel(), similarities[begin:end].ravel())
        is_candidate = self.is_named[terms] | (similarities[anchors, slots % neighbor_count] == 1)
        is_candidate &= self._can_reach_coverage(terms, max_similarities)
        terms, anchors = terms[is_candidate], anchors[is_candidate]
        word_rows, match_indices = concatenate_ranges(self.offsets[terms], self.lengths[terms])  # [w]

        # `table` holds the similarity of each position to each term word that occurs in the block.
        is_present = max_similarities > 0
        id_columns = np.where(is_present, is_present.cumsum(), 0)
        table = np.zeros((end - begin + 1, is_present.sum() + 1), np.float32)  # the last row and column 0 stay zero
        table[np.arange(end - begin)[:, None], id_columns[ids[begin:end]]] = similarities[begin:end]
        steps = np.array(sorted(range(-window, window + 1), key=abs))  # the nearest wins a tie
        positions = np.arange(begin, end)[:, None] + steps
        is_visible = (positions >= begin) & (positions < end)
        is_visible &= sentence_indices[positions.clip(begin, end - 1)] == sentence_indices[begin:end, None]
        row_offsets = np.where(is_visible, positions - begin, end - begin) * table.shape[1]
        position, columns = anchors[match_indices], id_columns[self.word_ids[word_rows]]
        rows, similarity = np.flatnonzero(columns), np.zeros(len(columns), np.float32)
        candidates = table.take(row_offsets.take(position[rows] - begin, axis=0) + columns[rows, None])  # [w, r]
        best_steps = candidates.argmax(1)
        similarity[rows] = candidates[np.arange(len(rows)), best_steps]
        position[rows] += steps[best_steps]

        offsets = self.lengths[terms].cumsum() - self.lengths[terms]
        coverage = np.add.reduceat(similarity * self.word_weights[word_rows], offsets) / self.term_weights[terms]
        first, last = np.minimum.reduceat(position, offsets), np.maximum.reduceat(position, offsets)
        gap_count = (last - first + 1 - np.add.reduceat(similarity > 0, offsets, dtype=np.int64)).clip(0)
        min_similarity = np.minimum.reduceat(similarity, offsets)
        is_complete = coverage >= self.constants.complete_coverage
        matches = Matches(terms, anchors, first, last, coverage, min_similarity, gap_count, is_complete)
        keep_mask = (coverage >= self.constants.min_coverage) & (self.is_named[terms] | matches.is_exact)
        return [getattr(matches, field.name)[keep_mask] for field in fields(matches)]
