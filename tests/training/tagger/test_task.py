import json

import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file

from medlabel.dataset_scripts.corpus import Corpus
from medlabel.dataset_scripts.errors import InputError
from medlabel.loading import load
from medlabel.training.arguments import RunOptions
from medlabel.training.tagger.presets import interpolate_by_size
from medlabel.training.tagger.task import TaggerTask
from tests.tiny import run_program, write_records
from tests.tiny_tagger import get_trained_model, make_entity, make_records


def create_task(examples, **options):
    corpus = Corpus({"train": Dataset.from_list(examples)})
    corpus.has_groups = True
    return TaggerTask(RunOptions(output_dir="", **options), corpus, 0)


def train_tagger(tmp_path, examples, *flags):
    source = write_records(tmp_path / "train.jsonl", examples)
    assert run_program("tagger", ["--train_file", source, "--output_dir", tmp_path / "out", *flags]) == 0
    return load(tmp_path / "out", device="cpu")


@pytest.mark.parametrize("preset", ["default", "paper", "fast"])
def test_each_preset_learns(tmp_path, preset):
    flags = ["--num_train_epochs", 3, "--per_device_train_batch_size", 8, "--learning_rate", 0.01]
    overrides = "hidden_size=32,num_layers=2,fused_layers=2"
    tagger = train_tagger(
        tmp_path, make_records(count=250), "--preset", preset, "--config_overrides", overrides, *flags
    )
    assert [entity["word"] for entity in tagger("患者有高血压病史，近期复查HbA1c。")] == ["高血压", "HbA1c"]
    assert (tagger.model.config.threshold is None) == (tagger.model.entity_prior is None) == (preset == "paper")


def test_an_encoder_is_trained_saved_and_reads_past_its_own_limit(tmp_path, tiny_encoder):
    flags = ["--num_train_epochs", 3, "--per_device_train_batch_size", 8, "--learning_rate", 0.01]
    tagger = train_tagger(
        tmp_path, make_records(chinese=False, count=200), "--preset", "fast", "--encoder", tiny_encoder, *flags
    )
    text = "Quizzically xylophonic zebras. " * 200 + "She has asthma. "
    assert (tagger(text)[-1]["word"], tagger(text)[-1]["start"]) == ("asthma", text.index("asthma"))
    assert str(tiny_encoder) not in (tmp_path / "out" / "config.json").read_text()
    before, after = load_file(tiny_encoder / "model.safetensors"), tagger.model.network.encoder.state_dict()
    unchanged = {name for name, weight in after.items() if torch.equal(weight, before[name])}
    assert unchanged == {"embeddings.word_embeddings.weight"}  # a changed row would show that the notes held its word


def test_warm_start_adds_an_entity_type(tmp_path):
    get_trained_model().save_pretrained(tmp_path / "old")
    new_record = {"text": "患者有咳嗽病史，", "entities": [{"start": 3, "end": 5, "label": "Symptom"}]}
    examples = make_records(count=60) + [new_record | {"id": f"n{index}", "group": f"n{index}"} for index in range(30)]
    flags = ["--num_train_epochs", 3, "--per_device_train_batch_size", 4]
    tagger = train_tagger(tmp_path, examples, "--model_name_or_path", tmp_path / "old", *flags)
    predictions = tagger(["患者有咳嗽病史，", "近期复查空腹血糖。"])
    assert [[entity["entity_group"] for entity in entities] for entities in predictions] == [["Symptom"], ["Test"]]


@pytest.mark.parametrize("overrides", ["threshold=0.3", "score_weights=null"])
def test_warm_start_recounts_the_entity_prior_unless_it_is_disabled(tmp_path, overrides):
    get_trained_model().save_pretrained(tmp_path / "old")
    record = {"text": "患者有高血压病史，", "entities": [{"start": 3, "end": 6, "label": "Disease"}]}
    examples = [record | {"id": f"n{index}", "text": record["text"] + "。" * index} for index in range(12)]
    flags = ["--model_name_or_path", tmp_path / "old", "--max_steps", 1, "--config_overrides", overrides]
    entity_prior = train_tagger(tmp_path, examples, *flags).model.entity_prior
    assert entity_prior is None if "null" in overrides else len(entity_prior.keys) == 1


