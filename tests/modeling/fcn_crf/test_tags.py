import itertools

import numpy as np
import pytest

from medlabel.modeling.fcn_crf.tags import (
    IGNORE_INDEX,
    assign_levels,
    get_allowed_transitions,
    spans_to_tags,
    suppress_overlaps,
    tags_to_spans,
)


def test_spans_to_tags():
    assert spans_to_tags(np.array([[0, 3, 0], [3, 4, 1], [5, 7, 1]]), 8).tolist() == [1, 2, 3, 8, 0, 5, 7, 0]


@pytest.mark.parametrize("seed", range(5))
def test_spans_round_trip_through_tags(seed):
    generator = np.random.default_rng(seed)
    for length in range(30):
        boundaries = np.flatnonzero(generator.random(length + 1) < 0.5)
        spans = [(*span, generator.integers(3)) for span in itertools.pairwise(boundaries) if generator.random() < 0.7]
        spans = np.array(spans, int).reshape(-1, 3)
        assert tags_to_spans(spans_to_tags(spans, length)).tolist() == spans.tolist()


@pytest.mark.parametrize("tags", [[1], [2, 3], [1, 2], [1, 7], [1, 0, 3], [1, IGNORE_INDEX, 3], [IGNORE_INDEX]])
def test_malformed_tags_give_no_span(tags):
    assert tags_to_spans(np.array(tags)).tolist() == []


def test_allowed_paths_are_the_well_formed_ones():
    can_start, can_follow, can_end = get_allowed_transitions(2)
    for path in map(np.array, itertools.product(range(9), repeat=3)):
        is_allowed = can_start[path[0]] and can_follow[path[:-1], path[1:]].all() and can_end[path[-1]]
        assert is_allowed == (spans_to_tags(tags_to_spans(path), 3) == path).all()


def test_suppression_equals_the_greedy_algorithm():
    generator = np.random.default_rng(0)
    for count in [0, 1, *generator.integers(2, 12, 100)]:
        starts, scores = np.sort(generator.integers(0, 25, count)), generator.random(count)
        spans = np.stack([starts, starts + generator.integers(1, 6, count), starts], axis=1)
        expected = np.zeros(count, bool)
        for index in np.argsort(-scores):
            overlaps = (spans[:, 0] < spans[index, 1]) & (spans[:, 1] > spans[index, 0])
            expected[index] = not (overlaps & expected).any()
        assert suppress_overlaps(spans, scores).tolist() == expected.tolist()


def test_levels_go_from_the_outermost_span_inward():
    spans = np.array([[0, 6], [0, 3], [1, 2], [4, 6], [7, 9], [7, 9], [8, 12]])
    assert assign_levels(spans).tolist() == [0, 1, 2, 1, 1, 2, 0]
