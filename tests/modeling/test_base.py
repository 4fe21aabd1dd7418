"""Saved models: every file is verified on load, and errors name the file."""

import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

import medlabel
from medlabel.loading import load_model
from tests.tiny import SAMPLES


@pytest.fixture
def model_copy(model_dir, tmp_path):
    return shutil.copytree(model_dir, tmp_path / "model")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def drop_weight(directory):
    weights = load_file(directory / "model.safetensors")
    weights.pop(next(name for name in weights if name.endswith("bias")))
    save_file(weights, directory / "model.safetensors")
    edit_json(directory / "config.json", checksums={})


def pickle_weights(directory):
    weights = {name: weight.clone() for name, weight in load_file(directory / "model.safetensors").items()}
    torch.save(weights, directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()
    edit_json(directory / "config.json", checksums={})


def overwrite_weights_tail(directory):
    path = directory / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-2000] + b"\1" * 2000)


def swap_token_ids(directory):
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    edit_json(directory / "tokenizer.json", **tokenizer)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / "model.safetensors").unlink(), "model.safetensors is missing"),
        (lambda path: (path / "tokenizer.json").unlink(), "tokenizer.json is missing"),
        (lambda path: (path / "context_rules.json").unlink(), "context_rules.json is missing"),
        (lambda path: (path / "config.json").unlink(), "no config.json"),
        (lambda path: (path / "config.json").write_text("{"), "config.json is not valid JSON"),
        (lambda path: (path / "config.json").write_text("[]"), "config.json does not have the structure"),
        (lambda path: edit_json(path / "config.json", threshold="high"), "config.json is invalid.*threshold"),
        (lambda path: edit_json(path / "config.json", data_files=["../x"]), "config.json lists '../x'"),
        (lambda path: edit_json(path / "config.json", format_version=99), "format_version 99"),
        (lambda path: (path / "tokenizer.json").write_text("{}"), "tokenizer.json is not the file that was saved"),
        (lambda path: (path / "tokenizer_config.json").write_text("{"), "tokenizer_config.json does not load"),
        (lambda path: (path / "README.md").write_bytes(b"caf\xe9 "), "README.md is not UTF-8"),
        (lambda path: (path / "context_rules.json").write_text("{,"), "context_rules.json is not valid JSON"),
        (lambda path: (path / "context_rules.json").write_text("null"), "context_rules.json does not have"),
        (lambda path: os.truncate(path / "model.safetensors", 5000), "model.safetensors is not the file"),
        (overwrite_weights_tail, "model.safetensors is not the file"),
        (swap_token_ids, "tokenizer.json is not the file"),
        (drop_weight, "weights do not match config.json"),
        (pickle_weights, "model.safetensors is missing"),
    ],
)
def test_damaged_model_is_refused_with_the_file_name(model_copy, damage, message):
    damage(model_copy)
    with pytest.raises(ValueError, match=message):
        medlabel.load(model_copy)


def test_tokenizer_saved_after_use_still_passes_its_checksum(model_copy, kind):
    tokenizer = AutoTokenizer.from_pretrained(model_copy, trust_remote_code=False)
    tokenizer(SAMPLES[kind], padding=True, truncation=True, max_length=8)
    tokenizer.save_pretrained(model_copy)
    assert all(medlabel.load(model_copy)(SAMPLES[kind]))


def test_data_files_are_saved_checksummed_and_loaded(model_dir, tmp_path):
    model = load_model(model_dir)
    model.data_files["table.bin"] = b"\0\1\2"
    model.save_pretrained(tmp_path)
    assert load_model(tmp_path).data_files == model.data_files
    (tmp_path / "table.bin").write_bytes(b"\0\1\3")
    with pytest.raises(ValueError, match=r"table\.bin is not the file that was saved"):
        load_model(tmp_path)


def test_edited_context_rules_apply_to_that_model_and_survive_saving(model_dir, model_copy, tmp_path):
    path = model_copy / "context_rules.json"
    rules = json.loads(path.read_bytes())
    rules["languages"]["en"]["cues"].append({"category": "denied", "phrases": ["zilch"]})
    path.write_text(json.dumps(rules), encoding="utf-8-sig")
    load_model(model_copy).save_pretrained(tmp_path / "saved")
    assertions = [
        load_model(directory).context_detector.analyze("Zilch fever.").describe_spans([(6, 11)])[0]["assertion"]
        for directory in (model_dir, tmp_path / "saved")
    ]
    assert assertions == ["present", "absent"]


def test_load_executes_no_saved_code(model_copy, kind):
    for path in model_copy.glob("*.py"):
        path.write_text("raise SystemExit('this ran')")
    assert all(medlabel.load(model_copy)(SAMPLES[kind]))


def test_load_takes_a_subfolder(model_copy, kind):
    assert all(medlabel.load(model_copy.parent, subfolder=model_copy.name)(SAMPLES[kind]))


def test_misspelled_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outputs").mkdir()
    with pytest.raises(medlabel.InputError, match="not a model directory"):
        medlabel.load("outputs/my-codr")
