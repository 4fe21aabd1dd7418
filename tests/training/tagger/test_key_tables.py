import numpy as np
import pytest

from medlabel.configuration.configuration_fcn_crf import FcnCrfConfig
from medlabel.modeling.fcn_crf.lexicon import KEY_TABLE_SIZES
from medlabel.training.tagger.key_tables import build_key_tables, iterate_documents
from medlabel.training.vocabulary import PrivacyRule
from tests.tiny_tagger import make_entity

CONFIG = FcnCrfConfig(entity_types=["Name"])
NAME = "Zyxwvutq淳于"


def build_tables(records, rule):
    return build_key_tables(list(iterate_documents(records, CONFIG)), CONFIG, rule)


def count_keys(phrase, groups, rule):
    """Return the sizes of the tables for one note of each group, which repeats `phrase` as an entity."""
    text, step = f"{phrase}\t" * 20, len(phrase) + 1
    entities = [make_entity(start, start + len(phrase), "Name") for start in range(0, len(text), step)]
    tables = build_tables([{"id": "", "group": group, "text": text, "entities": entities} for group in groups], rule)
    return [len(getattr(tables, name)) for name in KEY_TABLE_SIZES]


@pytest.mark.parametrize("groups", ["a", "aaaa", "aabb"])
def test_fewer_than_three_groups_save_only_single_characters(groups):
    assert count_keys(NAME, groups, PrivacyRule.MIN_GROUPS) == [2, 0, 0, 0]


def test_three_groups_or_a_published_corpus_save_all_keys():
    assert count_keys(NAME, "abc", PrivacyRule.MIN_GROUPS) == [3, 2, 4, 3]
    assert count_keys(NAME, "aa", PrivacyRule.UNRESTRICTED) == [3, 2, 4, 3]


def test_unknown_patients_save_no_private_key():
    assert count_keys(NAME, "abcde", PrivacyRule.PUBLIC_ONLY) == [2, 0, 0, 0]


@pytest.mark.parametrize("phrase", ["heart failure", "糖尿病"])
def test_unknown_patients_save_public_keys(phrase):
    assert count_keys(phrase, "abc", PrivacyRule.PUBLIC_ONLY) == count_keys(phrase, "abc", PrivacyRule.MIN_GROUPS)


@pytest.mark.parametrize(("groups", "bigram_count"), [("abc", 1), ("aaa", 0)])
def test_unlabelled_text_adds_to_the_vocabulary_by_its_groups(groups, bigram_count):
    records = [{"id": str(index), "group": group, "text": "血糖"} for index, group in enumerate(groups)]
    tables = build_tables(records, PrivacyRule.MIN_GROUPS)
    assert (len(tables.token_keys), len(tables.bigram_keys), len(tables.gazetteer_keys)) == (2, bigram_count, 0)
    assert (np.diff(tables.token_keys) != 0).all()


@pytest.mark.parametrize(("prefix_count", "expected_count"), [(1, 1), (10, 2)])
def test_rarely_labelled_prefix_of_an_entity_is_no_entity(prefix_count, expected_count):
    ends = [2] * prefix_count + [3] * 40
    records = [{"id": "", "text": "糖尿病", "entities": [make_entity(0, end, "Name")]} for end in ends]
    assert build_tables(records, PrivacyRule.UNRESTRICTED).gazetteer_is_entity.sum() == expected_count
