import csv
import errno
import io
import json
import os
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import medlabel
from medlabel.cli import labelling
from medlabel.labeller import DEFAULT_STARTERS
from tests.tiny import SAMPLES


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    for model_name, (first_text, second_text) in SAMPLES.items():
        content = f"id,text,owner\n007,{first_text},p1\n008,{second_text},p2\n"
        (tmp_path / f"{model_name}.csv").write_text(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("model_name", "flags", "parameters"),
    [
        ("coder", "", {}),
        ("coder", "--top_k 3 --evidence 1", {"top_k": 3, "evidence": 1}),
        ("coder", "--threshold 0 --device cpu", {"threshold": 0}),
        ("coder", "--setting outpatient", {"setting": "outpatient"}),
        ("tagger", "", {}),
        ("tagger", "--threshold 0.01 --allow_overlap", {"threshold": 0.01, "allow_overlap": True}),
        ("tagger", "--no_context --no_allow_overlap", {"context": False, "allow_overlap": False}),
    ],
)
def test_rows_equal_the_pipeline_results(run_command, model_name, flags, parameters):
    command, task = ("code", "codes") if model_name == "coder" else ("tag", "entities")
    expected = medlabel.load(model_name, compute="fp32")(SAMPLES[model_name], **parameters)
    exit_code, rows, stderr = run_command(f"{command} {model_name}.csv --model {model_name} {flags} --compute fp32")
    assert exit_code == 0 and any(expected)
    assert rows == [{"id": "007", task: expected[0]}, {"id": "008", task: expected[1]}]
    assert not any(private_text in stderr for private_text in ("007", "pneumonia", "糖尿病"))


def test_output_extension_selects_the_format(run_command):
    command = "code coder.csv --model coder --top_k 2 --group_column owner"
    _, rows, _ = run_command(command)
    for name in ("out.jsonl", "out.CSV", "out.html", "out.parquet", "out.ndjson"):
        assert run_command(f"{command} --output {name}")[:2] == (0, [])
        assert Path(name).stat().st_mode & 0o777 == 0o600
    assert not list(Path().glob("*.partial"))
    assert [row["group"] for row in rows] == ["p1", "p2"]
    assert [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()] == rows
    assert pq.read_table("out.parquet").to_pylist() == rows
    expected_codes = [code["label"] for row in rows for code in row["codes"]]
    csv_rows = csv.DictReader(io.StringIO(Path("out.CSV").read_text("utf-8-sig")))
    assert [row["code"] for row in csv_rows] == expected_codes
    conditions = map(json.loads, Path("out.ndjson").read_bytes().splitlines())
    assert [condition["code"]["coding"][0]["code"] for condition in conditions] == expected_codes
    page = Path("out.html").read_text("utf-8")
    assert all(f'"{value}"' in page for value in [*SAMPLES["coder"], *expected_codes, "p1", "p2"])


def test_parquet_keeps_every_field_of_an_entity(run_command):
    command = "tag tagger.csv --model tagger --group_column id"
    _, rows, _ = run_command(command)
    run_command(f"{command} --output out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == rows and rows[0]["entities"]


@pytest.mark.parametrize(
    ("output_format", "output"), [("label-studio", "tasks.json"), ("doccano", "out.jsonl"), ("brat", "documents")]
)
def test_pre_annotations_load_as_training_data(run_command, output_format, output):
    _, rows, _ = run_command("tag tagger.csv --model tagger")
    assert run_command(f"tag tagger.csv --model tagger --output_format {output_format} --output {output}")[0] == 0
    records = medlabel.load_dataset(output)["train"].to_list()
    assert [[(span["start"], span["end"], span["label"]) for span in record["entities"]] for record in records] == [
        [(entity["start"], entity["end"], entity["entity_group"]) for entity in row["entities"]] for row in rows
    ]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [Path(output), *Path(output).glob("*")])


def test_fhir_bundle_takes_the_given_system(run_command):
    run_command(
        "code coder.csv --model coder --top_k 1 --output_format fhir-bundle --fhir_system urn:x --output b.json"
    )
    entries = json.loads(Path("b.json").read_bytes())["entry"]
    assert [entry["resource"]["code"]["coding"][0]["system"] for entry in entries] == ["urn:x", "urn:x"]


