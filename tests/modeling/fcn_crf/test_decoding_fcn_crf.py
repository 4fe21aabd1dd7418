import copy

import numpy as np
import pytest
import torch

from medlabel.modeling.fcn_crf.decoding_fcn_crf import EntityDecoder
from medlabel.modeling.fcn_crf.entity_prior import GazetteerMatches
from medlabel.modeling.fcn_crf.tags import spans_to_tags, suppress_overlaps
from medlabel.pipelines.pipeline_tagging import TaggingPipeline
from tests.tiny_tagger import build_untrained_model, get_trained_model

TEXT = "糖尿病史患高血，压肾病二甲胰岛素糖尿病肾空腹，患者有咳嗽病史，近期复查阿司胰岛。"


@pytest.mark.parametrize("weights", [[0.5, 3.0, -1.4], [1.0, 0.0, 0.0], [1.5, 0.5, 2.0]])
@pytest.mark.parametrize("threshold", [0.05, 0.4, 0.9])
def test_pruning_keeps_every_span_that_reaches_the_threshold(weights, threshold):
    model = copy.deepcopy(get_trained_model())
    model.config.score_weights = crf_weight, prior_weight, intercept = weights
    [decoder] = model.iterate_decoders(model.processor.tokenize([TEXT]))
    spans = decoder.find_candidates()
    probabilities = decoder.compute_level_probabilities(spans)[0].clip(max=0.9999)
    priors = model.entity_prior.look_up(GazetteerMatches(decoder.tokens, model.processor), spans)
    odds = (1 / probabilities - 1) ** -crf_weight * np.exp(prior_weight * priors + intercept)
    scores = odds / (1 + odds)
    keep_mask = suppress_overlaps(spans, scores) & (scores >= threshold)
    entities = TaggingPipeline(model, device="cpu")(TEXT, threshold=threshold)
    assert [[entity["start"], entity["end"]] for entity in entities] == spans[keep_mask, :2].tolist() != []
    assert [entity["score"] for entity in entities] == pytest.approx(scores[keep_mask])


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_levels_are_merged_outermost_first_without_duplicates(threshold):
    model = build_untrained_model(nested=True)
    level_spans = [[[0, 4, 0], [5, 7, 1]], [[0, 2, 3], [3, 4, 0], [5, 7, 1]]]
    emissions = [20 * torch.eye(17)[spans_to_tags(np.array(spans), 7)] for spans in level_spans]
    decoder = EntityDecoder(model.processor, model.crfs, model.processor.tokenize(["一二三四五六七"]), emissions)
    spans, scores = decoder.decode(threshold, None)
    assert spans.tolist() == [[0, 4, 0], [0, 2, 3], [3, 4, 0], [5, 7, 1]]
    assert scores == pytest.approx([1] * 4, abs=1e-3)
