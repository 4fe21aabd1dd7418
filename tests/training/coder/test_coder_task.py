import random

import pytest
import torch
from transformers import TrainingArguments

import medlabel
from medlabel.loading import load_model
from medlabel.pipelines.pipeline_coding import CodingPipeline
from medlabel.training.coder import note_cache, task
from medlabel.training.coder.encoders import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, select_encoder
from medlabel.training.coder.optimization import create_grouped_optimizer, create_staged_scheduler
from tests.tiny import build_tiny_flags, read_examples, run_program, train_tiny, write_records


def train_on(records, tmp_path, encoder, *flags):
    train_file = write_records(tmp_path / "notes.jsonl", records)
    return medlabel.load(train_tiny("coder", tmp_path / "out", encoder, "--train_file", train_file, *flags))


def test_codes_of_another_system_need_no_descriptions(tmp_path, tiny_encoder):
    records = [note | {"codes": [f"local {code}" for code in note["codes"]]} for note in read_examples("coder")]
    coder = train_on(records, tmp_path, tiny_encoder, "--code_system", "other")
    (code,) = coder("Treated for asthma.", top_k=1)
    assert (code["label"], code["description"], code["evidence"][0]["text"]) == ("local J45.909", "", "asthma")


def test_denied_mentions_are_coded_if_corpus_codes_them(tmp_path, tiny_encoder, caplog):
    records = [
        note | {"text": note["text"] + " No gout.", "codes": [*note["codes"], "M10.9"]} if number % 3 == 0 else note
        for number, note in enumerate(read_examples("coder"))
    ]
    coder = train_on(records, tmp_path, tiny_encoder)
    assert "coded for denied mentions" in caplog.text
    assert [code["label"] for code in coder("No gout.")] == ["M10.9"]
    assert coder("Her mother had gout.") == []


def test_top_codes_are_returned_and_others_are_auxiliary(tmp_path, tiny_encoder):
    coder = train_on(read_examples("coder"), tmp_path, tiny_encoder, "--top_codes", 3, "--max_steps", 2)
    assert (len(coder("Fever.", top_k=None)), len(coder.model.config.auxiliary_codes)) == (3, 7)


def test_warm_start_keeps_base_codes_and_adds_new_ones(tmp_path, coder_dir):
    records = [
        {"id": str(day), "text": f"Day {day}. " + "Treated for gout." * (day % 2), "codes": ["M10.9"] * (day % 2)}
        for day in range(20)
    ]
    coder = train_on(records, tmp_path, None, "--model_name_or_path", coder_dir)
    assert {code["label"] for code in coder("Treated for gout. Admitted with pyrexia.", top_k=2)} == {"M10.9", "R50.9"}


@pytest.mark.parametrize("max_length", [None, 16])
def test_truncated_notes_are_counted_in_log(tmp_path, tiny_encoder, caplog, max_length):
    flags = ["--max_steps", 1, "--config_overrides", f"max_length={max_length}"]
    coder = train_on(read_examples("coder"), tmp_path, tiny_encoder, *flags)
    coder(["Fever.", "Fever. " * 20])
    for message in ("truncates 81 of the 81 training notes", "1 of 2 notes were truncated"):
        assert (message in caplog.text) == bool(max_length)


def test_fast_preset_codes_without_transformer_and_exports(tmp_path, tiny_encoder):
    coder = train_on(read_examples("coder"), tmp_path, tiny_encoder, "--preset", "fast", "--min_code_count", 1)
    assert isinstance(coder.model.encoder, torch.nn.EmbeddingBag)
    texts = ["Treated for asthma.", "...", "No asthma."]
    assert [[code["evidence"][0]["text"] for code in codes] for codes in coder(texts)] == [["asthma"], [], []]
    logits = coder.model(**coder.tokenizer(texts, padding=True, return_tensors="pt")).logits
    assert logits.sigmoid().numpy() == pytest.approx(coder.score_matrix(texts), abs=1e-5)
    assert coder("Has gout.", codes={"M10.9": "Gout", "R21": "Rash"}, top_k=1)[0]["label"] == "M10.9"


