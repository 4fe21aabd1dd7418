"""Turns term matches into mentions, with features that mean the same for every code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .term_matcher import (
    CITATION_COUNT,
    COOCCURRENCE_COUNT,
    DOCUMENT_FREQUENCY,
    IS_DESCRIBED,
    PRECISION_SMOOTHING,
    Matches,
    TermMatcher,
    is_predictive_term,
)
from .words import Words

_ODDS_SMOOTHING = 0.5
_MIN_INNER_EXCESS = 0.01
_MAX_MENTION_COUNT = 10
_FLAG_PREFIXES = ("", "standalone_", "unexplained_")


@dataclass(frozen=True)
class LeaveOneOutLabels:
    """What one training note added to the term counts. It is subtracted, so that the note is scored as unseen."""

    codes: list[int]
    cited_terms: list[int]


class Mentions(NamedTuple):
    """One row for each match that is scored. Positions are word indices, both ends included."""

    codes: np.ndarray
    anchors: np.ndarray
    first: np.ndarray
    last: np.ndarray
    assertion_positions: np.ndarray  # the word whose assertion applies to the mention
    features: np.ndarray  # [mentions, mention_features]


def compute_code_frequencies(counts: np.ndarray, held_out: Sequence[LeaveOneOutLabels | None]) -> np.ndarray:
    """Return `[notes, codes]`: the number of training notes with each code, other than the note itself."""
    frequencies = np.tile(counts.astype(np.float32), (len(held_out), 1))
    for row, labels in zip(frequencies, held_out, strict=True):
        if labels is not None:
            row[labels.codes] -= 1
    return frequencies.clip(1)  # a count of 0 would leak the note's label


def find_mentions(
    matcher: TermMatcher,
    words: Words,
    *,
    is_heading: np.ndarray,
    code_frequencies: np.ndarray,
    note_count: int,
    held_out: Sequence[LeaveOneOutLabels | None],
) -> Mentions:
    """Match the terms in a batch of notes.

    Args:
        matcher: The model's terms.
        words: The notes' words.
        is_heading: Which of them belong to a section heading, and so are never evidence.
        code_frequencies: The result of `compute_code_frequencies`.
        note_count: The number of notes that the terms were counted on.
        held_out: For each note, its labels if it is one of those.

    Returns:
        The mentions, sorted by note.
    """
    matches = matcher.find_matches(words)
    note_indices, codes = words.note_indices[matches.anchor], matcher.codes[matches.term]
    counts = matcher.counts[matches.term]
    if any(held_out):
        counts = (counts - _count_held_out(matcher, matches, note_indices, held_out)).clip(0)
    is_named = counts[:, [IS_DESCRIBED, CITATION_COUNT]].any(1)
    code_frequency = code_frequencies[note_indices, codes]
    frequency, cooccurrence = counts[:, DOCUMENT_FREQUENCY.start], counts[:, COOCCURRENCE_COUNT.start]
    is_predictive = is_predictive_term(frequency, cooccurrence, code_frequency / max(note_count, 1), matcher.constants)
    is_in_heading = is_heading[matches.first] & is_heading[matches.last]
    rows = np.flatnonzero((is_named | matches.is_exact & is_predictive) & ~is_in_heading)
    rows = rows[np.argsort(note_indices[rows], kind="stable")]

    matches, codes, is_named = matches[rows], codes[rows], is_named[rows]
    features = {
        "is_named": is_named,
        "log_mention_count": _count_mentions(matches, note_indices[rows] * code_frequencies.shape[1] + codes),
        **_compute_match_features(matcher, matches),
        **_compute_count_features(counts[rows], code_frequency[rows]),
    }
    first, last = _strip_headings(matches.first, matches.last, is_heading)
    anchors = matches.anchor.clip(first, last)
    # A named term may contain a cue itself, as "family history of diabetes" does.
    assertion_positions = np.where(is_named, first, anchors)
    table = np.stack([features[name] for name in matcher.constants.mention_features], 1, dtype=np.float32)
    return Mentions(codes, anchors, first, last, assertion_positions, table)


def _strip_headings(first: np.ndarray, last: np.ndarray, is_heading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    body = np.flatnonzero(~is_heading)
    return body[body.searchsorted(first)], body[body.searchsorted(last, "right") - 1]


def _count_held_out(
    matcher: TermMatcher, matches: Matches, note_indices: np.ndarray, held_out: Sequence[LeaveOneOutLabels | None]
) -> np.ndarray:
    counts = np.zeros_like(matcher.counts[matches.term])
    flags = matcher.compute_match_flags(matches, note_indices)
    for note_index, labels in enumerate(held_out):
        if labels is not None:
            rows = note_indices == note_index
            terms = matches.term[rows]
            counts[rows, CITATION_COUNT] = np.isin(terms, labels.cited_terms)
            counts[rows, DOCUMENT_FREQUENCY] = flags[rows]
            counts[rows, COOCCURRENCE_COUNT] = flags[rows] & np.isin(matcher.codes[terms], labels.codes)[:, None]
    return counts


def _count_mentions(matches: Matches, pairs: np.ndarray) -> np.ndarray:
    """Return the log count of the complete matches with each match's (note, code) pair, one for each anchor."""
    stride = matches.anchor.max(initial=0) + 1
    complete_pairs = np.unique((pairs * stride + matches.anchor)[matches.is_complete]) // stride
    counts = complete_pairs.searchsorted(pairs, "right") - complete_pairs.searchsorted(pairs)
    return np.log1p(counts.clip(max=_MAX_MENTION_COUNT))


