"""Splits documents into training examples: the segments that the processor would tag independently."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ...dataset_scripts.records import Entity, TaggedText
from ...modeling.fcn_crf.processing_fcn_crf import FcnCrfProcessor
from .gold_spans import pack_learned_spans


class Segment(TaggedText):
    """Its entities cover whole tokens, and are sorted by start, then longest first."""

    token_count: int


def iterate_segments(records: Iterable[TaggedText], processor: FcnCrfProcessor) -> Iterator[Segment]:
    """Yield the segments of `records`. Two segments that share an entity are joined."""
    entity_types = processor.config.entity_types
    for record in records:
        tokens = processor.tokenize([record["text"]])
        spans = tokens.align_spans(pack_learned_spans([record], processor.config))
        spans = spans[np.lexsort((-spans[:, 1], spans[:, 0]))]
        token_starts, token_ends = np.sort(spans[:, :2].T)
        offsets = tokens.segment_offsets
        splits_entity = token_starts.searchsorted(offsets) > token_ends.searchsorted(offsets, "right")
        for first, last in pairwise(offsets[~splits_entity].tolist()):
            low, high = int(tokens.starts[first]), int(tokens.ends[last - 1])
            entities: list[Entity] = [
                {
                    "start": int(tokens.starts[start]) - low,
                    "end": int(tokens.ends[end - 1]) - low,
                    "label": entity_types[type_index],
                }
                for start, end, type_index in spans[slice(*token_starts.searchsorted([first, last]))].tolist()
            ]
            yield {
                "id": record.get("id", ""),
                "text": record["text"][low:high],
                "entities": entities,
                "labelled_types": record.get("labelled_types"),
                "token_count": last - first,
            }
