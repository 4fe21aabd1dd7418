"""BMES tags: O is 0, and each entity type has B, M, E and S in that order. A span is (start, end, type index)."""

import numpy as np

OUTSIDE = 0
IGNORE_INDEX = -100
TAGS_PER_TYPE = 4
BEGIN, MIDDLE, END, SINGLE = range(1, 5)  # plus TAGS_PER_TYPE * type index


def spans_to_tags(spans: np.ndarray, length: int) -> np.ndarray:
    """Return the tags [length] of `spans` [m, 3], which must not overlap."""
    starts, ends, type_offsets = spans[:, 0], spans[:, 1], TAGS_PER_TYPE * spans[:, 2]
    deltas = np.zeros(length + 1, np.int64)
    deltas[starts] += type_offsets + MIDDLE
    deltas[ends] -= type_offsets + MIDDLE
    tags = deltas[:-1].cumsum()
    tags[starts] = type_offsets + BEGIN
    tags[ends - 1] = type_offsets + np.where(ends - starts == 1, SINGLE, END)
    return tags


def tags_to_spans(tags: np.ndarray) -> np.ndarray:
    """Return the spans [m, 3] of the well-formed entities in `tags`."""
    types, prefixes = np.divmod(tags - 1, TAGS_PER_TYPE)
    prefixes = np.where(tags > OUTSIDE, prefixes + 1, OUTSIDE)
    has_next = (prefixes == BEGIN) | (prefixes == MIDDLE)
    has_previous = (prefixes == MIDDLE) | (prefixes == END)
    is_linked = has_next[:-1] & has_previous[1:] & (types[:-1] == types[1:])
    boundaries = np.flatnonzero(np.concatenate([[True], ~is_linked, [True]])[: len(tags) + 1])
    starts, ends = boundaries[:-1], boundaries[1:]
    is_well_formed = (tags[starts] > OUTSIDE) & ~has_previous[starts] & ~has_next[ends - 1]
    return np.stack([starts, ends, types[starts]], axis=1)[is_well_formed]


def get_allowed_transitions(type_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return masks of the valid first tags [k], transitions [k, k] and last tags [k]."""
    types = np.array([-1, *np.repeat(np.arange(type_count), TAGS_PER_TYPE)])
    prefixes = np.array([OUTSIDE, *[BEGIN, MIDDLE, END, SINGLE] * type_count])
    can_start = np.isin(prefixes, (OUTSIDE, BEGIN, SINGLE))
    can_end = np.isin(prefixes, (OUTSIDE, END, SINGLE))
    continues_entity = ~can_end[:, None] & ~can_start & (types[:, None] == types)
    return can_start, can_end[:, None] & can_start | continues_entity, can_end


def suppress_overlaps(spans: np.ndarray, priorities: np.ndarray) -> np.ndarray:
    """Return the mask of greedy non-maximum suppression over `spans`, which must be sorted by start."""
    keep_mask = np.ones(len(spans), bool)
    overlaps_previous = spans[1:, 0] < np.maximum.accumulate(spans[:-1, 1])
    if not overlaps_previous.any():
        return keep_mask
    overlapping = np.flatnonzero(np.append(overlaps_previous, False) | np.append(False, overlaps_previous))
    order = overlapping[np.argsort(-priorities[overlapping], kind="stable")]
    occupied = bytearray(int(spans[:, 1].max()))
    for index, (start, end) in zip(order.tolist(), spans[order, :2].tolist(), strict=True):
        if any(occupied[start:end]):
            keep_mask[index] = False
        else:
            occupied[start:end] = b"\1" * (end - start)
    return keep_mask


def assign_levels(spans: np.ndarray) -> np.ndarray:
    """Return the nesting level [m] of `spans`, which must be sorted by start.

    No two spans of a level overlap. Longer spans come first, so level 0 has the outermost ones.
    """
    levels, remaining = np.zeros(len(spans), np.int64), np.arange(len(spans))
    while len(remaining):
        remaining = remaining[~suppress_overlaps(spans[remaining], spans[remaining, 1] - spans[remaining, 0])]
        levels[remaining] += 1
    return levels
