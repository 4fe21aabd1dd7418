"""Splits texts into tokens, each a character or a run of letters, and into segments that are tagged independently.

White space is never a token. It only sets a token's shape and the type of the boundary before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from .characters import (
    ACCENT,
    COMMA,
    DIGIT,
    DIVIDER,
    FIRST_HAN,
    LAST_HAN,
    LOWER,
    NEWLINE,
    OTHER,
    PERIOD,
    RETURN,
    SPACE,
    STOP,
    UPPER,
)
from .line_breaks import detect_wrapped_lines

# Boundary types, weakest first. No entity crosses an ITEM or a PARAGRAPH boundary.
NO_BOUNDARY, WORD, CLAUSE, SENTENCE, ITEM, PARAGRAPH = range(6)
# A token's shape is 2 * case + (1 if it follows a space). Shapes index an embedding table of saved models.
UNCASED, LOWER_CASE, TITLE_CASE, UPPER_CASE, MIXED_CASE = range(5)
NUM_SHAPES = 10


@dataclass(frozen=True)
class Tokens:
    """The n tokens of concatenated texts, in p segments."""

    characters: np.ndarray  # the normalized code points of all tokens
    character_offsets: np.ndarray  # [n + 1] where each token starts in `characters`
    starts: np.ndarray  # [n] offsets in the concatenated texts
    ends: np.ndarray  # [n]
    shapes: np.ndarray  # [n]
    boundary_types: np.ndarray  # [n] of the boundary before each token
    segment_offsets: np.ndarray  # [p + 1] the first token of each segment, then n

    def select_segments(self, start: int, end: int) -> "Tokens":
        """Return segments `start` to `end`, exclusive."""
        low, high = self.segment_offsets[start], self.segment_offsets[end]
        return replace(
            self,
            character_offsets=self.character_offsets[low : high + 1],
            segment_offsets=self.segment_offsets[start : end + 1] - low,
            **{name: getattr(self, name)[low:high] for name in ("starts", "ends", "shapes", "boundary_types")},
        )

    def iterate_batches(self, max_token_count: int) -> Iterator["Tokens"]:
        """Yield runs of whole segments, each of at most `max_token_count` tokens unless one segment is longer."""
        offsets, start = self.segment_offsets, 0
        while start < len(offsets) - 1:
            end = max(int(offsets.searchsorted(offsets[start] + max_token_count, "right")) - 1, start + 1)
            yield self.select_segments(start, end)
            start = end

    def split_segments(self, max_length: int) -> "Tokens":
        """Start a segment at every item and paragraph, then split the segments of over `max_length` tokens.

        Each split is at the last of the strongest boundaries that leave over a quarter of `max_length`.
        """
        offsets = np.append(np.flatnonzero(self.boundary_types >= ITEM), len(self.starts))
        splits = []
        for segment in np.flatnonzero(np.diff(offsets) > max_length):
            start, end = offsets[segment : segment + 2]
            while end - start > max_length:
                start += max_length - self.boundary_types[start + max_length : start + max_length // 4 : -1].argmax()
                splits.append(start)
        return replace(self, segment_offsets=np.sort(np.append(offsets, splits)) if splits else offsets)

    def align_spans(self, spans: np.ndarray) -> np.ndarray:
        """Convert character spans [m, 3] to spans of the tokens that they touch. Blank spans are dropped."""
        starts, ends = self.ends.searchsorted(spans[:, 0], "right"), self.starts.searchsorted(spans[:, 1])
        return np.stack([starts, ends, spans[:, 2]], axis=1)[starts < ends]


def _shift_right(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], values[:-1]])


def _count_line_breaks(classes: np.ndarray, visible: np.ndarray, text_offsets: np.ndarray) -> np.ndarray:
    """Count the line breaks before each visible character, up to 2, which starts a paragraph."""
    positions = np.flatnonzero((classes >= RETURN) & (classes <= DIVIDER))
    weights = np.where(classes[positions] == DIVIDER, 2, 1)
    weights[1:][(classes[positions[1:]] == NEWLINE) & (classes[positions[1:] - 1] == RETURN)] = 0
    counts = np.bincount(visible.searchsorted(positions), weights, len(visible) + 1).clip(max=2).astype(np.int8)
    counts[visible.searchsorted(text_offsets)] = 2
    return counts[:-1]


def _find_item_starts(
    line_breaks: np.ndarray, is_punctuation: np.ndarray, visible: np.ndarray, config: FcnCrfConfig
) -> np.ndarray:
    line_starts = np.flatnonzero(line_breaks)
    widths = visible[np.append(line_starts[1:], len(visible)) - 1] - visible[line_starts] + 1
    is_punctuated = np.logical_or.reduceat(is_punctuation, line_starts)
    paragraph_ids, equal_widths_wrap = (
        (line_breaks[line_starts] > 1).cumsum(),
        config.chinese or config.equal_widths_wrap,
    )
    is_wrapped = detect_wrapped_lines(widths, is_punctuated, paragraph_ids, equal_widths_wrap=equal_widths_wrap)
    return line_starts[1:][~is_wrapped[:-1]]


def _find_character_ends(classes: np.ndarray, visible: np.ndarray, text_offsets: np.ndarray) -> np.ndarray:
    """Return the end offset of each visible character, its combining accents included."""
    is_accent = classes == ACCENT
    if not is_accent.any():
        return visible + 1
    boundaries = np.union1d(np.flatnonzero(~is_accent), text_offsets)
    return boundaries[boundaries.searchsorted(visible, "right")]


def _find_chinese_spaces(characters: np.ndarray, follows_space: np.ndarray) -> np.ndarray:
    """Return a mask of the Chinese characters that a space separates from the previous one.

    Spaces on both sides of one character are letter spacing (糖 尿 病), and do not count.
    """
    is_han = (characters >= FIRST_HAN) & (characters <= LAST_HAN)
    is_separated = follows_space & is_han & _shift_right(is_han)
    is_isolated = is_separated & np.append(is_separated[1:], False)
    return is_separated & ~is_isolated & ~_shift_right(is_isolated)


def _compute_cases(classes: np.ndarray, character_offsets: np.ndarray) -> np.ndarray:
    capital_counts = np.add.reduceat(classes == UPPER, character_offsets[:-1], dtype=np.int32)
    initial_classes = classes[character_offsets[:-1]]
    cases = np.where(capital_counts == np.diff(character_offsets), UPPER_CASE, MIXED_CASE)
    cases[(initial_classes == UPPER) & (capital_counts == 1)] = TITLE_CASE
    without_capitals = np.where(initial_classes == LOWER, LOWER_CASE, UNCASED)
    return np.where(capital_counts == 0, without_capitals, cases).astype(np.int8)


def find_tokens(characters: np.ndarray, classes: np.ndarray, text_offsets: np.ndarray, config: FcnCrfConfig) -> Tokens:
    """Tokenize concatenated texts. All tokens are in one segment, until `Tokens.split_segments`.

    Args:
        characters: The normalized code point of each character.
        classes: The class of each character.
        text_offsets: Where each text starts, then the total length.
        config: Gives the tokenization settings.
    """
    visible = np.flatnonzero(classes >= LOWER)
    if not len(visible):
        return Tokens(characters[:0], np.zeros(1, int), visible, visible, visible, visible, np.zeros(1, int))
    line_breaks = _count_line_breaks(classes, visible, text_offsets)
    ends = _find_character_ends(classes, visible, text_offsets)
    follows_space = np.zeros(len(visible) + 1, bool)
    follows_space[visible.searchsorted(np.flatnonzero(classes == SPACE))] = True
    characters, classes, follows_space = characters[visible], classes[visible], follows_space[:-1]

    previous_classes = _shift_right(classes)
    previous_classes[line_breaks > 1] = OTHER
    follows_letter = previous_classes <= UPPER
    continues_word = (classes <= UPPER) & follows_letter
    if config.chinese:  # wrapping and typesetting add and drop spaces, so only some of them count
        is_significant = continues_word | ((classes == DIGIT) & (previous_classes == DIGIT))
        if config.chinese_spaces:
            is_significant |= _find_chinese_spaces(characters, follows_space & (line_breaks == 0))
        follows_space &= is_significant
    else:
        follows_space |= line_breaks > 0

    boundary_types = follows_space.astype(np.int8)  # WORD or NO_BOUNDARY
    boundary_types[previous_classes == COMMA] = CLAUSE
    follows_full_stop = (previous_classes == PERIOD) & follows_space & (classes == UPPER)
    boundary_types[(previous_classes == STOP) | follows_full_stop] = SENTENCE
    if (line_breaks == 1).any():
        is_punctuation = (classes >= COMMA) | ((classes == PERIOD) & follows_letter & (not config.chinese))
        boundary_types[_find_item_starts(line_breaks, is_punctuation, visible, config)] = ITEM
    boundary_types[line_breaks > 1] = PARAGRAPH
    follows_space &= line_breaks < 2

    starts_token = ~continues_word | (boundary_types > NO_BOUNDARY) | (not config.whole_words)
    offsets = np.append(np.flatnonzero(starts_token), len(visible))
    initials = offsets[:-1]
    return Tokens(
        characters=characters,
        character_offsets=offsets,
        starts=visible[initials],
        ends=ends[offsets[1:] - 1],
        shapes=2 * _compute_cases(classes, offsets) + follows_space[initials],
        boundary_types=boundary_types[initials],
        segment_offsets=np.array([0, len(initials)]),
    )
