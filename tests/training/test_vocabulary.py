import pytest

import medlabel
from medlabel.training.vocabulary import PrivacyRule, build_vocabulary, read_public_texts, select_privacy_rule
from tests.tiny import EXAMPLES

DOCUMENTS = [
    ("a", ["zwick"] * 50 + ["fever", "糖", "febrile"]),
    ("a", ["zwick", "fever"]),
    ("b", ["fever", "zwick", "febrile"]),
    ("c", ["fever", "febrile"]),
]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (PrivacyRule.UNRESTRICTED, ["zwick", "fever", "febrile", "糖"]),
        (PrivacyRule.MIN_GROUPS, ["fever", "febrile", "糖"]),
        (PrivacyRule.PUBLIC_ONLY, ["fever", "糖"]),
    ],
)
def test_rule_decides_which_entries_are_saved(rule, expected):
    assert build_vocabulary(DOCUMENTS, rule=rule, get_public_vocabulary=lambda: {"fever", "zwick", "gout"}) == expected


def test_public_entries_are_always_saved():
    assert build_vocabulary(DOCUMENTS, rule=PrivacyRule.PUBLIC_ONLY, public=["gout"]) == ["糖", "gout"]


@pytest.mark.parametrize(("column", "expected"), [(None, PrivacyRule.PUBLIC_ONLY), ("id", PrivacyRule.MIN_GROUPS)])
def test_rule_depends_on_whether_patients_are_known(column, expected):
    assert select_privacy_rule(medlabel.load_dataset(EXAMPLES["tagger"], group_column=column)) is expected


def test_public_texts_cover_both_code_systems():
    assert {"Essential (primary) hypertension", "Unspecified essential hypertension"} <= set(read_public_texts())
