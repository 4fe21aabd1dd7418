import copy

import numpy as np
import pytest

from medlabel.modeling.fcn_crf.entity_prior import GazetteerMatches
from medlabel.pipelines.pipeline_tagging import TaggingPipeline
from medlabel.training.tagger.calibration import calibrate_model
from medlabel.training.vocabulary import PrivacyRule
from tests.tiny_tagger import get_trained_model, make_entity, make_records


def make_record(group, text, *spans, **fields):
    return {"id": group, "group": group, "text": text, "entities": [make_entity(*span) for span in spans], **fields}


def calibrate_copy(training, validation=None, rule=PrivacyRule.UNRESTRICTED):
    model = copy.deepcopy(get_trained_model())
    calibrate_model(model, training, validation or make_records(count=5), rule)
    return model


def get_prior(model, text, start, end, label):
    matches = GazetteerMatches(model.processor.tokenize([text]), model.processor)
    spans = np.array([[start, end, model.config.entity_types.index(label)]])
    return pytest.approx(model.entity_prior.look_up(matches, spans)[0], abs=0.003)


def test_prior_is_the_fraction_of_occurrences_with_that_type():
    records = [make_record("a", "肾病", (0, 2, "Disease"))] * 5
    records += [make_record("b", "腎病", (0, 2, "Test")), make_record("c", "肾病")]
    model = calibrate_copy(records + [make_record("d", "糖尿病肾病", (0, 5, "Disease"))] * 9)
    assert get_prior(model, "有肾病", 1, 3, "Disease") == 5 / 8
    assert get_prior(model, "有肾病", 1, 3, "Test") == 1 / 8
    assert get_prior(model, "有肾病", 1, 3, "Drug") == 0
    assert get_prior(model, "有肾病", 0, 3, "Disease") == 0
    assert get_prior(model, "糖尿病肾病", 3, 5, "Disease") == 0
    assert get_prior(model, "糖尿病肾病", 0, 5, "Disease") == 9 / 10
    assert get_prior(model, "糖尿病 肾病", 3, 5, "Disease") == 5 / 8
    assert get_prior(model, "糖尿病 肾病", 0, 5, "Disease") == 0


def test_prior_skips_records_that_do_not_label_the_type():
    records = [make_record("a", "肾病", (0, 2, "Disease"))] * 3 + [
        make_record("b", "肾病", labelled_types=["Drug"])
    ] * 9
    assert get_prior(calibrate_copy(records), "肾病", 0, 2, "Disease") == 3 / 4


@pytest.mark.parametrize(("groups", "expected_size"), [("aaab", 0), ("abc", 1)])
def test_prior_of_a_known_phrase_still_needs_three_groups(groups, expected_size, tmp_path):
    records = [make_record(group, "肾病", (0, 2, "Disease")) for group in groups]
    model = calibrate_copy(records, rule=PrivacyRule.MIN_GROUPS)
    model.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path)
    assert len(loaded.entity_prior.keys) == expected_size
    assert [entity["word"] for entity in TaggingPipeline(loaded)("患者有高血压病史，")] == ["高血压"]


@pytest.mark.parametrize(
    "validation",
    [
        [make_record("v", " ")],
        [make_record("v", "患者有咳嗽病史，", (3, 5, "Symptom"))],
        [make_record("v", "患者有高血压病史，", labelled_types=["Test"])] * 50,
        [make_record("v", "今日无不适。" * 3000 + "患者有高血压病史，", (18_003, 18_006, "Disease"))],  # two batches
    ],
)
def test_validation_data_without_errors_leaves_the_weights_near_the_identity(validation):
    assert calibrate_copy(make_records(), validation).config.score_weights == pytest.approx([1, 0, 0], abs=0.3)


def test_false_positives_in_validation_data_lower_the_scores():
    model = calibrate_copy(make_records(), [make_record("v", "患者有高血压病史，")] * 50)
    assert TaggingPipeline(model)("患者有高血压病史，", threshold=0)[0]["score"] < 0.3
