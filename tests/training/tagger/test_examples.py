import pytest

from medlabel.training.tagger.examples import iterate_segments
from tests.tiny_tagger import build_untrained_model, list_mentions, make_entity, make_records


@pytest.mark.parametrize("nested", [False, True])
def test_segments_lose_no_text_and_split_no_entity(nested):
    records = [record | {"labelled_types": ["Drug"]} for record in make_records(count=30, nested=True)]
    processor = build_untrained_model(nested=True, num_levels=1 + nested, max_piece_length=4).processor
    segments = list(iterate_segments(records, processor))
    assert len(segments) > 3 * len(records)
    assert "".join(segment["text"] for segment in segments) == "".join(record["text"] for record in records)
    assert list_mentions(segments) == list_mentions(make_records(count=30, nested=nested))
    assert all(segment["labelled_types"] == ["Drug"] for segment in segments)


def test_entities_are_aligned_to_tokens():
    entities = [make_entity(1, 4, "Disease"), make_entity(4, 5, "Drug"), make_entity(6, 8, "Test")]
    segments = iterate_segments([{"text": "有 肾病 查HbA", "entities": entities}], build_untrained_model().processor)
    assert list_mentions(segments) == [("肾病", "Disease"), ("HbA", "Test")]