def test_user_vectors_initialize_their_normalized_tokens(tmp_path):
    (tmp_path / "vectors.txt").write_text("4 2\n血糖 9 9\n壓 1 0\nHBA -1 0\n龘 5 5\n", encoding="utf-8")
    model = create_task(make_records(), embeddings=str(tmp_path / "vectors.txt")).build_model()
    token_ids = model.processor.make_inputs(model.processor.tokenize(["压hba"]))["token_ids"][:2]
    vectors = model.network.embeddings.tokens.weight[token_ids]
    torch.testing.assert_close(vectors.sign(), torch.tensor([[1.0, 0], [-1, 0]]))


def test_the_threshold_is_tuned_unless_the_user_set_it():
    gold = [{"text": "一二", "entities": [{"start": 0, "end": 1, "label": "Drug"}]}]
    predictions = [
        [{"start": start, "end": start + 1, "entity_group": "Drug", "score": p} for start, p in enumerate([0.32, 0.27])]
    ]
    for overrides, expected in ((None, 0.3), ("threshold=0.1", 0.1)):
        task = create_task(make_records(count=10), config_overrides=overrides)
        model = task.build_model()
        assert task.tune_thresholds(model, gold, predictions) == task.compute_metrics(model, gold, predictions)["f1"]
        assert model.config.threshold == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("decoder=fancy", "decoder must be"),
        ("fused_layers=99", "fused_layers must"),
        ("hidden_size=big", "hidden_size"),
        ("threshold=3", "threshold must"),
        ("token_vocab_size=5", "token_vocab_size"),
        ("score_weights=[1,0,0]", "score_weights only to null"),
    ],
)
def test_invalid_setting_is_named(tmp_path, capsys, overrides, message):
    source = write_records(tmp_path / "train.jsonl", make_records(count=10))
    flags = ["--train_file", source, "--output_dir", tmp_path / "out", "--config_overrides", overrides]
    assert run_program("tagger", flags) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_dropout_follows_the_size_of_the_corpus_unless_the_user_set_it(monkeypatch):
    assert create_task(make_records(count=5)).build_model().config.dropout == 0.3
    monkeypatch.setattr(
        "medlabel.training.tagger.task.interpolate_by_size", lambda values, _: interpolate_by_size(values, 2_000_000)
    )
    config = create_task(make_records(count=5), config_overrides="input_dropout=0.5").build_model().config
    assert (config.dropout, config.input_dropout) == (0.1, 0.5)


@pytest.mark.parametrize(
    ("nested_count", "overrides", "expected", "message"),
    [
        (100, None, (True, 2), "call it with allow_overlap=False"),
        (100, "allow_overlap=false", (False, 1), "learns the longer"),
        (18, None, (False, 2), "only when called with allow_overlap=True"),
        (4, None, (False, 1), "learns the longer"),
        (4, "allow_overlap=true", (True, 2), "call it with allow_overlap=False"),
    ],
)
def test_nesting_follows_the_training_data_and_is_logged(caplog, nested_count, overrides, expected, message):
    records = [
        {
            "id": str(index),
            "text": "2型糖尿病",
            "entities": [make_entity(0, 5, "Disease")] + [make_entity(0, 2, "Class")] * (index < nested_count),
        }
        for index in range(1000)
    ]
    with caplog.at_level("INFO", "medlabel"):
        config = create_task(records, preset="fast", config_overrides=overrides).build_model().config
    assert (config.allow_overlap, config.num_levels) == expected
    assert message in caplog.text


def test_partly_labelled_corpora_teach_all_types_and_nested_entities(tmp_path):
    records = make_records(count=400, nested=True)
    for index, record in enumerate(records):
        types = record["labelled_types"] = [["Disease", "Class"], ["Drug"], ["Test"]][index % 3]
        record["entities"] = [entity for entity in record["entities"] if entity["label"] in types]
    flags = ["--num_train_epochs", 5, "--per_device_train_batch_size", 16, "--learning_rate", 0.01]
    tagger = train_tagger(tmp_path, records, "--preset", "fast", "--config_overrides", "hidden_size=32", *flags)
    entities = tagger("患者有2型糖尿病病史，近期复查HbA1c。医生建议关注二甲双胍，", threshold=0.7)
    assert [entity["entity_group"] for entity in entities] == ["Disease", "Class", "Test", "Drug"]
    assert json.loads((tmp_path / "out" / "metrics.json").read_text())["validation"]["precision"] > 0.9


def test_a_training_set_without_entities_is_refused():
    with pytest.raises(InputError, match="no entities"):
        create_task([record | {"entities": []} for record in make_records(count=5)]).build_model()
