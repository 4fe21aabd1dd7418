import json

import pytest

from medlabel.dataset_scripts.corpora.tagged_corpora import TAGGED_CORPORA
from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from medlabel.model_cards.corpora import SOURCES


def test_every_tagged_corpus_has_a_credit():
    assert set(TAGGED_CORPORA) <= set(SOURCES)


def test_diakg_keeps_nested_entities_and_groups_by_document(write, tmp_path):
    entities = [{"start_idx": 0, "end_idx": end, "entity_type": label} for end, label in ((5, "Disease"), (2, "Class"))]
    sentences = [{"sentence": "2型糖尿病", "entities": entities}, {"sentence": "无", "entities": []}]
    write("train/7.json", json.dumps({"paragraphs": [{"sentences": sentences}]}))
    dataset = load_dataset("diakg", tmp_path)["train"]
    assert dataset[0]["entities"] == [
        {"start": 0, "end": 2, "label": "Class"},
        {"start": 0, "end": 5, "label": "Disease"},
    ]
    assert dataset["group"][:] == ["7", "7"]
    write("train/8.json", "[]")
    with pytest.raises(InputError, match=r"8\.json is not a DiaKG document"):
        load_dataset("diakg", tmp_path)


def test_maccrobat_maps_clinical_types_and_polarity(write, tmp_path):
    write("1.txt", "Man, no fever")
    write("1.ann", "T1\tSex 0 3\tMan\nT2\tSign_symptom 8 13\tfever\nE1\tSign_symptom:T2 \nA1\tPOLARITY E1 NEG\n")
    assert [entity["label"] for entity in load_dataset("maccrobat", tmp_path)["train"][0]["entities"]] == [
        "Sex",
        "Sign_symptom",
    ]
    assert load_dataset("maccrobat-clinical", tmp_path)["train"][0]["entities"] == [
        {"start": 8, "end": 13, "label": "Problem", "assertion": "absent"}
    ]


def test_bc5cdr_has_three_splits(write, tmp_path):
    for name in ("Training", "Development", "Test"):
        write(f"CDR_{name}Set.PubTator.txt", f"1|t|{name}\n1|a|.\n1\t0\t{len(name)}\t{name}\tChemical\t-1\n")
    corpus = load_dataset("bc5cdr", tmp_path)
    assert {split: dataset[0]["entities"][0]["end"] for split, dataset in corpus.items()} == {
        "train": 8,
        "validation": 11,
        "test": 4,
    }
