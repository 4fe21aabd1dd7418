import pytest

from medlabel.configuration.configuration_fcn_crf import FcnCrfConfig
from medlabel.training.tagger.augmentation import AugmentationRates, Augmenter
from tests.tiny_tagger import list_mentions, make_entity, make_records


def augment(segments, *, chinese=True, chinese_spaces=False, **rates):
    config = FcnCrfConfig(chinese=chinese, chinese_spaces=chinese_spaces)
    return Augmenter(config, segments, AugmentationRates(**rates)).augment_batch(segments)


def make_segment(prefix, mention, suffix=""):
    return {"text": prefix + mention + suffix, "entities": [make_entity(len(prefix), len(prefix + mention), "Disease")]}


def test_swaps_keep_the_type_and_are_deterministic():
    segments = make_records(count=30)
    original, swapped = list_mentions(segments), list_mentions(augment(segments, swap=0.5))
    assert swapped != original
    assert [label for _, label in swapped] == [label for _, label in original]
    assert set(swapped) <= set(original)
    assert augment(segments, swap=0.5) == augment(segments, swap=0.5)


def test_inner_entities_move_with_their_outer_entity():
    wrapped = {"text": "有2\n型糖尿病", "entities": [make_entity(1, 7, "Disease"), make_entity(1, 4, "Class")]}
    segments = [*make_records(count=300, nested=True), wrapped]
    variants = augment(segments, chinese_spaces=True, swap=0.5, standalone=0.5)
    mentions = [("".join(text.split()), label) for text, label in list_mentions(variants)]
    assert set(mentions) == set(list_mentions(segments[:-1]))
    assert mentions.count(("2型糖尿病", "Disease")) == mentions.count(("2型", "Class"))


@pytest.mark.parametrize("parts", [("患者有", "高血压", "的病史"), ("She has ", "heart failure", " once more")])
def test_standalone_mentions_come_with_as_many_negatives(parts):
    added = augment([make_segment(*parts) | {"labelled_types": ["Disease"]}] * 20, standalone=1)[20:]
    assert len(added) == 40
    expected = {(parts[1], 1), (parts[0].strip(), 0), (parts[2].strip(), 0)}
    assert {(record["text"], len(record["entities"])) for record in added} == expected
    assert all(record["labelled_types"] == ["Disease"] for record in added)


@pytest.mark.parametrize(("chinese", "expected_count"), [(True, 4), (False, 2)])
def test_abbreviation_is_not_added_standalone_where_case_is_a_feature(chinese, expected_count):
    assert len(augment([make_segment("", "COPD")] * 2, chinese=chinese, standalone=1)) == expected_count


def test_standalone_texts_take_the_cases_of_headings_and_lists():
    variants = augment([make_segment("has ", "gout")] * 60, chinese=False, standalone=1)
    assert {record["text"] for record in variants} == {"has gout", "gout", "Gout", "GOUT", "has", "Has", "HAS"}


def test_spaces_are_added_between_and_inside_chinese_mentions():
    variants = augment([make_segment("有", "肺炎", "，好转")] * 400, chinese_spaces=True, standalone=0.1)
    texts = {record["text"] for record in variants}
    assert texts > {"有肺炎，好转", "有肺炎 肺炎，好转", "有肺 炎，好转", "有肺炎 好转", "肺炎 肺炎"}
    assert {text for text, _ in list_mentions(variants)} == {"肺炎", "肺 炎"}
