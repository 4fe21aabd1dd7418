"""Projects a note's assertion scopes and sections onto its words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...configuration.configuration_dlac import IGNORABLE_MENTIONS, DlacConfig
from ..context.context_rules import CATEGORIES
from ..context.detector import NoteContext
from ..runtime.encoder_batching import concatenate_ranges
from .constants_dlac import DlacConstants
from .words import Words

CATEGORY_COLUMNS = {category: column for column, category in enumerate(CATEGORIES)}
# The category that each value of `config.ignored_mentions` names.
IGNORABLE_CATEGORIES = dict(zip(IGNORABLE_MENTIONS, ("denied", "ruled_out", "family"), strict=True))


class WordContext(NamedTuple):
    strengths: np.ndarray  # [words, CATEGORIES]: 1 next to a cue, decaying to a floor in its scope, 0 outside
    section_ids: np.ndarray  # 1 + the index in `section_features`; 0 for any other section, or none
    is_heading: np.ndarray


def compute_word_context(words: Words, contexts: Sequence[NoteContext], constants: DlacConstants) -> WordContext:
    """Return the context of each word. `contexts` has one entry for each note of `words`."""
    section_ids, is_heading = np.zeros(len(words), np.int64), np.zeros(len(words), bool)
    ids_by_section: dict[str | None, int] = {name: index for index, name in enumerate(constants.section_features, 1)}
    scopes = []
    for offset, context in zip(words.note_offsets.tolist(), contexts, strict=True):
        for heading in context.headings:
            offsets = [offset + heading.start, offset + heading.end, offset + heading.section_end]
            start, end, section_end = words.starts.searchsorted(offsets)
            is_heading[start:end] = True
            section_ids[end:section_end] = ids_by_section.get(heading.section, 0)
        for start, end, category, cue_start, cue_end in context.scopes:
            precedes_cue = start < cue_start
            if start == cue_end:  # "mother had": only a cue's first word is outside, since a term may start there
                start = cue_start + 1
            decay_length = constants.decay_lengths[category][precedes_cue]
            scopes.append((offset + start, offset + end, CATEGORY_COLUMNS[category], precedes_cue, decay_length))
    return WordContext(_compute_strengths(words, np.array(scopes, np.int64).reshape(-1, 5)), section_ids, is_heading)


def _compute_strengths(words: Words, scopes: np.ndarray) -> np.ndarray:
    starts, ends = words.starts.searchsorted(scopes[:, :2].T)
    positions, rows = concatenate_ranges(starts, ends - starts)
    columns, precedes_cue, decay_lengths = scopes[rows, 2:].T
    distances = np.where(precedes_cue, ends[rows] - 1 - positions, positions - starts[rows])
    strengths = np.zeros((len(words), len(CATEGORIES)), np.float32)
    np.maximum.at(strengths, (positions, columns), 1 - (distances.clip(max=decay_lengths - 1) / decay_lengths) ** 2)
    return strengths


def compute_assertion_features(strengths: np.ndarray, constants: DlacConstants) -> np.ndarray:
    """Return `[words, assertion_features]` from `WordContext.strengths`."""
    groups = ([CATEGORY_COLUMNS[category] for category in group] for group in constants.assertion_features)
    return np.stack([strengths[:, columns].max(1) for columns in groups], 1)


def find_ignored_words(strengths: np.ndarray, config: DlacConfig) -> np.ndarray:
    """Return `[words, 2]`: whether each word is ignored for ordinary codes, and for family-history codes."""
    names = IGNORABLE_MENTIONS if config.ignored_mentions is None else config.ignored_mentions
    categories = {IGNORABLE_CATEGORIES[name] for name in names}
    if config.ignore_hypothetical is not False:
        categories.add("hypothetical")
    groups = ([CATEGORY_COLUMNS[category] for category in group] for group in (categories, categories - {"family"}))
    return np.stack([strengths[:, columns].any(1) for columns in groups], 1)


def dilate_within_sentences(mask: np.ndarray, sentence_indices: np.ndarray, radius: int) -> np.ndarray:
    """Return the `[words, columns]` mask, extended by `radius` words on each side within a sentence."""
    dilated = mask.copy()
    for step in range(1, radius + 1):
        is_same_sentence = (sentence_indices[step:] == sentence_indices[:-step])[:, None]
        dilated[step:] |= mask[:-step] & is_same_sentence
        dilated[:-step] |= mask[step:] & is_same_sentence
    return dilated
