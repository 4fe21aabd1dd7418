"""Converts the entities of records to arrays of (start, end, type index)."""

from collections.abc import Sequence

import numpy as np

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ...dataset_scripts.records import TaggedText
from ...modeling.fcn_crf.tags import assign_levels

MIN_OVERLAP_FRACTION = 0.05  # of the training entities: above it, a model returns nested entities by default
MIN_LEVEL_FRACTION = 0.01  # of the training entities: a nesting level with fewer is not learned


def pack_spans(records: Sequence[TaggedText], entity_types: Sequence[str]) -> np.ndarray:
    """Return the distinct spans [m, 3] in the concatenated texts, sorted by start, then longest first.

    Entities of other types than `entity_types` are left out.
    """
    type_indices = {label: index for index, label in enumerate(entity_types)}
    spans, offset = set(), 0
    for record in records:
        for entity in record.get("entities", ()):
            if entity["label"] in type_indices:
                spans.add((offset + entity["start"], -offset - entity["end"], type_indices[entity["label"]]))
        offset += len(record["text"])
    return np.array(sorted(spans), np.int64).reshape(-1, 3) * [1, -1, 1]


def pack_learned_spans(records: Sequence[TaggedText], config: FcnCrfConfig) -> np.ndarray:
    """Like `pack_spans`, without the entities that are nested deeper than the model's levels."""
    spans = pack_spans(records, config.entity_types)
    return spans[assign_levels(spans) < config.num_levels]


def build_type_mask(records: Sequence[TaggedText], entity_types: Sequence[str]) -> np.ndarray:
    """Return whether each record is labelled with each type: [records, types]."""
    mask = np.ones((len(records), len(entity_types)), bool)
    for index, record in enumerate(records):
        if (labelled_types := record.get("labelled_types")) is not None:
            mask[index] = [label in labelled_types for label in entity_types]
    return mask


def compute_overlap_fraction(spans: np.ndarray) -> float:
    """Return the fraction of `spans`, which are sorted by start, that overlap another."""
    overlaps_previous = spans[1:, 0] < np.maximum.accumulate(spans[:-1, 1])
    overlaps_next = spans[1:, 0] < spans[:-1, 1]
    return float(np.mean(np.append(False, overlaps_previous) | np.append(overlaps_next, False)))


def count_levels(spans: np.ndarray) -> int:
    """Return the number of nesting levels that each hold at least `MIN_LEVEL_FRACTION` of `spans`."""
    return max(int(np.count_nonzero(np.bincount(assign_levels(spans)) >= MIN_LEVEL_FRACTION * len(spans))), 1)