def _compute_match_features(matcher: TermMatcher, matches: Matches) -> dict[str, np.ndarray]:
    """Return the features that say how well each term matched."""
    weight, excess = matcher.term_weights[matches.term] / matcher.max_idf, matcher.compute_excess(matches)
    return {
        "coverage": 2 * matches.coverage - 1,
        "is_complete": matches.is_complete,
        "min_similarity": matches.min_similarity,
        "is_exact": matches.is_exact,
        "log_gap_count": np.log1p(matches.gap_count),
        "log_term_length": np.log(matcher.lengths[matches.term]),
        "matched_weight": weight * matches.coverage,
        "missing_weight": weight * (1 - matches.coverage),
        "longer_term_excess": excess.clip(-1, 1),
        "is_inside_longer_term": excess > _MIN_INNER_EXCESS,
    }


def _compute_count_features(counts: np.ndarray, code_frequency: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features that say how reliable each term was in the training notes."""
    counts = counts.astype(np.float32)
    frequencies, citation_count = counts[:, DOCUMENT_FREQUENCY].T, counts[:, CITATION_COUNT]
    cooccurrences = np.minimum(counts[:, COOCCURRENCE_COUNT].T, frequencies)
    features = {
        "is_described": counts[:, IS_DESCRIBED],
        "is_cited": citation_count > 0,
        "log_citation_count": np.log1p(citation_count),
        "citation_rate": (citation_count / (frequencies[0] + 1)).clip(0, 1),
        "log_cooccurrence_count": np.log1p(cooccurrences[0]) / 2,
        "recall": cooccurrences[0] / (code_frequency + 1),
        "log_code_frequency": np.log(code_frequency) / 2,
    }
    for prefix, frequency, cooccurrence in zip(_FLAG_PREFIXES, frequencies, cooccurrences, strict=True):
        odds = (cooccurrence + _ODDS_SMOOTHING) / (frequency - cooccurrence + _ODDS_SMOOTHING)
        features[f"log_{prefix}frequency"] = np.log1p(frequency) / 2
        features[f"{prefix}log_odds"] = np.log(odds) / 2
        features[f"{prefix}precision"] = (cooccurrence + PRECISION_SMOOTHING) / (frequency + 1)
    return features
