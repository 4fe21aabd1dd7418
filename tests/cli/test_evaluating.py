import io
import json
import sys

import pytest

import medlabel
from medlabel.cli import main
from tests.tiny import EXAMPLES, read_examples, write_records


@pytest.fixture
def run_evaluate(tmp_path):
    def run_and_read(model, test_file, *flags):
        output = tmp_path / "scores.json"
        assert main(["evaluate", f"--model={model}", f"--test_file={test_file}", f"--output={output}", *flags]) == 0
        return json.loads(output.read_text("utf-8"))

    return run_and_read


def test_tagger_scores_match_its_pipeline(run_evaluate, tagger_dir, capsys):
    records = read_examples("tagger")
    results = medlabel.load(tagger_dir)([record["text"] for record in records], threshold=0.1)
    correct_count = sum(
        {"start": entity["start"], "end": entity["end"], "label": entity["entity_group"]} in record["entities"]
        for record, entities in zip(records, results, strict=True)
        for entity in entities
    )
    metrics = run_evaluate(tagger_dir, EXAMPLES["tagger"], "--threshold=0.1")
    assert metrics["precision"] == correct_count / sum(map(len, results)) > 0
    assert f"{metrics['f1']:.3f}" in capsys.readouterr().out


def test_gold_codes_are_normalized_and_unknown_codes_are_misses(run_evaluate, coder_dir, tmp_path, capsys):
    known_code = next(code for code in medlabel.load(coder_dir).labels if "." in code)
    (tmp_path / "notes.csv").write_text("id,text\n007,Fever and cough.\n")
    (tmp_path / "codes.csv").write_text(f"id,code\n007,{known_code.replace('.', '').lower()}\n007,0DTJ4ZZ\n")
    arguments = (coder_dir, tmp_path / "notes.csv", f"--codes_file={tmp_path / 'codes.csv'}", "--threshold=0")

    metrics = run_evaluate(*arguments)
    assert (metrics["micro_recall"], metrics["by_code"][known_code]["recall"]) == (0.5, 1)
    assert "count as misses" in capsys.readouterr().err
    assert run_evaluate(*arguments, "--known_codes_only")["micro_recall"] == 1


def test_the_model_is_not_overwritten(coder_dir, capsys):
    flags = [f"--model={coder_dir}", f"--test_file={EXAMPLES['coder']}", f"--output={coder_dir / 'config.json'}"]
    assert main(["evaluate", *flags]) == 1 and "is an input" in capsys.readouterr().err


def test_labels_outside_the_console_encoding_do_not_fail_the_command(run_evaluate, tagger_dir, tmp_path, monkeypatch):
    record = {"text": "患者有糖尿病。", "entities": [{"start": 3, "end": 6, "label": "疾病"}]}
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert "疾病" in run_evaluate(tagger_dir, write_records(tmp_path / "test.jsonl", [record]))["by_type"]
    assert "疾病".encode("cp1252", "backslashreplace") in sys.stdout.buffer.getvalue()


def test_gold_labels_of_an_unreadable_text_are_misses(run_evaluate, coder_dir, tmp_path, capsys):
    code = medlabel.load(coder_dir).labels[0]
    notes = [{"id": "1", "text": "Fever and cough.", "codes": [code]}, {"id": "2", "text": "发热咳嗽", "codes": [code]}]
    metrics = run_evaluate(coder_dir, write_records(tmp_path / "notes.jsonl", notes), "--threshold=0.000001")
    assert metrics["micro_recall"] <= 0.5
    assert "cannot read: 1" in capsys.readouterr().err


def test_chinese_edition_codes_match_labels_stored_in_upper_case(run_evaluate, coder_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(medlabel.CodingPipeline, "labels", ["I10.X00X002", *medlabel.load(coder_dir).labels[1:]])
    test_file = write_records(tmp_path / "notes.jsonl", [{"text": "Hypertension.", "codes": ["I10.x00x002"]}])
    assert run_evaluate(coder_dir, test_file, "--threshold=0")["by_code"]["I10.X00X002"]["recall"] == 1
