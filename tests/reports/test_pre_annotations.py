import json

import pytest

from medlabel.dataset_scripts.loading import load_dataset
from medlabel.reports.pre_annotations import format_brat, format_doccano, format_label_studio


def build_text(text_id, text, mentions):
    entities = [
        {
            "entity_group": label,
            "start": text.index(mention),
            "end": text.index(mention) + len(mention),
            "score": 0.9,
            "assertion": assertion,
        }
        for mention, label, assertion in mentions
    ]
    return {"id": text_id, "text": text, "group": f"patient-{text_id}", "entities": entities}


TEXTS = [
    build_text("a", "Well.", []),
    build_text(
        "b",
        'No "heart\r\nfailure"; 😞 takes\taspirin',
        [("heart\r\nfailure", "Problem", "absent"), ("aspirin", "Drug", "present")],
    ),
    build_text("c", "𠮷某患2型糖尿病多年", [("2型", "类型", "present"), ("2型糖尿病", "疾病", "historical")]),
]


def select_entity_fields(entities, keys):
    return [[entity.get("entity_group") or entity["label"], *(entity[key] for key in keys)] for entity in entities]


def assert_round_trip(path, text_keys, entity_keys):
    for record, expected in zip(load_dataset(path)["train"], TEXTS, strict=True):
        assert [record[key] for key in text_keys] == [expected[key] for key in text_keys]
        assert select_entity_fields(record["entities"], entity_keys) == select_entity_fields(
            expected["entities"], entity_keys
        )


def test_label_studio_round_trip(tmp_path):
    path = tmp_path / "tasks.json"
    path.write_bytes("".join(format_label_studio(TEXTS)).encode())
    assert_round_trip(path, ("id", "text", "group"), ("start", "end", "assertion"))

    tasks = json.loads(path.read_bytes())
    path.write_text(json.dumps([{"id": 1, **task, "annotations": task["predictions"]} for task in tasks]))
    assert_round_trip(path, ("id", "text", "group"), ("start", "end", "assertion"))
    assert json.loads("".join(format_label_studio([]))) == []


def test_doccano_round_trip(tmp_path):
    lines = list(format_doccano(TEXTS))
    assert json.loads(lines[2])["label"] == [[4, 6, "类型"], [4, 9, "疾病"]]
    (tmp_path / "texts.jsonl").write_bytes("".join(lines).encode())
    assert_round_trip(tmp_path / "texts.jsonl", ("id", "text", "group"), ("start", "end"))


def test_brat_round_trip(tmp_path):
    files = dict(format_brat(TEXTS))
    assert files["b.ann"].startswith("T1\tProblem 4 9;11 18\theart failure\nA1\tAssertion T1 absent\n")
    assert files["annotation.conf"].startswith("[entities]\nDrug\nProblem\n疾病\n类型\n\n[relations]")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    assert_round_trip(tmp_path, ("id", "text"), ("start", "end", "assertion"))


@pytest.mark.parametrize("text_ids", [["../a", "/b", "c\\d", ".e", "", "NUL", "病" * 300], ["a", "A", "a-2", "a"]])
def test_brat_file_names_are_safe_and_unique(tmp_path, text_ids):
    files = list(format_brat(build_text(text_id, "Well.", []) for text_id in text_ids))
    assert len({name.casefold() for name, _ in files}) == 2 * len(text_ids) + 1
    for name, content in files:
        assert (tmp_path / name).parent == tmp_path
        (tmp_path / name).write_text(content)
    assert len(load_dataset(tmp_path)["train"]) == len(text_ids)
