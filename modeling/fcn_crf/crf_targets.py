"""Converts the tags of characters to the CRF's targets for tokens.

Shapes: c characters, n tokens, l nesting levels, k tags.
"""

from typing import TypedDict

import numpy as np

from .tags import IGNORE_INDEX, OUTSIDE, TAGS_PER_TYPE, spans_to_tags, suppress_overlaps, tags_to_spans
from .tokens import Tokens


class CrfTargets(TypedDict):
    """The arguments of `FastCRF.compute_log_likelihood` for one nesting level."""

    tags: np.ndarray  # [n]
    sequence_offsets: np.ndarray
    allowed_tags: np.ndarray | None  # [n, k]; None if every token has exactly one


def make_targets(tokens: Tokens, labels: np.ndarray, is_labelled_type: np.ndarray) -> CrfTargets:
    """Return the targets of one level.

    Args:
        tokens: The tokens of the concatenated texts.
        labels: The tag of each character [c], or `IGNORE_INDEX` where any tag is right.
        is_labelled_type: For each token, whether its text is labelled with each entity type: [n or 1, types].
            Outside the gold entities, any tag of an unlabelled type is right too.
    """
    token_count = len(tokens.starts)
    spans = tokens.align_spans(tags_to_spans(labels))
    spans = spans[suppress_overlaps(spans, spans[:, 1] - spans[:, 0])]  # two entities may touch one word
    # An entity that crosses a segment boundary has no valid path.
    segment_ids = tokens.segment_offsets.searchsorted(spans[:, :2] - [0, 1], "right")
    is_split = segment_ids[:, 0] != segment_ids[:, 1]
    tags = spans_to_tags(spans[~is_split], token_count)
    is_ignored = (labels[tokens.starts] == IGNORE_INDEX) | (spans_to_tags(spans[is_split], token_count) != OUTSIDE)

    allowed_tags = None
    if is_ignored.any() or not is_labelled_type.all():
        is_free_type = (is_ignored[:, None] | ~is_labelled_type) & (tags == OUTSIDE)[:, None]
        allowed_tags = np.pad(is_free_type.repeat(TAGS_PER_TYPE, axis=1), ((0, 0), (1, 0)))
        allowed_tags[np.arange(token_count), tags] = True
    return {"tags": tags, "sequence_offsets": tokens.segment_offsets, "allowed_tags": allowed_tags}