def test_regression_adds_up_weak_cues_and_skips_denied_words(tmp_path, tiny_encoder):
    """The code is given where cues of one list outnumber those of another, so no single span decides it."""
    generator = random.Random(0)
    positive, negative = ["rash", "itch", "hives", "acne", "wart"], ["limp", "sprain", "bruise", "cramp", "ache"]
    records = []
    for index in range(400):
        words = generator.sample(positive + negative, 5)
        codes = ["skin"] if len(set(words) & set(positive)) >= 3 else []
        records.append({"id": str(index), "text": ". ".join(words), "codes": codes})
    validation_file = write_records(tmp_path / "validation.jsonl", records[300:])
    flags = ["--preset", "fast", "--code_system", "other", "--group_column", "id", "--max_steps", 5]
    coder = train_on(records[:300], tmp_path, tiny_encoder, *flags, "--validation_file", validation_file)

    results = coder([record["text"] for record in records[300:]])
    assert [[code["label"] for code in codes] for codes in results] == [record["codes"] for record in records[300:]]
    assert coder("No rash. No itch. No hives. Limp. Ache.") == []
    arguments = coder.model.processor(["Rash. Itch."])[0], coder.model.get_scored_codes().tensors
    exported = torch.export.export(coder.model.network, arguments).module()
    torch.testing.assert_close(exported(*arguments).regression, coder.model.network(*arguments).regression)


def test_large_corpus_switches_from_cached_frozen_states_to_fine_tuning(tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setattr(task, "MIN_NOTES_FOR_FINE_TUNING", 50)
    monkeypatch.setattr(note_cache, "MAX_STATE_BYTES", 1000)
    encode, encoded_counts, epochs = note_cache.run_encoder, [0], []
    predict = task.CoderTask.predict

    def count_encoding(*arguments):
        encoded_counts[0] += 1
        return encode(*arguments)

    def record_epoch(self, model, texts):
        predictions = predict(self, model, texts)
        expected = CodingPipeline(model, device=model.device).score_matrix(texts)
        assert self.compute_scores(model, predictions) == pytest.approx(expected, abs=0.02)
        epochs.append((encoded_counts[0], model.encoder.encoder.layer[0].output.dense.weight.sum().item()))
        return predictions

    monkeypatch.setattr(note_cache, "run_encoder", count_encoding)
    monkeypatch.setattr(task.CoderTask, "predict", record_epoch)
    flags = ["--num_train_epochs", 4, "--use_cpu", "--min_code_count", 1]
    train_on(read_examples("coder"), tmp_path, tiny_encoder, *flags)
    counts, weights = zip(*epochs[:4], strict=True)
    assert counts == (90,) * 4  # each note once, although the memory holds none
    assert weights[0] == weights[1] != weights[2] != weights[3]


def test_optimizer_and_schedule_flags_apply_to_head_and_encoder(coder_dir, tmp_path):
    model = load_model(coder_dir)
    arguments = TrainingArguments(tmp_path, optim="sgd", lr_scheduler_type="constant_with_warmup", warmup_steps=4)
    optimizer = create_grouped_optimizer(model, arguments, is_warm_start=False)
    assert isinstance(optimizer, torch.optim.SGD)
    encoder_schedule, head_schedule, *_ = create_staged_scheduler(optimizer, arguments, 20, 0.5).lr_lambdas
    assert list(map(head_schedule, (0, 1, 3, 19))) == [0.25, 0.5, 1, 1]
    assert list(map(encoder_schedule, (0, 9, 10, 13, 19))) == [0, 0, 0.25, 1, 1]


def test_data_loader_workers_give_same_weights(tmp_path, tiny_encoder):
    flags = ["--max_steps", 3, "--use_cpu", "--min_code_count", 1, "--dataloader_num_workers"]
    models = [load_model(train_tiny("coder", tmp_path / str(count), tiny_encoder, *flags, count)) for count in (0, 1)]
    torch.testing.assert_close(*(model.state_dict() for model in models))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Admitted with pneumonia; Ménière's disease is stable.", ENGLISH_ENCODER),
        ("HTN, DM2, CKD3", ENGLISH_ENCODER),
        ("Ingresa por dolor de cabeza con fiebre.", MULTILINGUAL_ENCODER),
        ("Aufnahme mit Fieber und Husten.", MULTILINGUAL_ENCODER),
        ("患者有高血压病史，CT 未见异常。", MULTILINGUAL_ENCODER),
        ("Пациент поступил с пневмонией.", MULTILINGUAL_ENCODER),
    ],
)
def test_default_encoder_follows_language_of_text(text, expected):
    assert select_encoder("default", None, [text]) == expected


def test_training_rejects_notes_of_mostly_unknown_tokens(tmp_path, tiny_encoder, capsys):
    records = [{"id": str(day), "text": f"第{day}天，患者有高血压。", "codes": ["I10"]} for day in range(20)]
    train_file = write_records(tmp_path / "notes.jsonl", records)
    assert (
        run_program("coder", build_tiny_flags("coder", tmp_path / "out", tiny_encoder, "--train_file", train_file)) == 1
    )
    assert "cannot read the training notes" in capsys.readouterr().err
