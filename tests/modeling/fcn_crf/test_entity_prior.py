import numpy as np

from medlabel.modeling.fcn_crf.entity_prior import GazetteerMatches
from tests.tiny_tagger import build_untrained_model


def match_gazetteer(text, **settings):
    processor = build_untrained_model(**settings).processor
    return GazetteerMatches(processor.tokenize([text]), processor)


def test_string_inside_a_longer_phrase_has_another_key():
    matches = match_gazetteer("病" * 8)
    matches.spans = np.array([[0, 2], [3, 7]])
    keys = matches.compute_context_keys(np.array([[start, start + 2] for start in range(7)]))
    assert (keys != keys[0]).tolist() == [False, False, False, True, True, True, False]


def test_phrase_stops_at_a_space_only_if_the_model_sees_it():
    assert match_gazetteer("糖尿病 肾病").spans.tolist() == [[0, 3], [3, 5]]
    assert match_gazetteer("糖尿病 肾病", chinese_spaces=False).spans.tolist() == [[0, 3], [0, 5], [3, 5]]
    assert match_gazetteer("type 2 diabetes", chinese=False).spans.tolist() == [[0, 3]]
