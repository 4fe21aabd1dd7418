import pytest

import medlabel
from benchmarks.starters.__main__ import parse_markup
from medlabel.starters.build import RECIPES
from medlabel.starters.packing import get_starter_directory

CASES = {
    "clinical-en": [
        "She has [asthma/Problem], [hypertension/Problem] and [epilepsy/Problem].",
        "She has [type 2 diabetes/Problem] and takes [metformin/Drug].",
        "PAST MEDICAL HISTORY\n[Gout/Problem]\nSOCIAL HISTORY\nLives alone.",
        "[Creatinine/Test] was 1.4 after the [appendectomy/Procedure].",
    ],
    "medical-zh": [
        "患者有[2型糖尿病/disease]，口服[二甲双胍/drug]。",
        "出院诊断：[高血压/disease] [冠心病/disease] [脑梗死/disease] [肺炎/disease]",
        "既往有[冠状动脉粥样硬化性心脏病/disease]，曾行[腹腔镜下胆囊切除术/treatment]，复查[肌酐/test]正常。",
    ],
    "disease-en": ["She has [cystic fibrosis/Disease]."],
}


@pytest.mark.parametrize("name", CASES)
def test_starter_finds_everyday_entities(name):
    texts, expected = zip(*map(parse_markup, CASES[name]), strict=True)
    results = medlabel.load(name)(list(texts))
    spans = [{(entity["start"], entity["end"], entity["entity_group"]) for entity in entities} for entities in results]
    assert spans == list(expected)


def test_tagger_starters_total_under_16_megabytes():
    assert set(CASES) <= set(RECIPES)
    assert sum(file.stat().st_size for name in CASES for file in get_starter_directory(name).iterdir()) < 16e6