def test_dash_reads_standard_input(run_command, monkeypatch):
    text = SAMPLES["tagger"][0]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    _, (row,), _ = run_command("tag - --model tagger")
    assert row["entities"] == medlabel.load("tagger")(text)


@pytest.mark.parametrize("bad_value", ['"SECRET', '"患者有糖尿病和高血压 SECRET"}'])
def test_bad_record_is_reported_by_row_and_skipped(run_command, bad_value):
    lines = ['{"id": "a", "text": "Flu."}', '{"id": "b", "text": ' + bad_value, '{"id": "c", "text": ""}']
    Path("notes.jsonl").write_text("\n".join(lines), encoding="utf-8")
    exit_code, rows, stderr = run_command("code notes.jsonl --model coder")
    assert (exit_code, [row["id"] for row in rows]) == (3, ["a", "c"])
    assert "notes.jsonl, line 2" in stderr and "SECRET" not in stderr


def test_results_are_streamed_before_the_input_ends(run_command, monkeypatch, capsys):
    def generate_notes(*paths, **options):
        yield from ({"id": str(index), "text": " " * 1000} for index in range(1000))
        assert len(capsys.readouterr().out.splitlines()) > 700

    monkeypatch.setattr(labelling, "read_texts", generate_notes)
    assert run_command("tag - --model tagger")[0] == 0


def test_tag_selects_a_starter_by_script_and_refuses_other_scripts(run_command, monkeypatch):
    class StubTagger:
        task = "token-classification"
        validate_text = str

        def __init__(self, name, options):
            self.name = name

        def __call__(self, texts):
            return [[self.name] for _ in texts]

    monkeypatch.setattr(labelling, "load_pipeline", StubTagger)
    Path("mixed.csv").write_text("id,text\n1,Asthma\n2,哮喘\n3,Диабет\n4,120/80\n", encoding="utf-8")
    exit_code, rows, stderr = run_command("tag mixed.csv")
    english_starter = DEFAULT_STARTERS["entities"]["Latin"]
    assert {row["id"]: row["entities"] for row in rows} == {"1": [english_starter], "2": ["medical-zh"], "4": []}
    assert stderr.count(f"picked the {english_starter}") == stderr.count("picked the medical-zh") == 1
    assert exit_code == 3 and "mixed.csv, row 4: " in stderr and "no starter reads it" in stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("code coder.csv --model coder --output coder.csv", "is an input"),
        ("code . --model coder --output coder.csv", "is an input"),
        ("code coder.csv --model tagger --output out.csv", "use `medlabel tag`"),
        ("tag coder.csv --model coder --output out.csv", "use `medlabel code`"),
        ("code tagger.csv --output out.csv", "no text that could be read"),
        ("tag tagger.csv missing.txt --model tagger --output out.csv", "missing.txt does not exist"),
        ("tag tagger.csv --model tagger --device gpu --output out.csv", "--device"),
        ("tag tagger.csv --model tagger --device cuda:99 --output out.csv", "--device"),
    ],
)
def test_failed_job_writes_nothing(run_command, command, cause, tmp_path):
    modification_times = {path: path.lstat().st_mtime_ns for path in tmp_path.iterdir()}
    exit_code, _, stderr = run_command(command)
    assert exit_code == 1 and cause in stderr
    assert {path: path.lstat().st_mtime_ns for path in tmp_path.iterdir()} == modification_times


def test_review_page_in_the_input_directory_is_replaced_but_an_html_note_is_not(run_command):
    Path("notes").mkdir()
    Path("notes/note.html").write_text("<p>患者有糖尿病。</p>", encoding="utf-8")
    for _ in range(2):
        exit_code, _, stderr = run_command("tag notes --model tagger --output notes/review.html")
        assert exit_code == 0 and "Texts: 1." in stderr
    assert "is an input" in run_command("tag notes --model tagger --output notes/note.html")[2]


def test_full_disk_is_named_and_the_job_can_resume(run_command, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_fsync)
    exit_code, _, stderr = run_command("tag tagger.csv --model tagger --output out.csv")
    assert exit_code == 1 and "disk is full, so out.csv could not be written" in stderr and "--resume" in stderr
