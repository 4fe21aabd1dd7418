import re
from types import SimpleNamespace

import pytest
from safetensors.torch import load_file

from benchmarks import comparison
from benchmarks.fcn_crf_paper import main
from tests.tiny import make_encoder

DISEASES = ["糖尿病", "高血压", "肺炎", "哮喘"]
QUICK = "--num_train_epochs 3 --eval_strategy no --save_strategy no"
QUICK += " --config_overrides hidden_size=16,unit_size=16"


@pytest.fixture
def command(tmp_path):
    def make_sentence(before, disease):
        prefixes = "B" + "M" * (len(disease) - 2) + "E"
        tagged = [f"{character} {prefix}-Disease" for character, prefix in zip(disease, prefixes, strict=True)]
        return "\n".join([*(f"{character} O" for character in before), *tagged, "。 O"])

    for split, openings in {"train": ["患者有", "既往", "诊断为"], "dev": ["既往有"], "test": ["诊断有"]}.items():
        sentences = [make_sentence(opening, disease) for opening in openings for disease in DISEASES]
        (tmp_path / f"{split}.char.bmes").write_text("\n\n".join(sentences), encoding="utf-8")
    return [*QUICK.split(), "--dataset", "resume", "--data_dir", str(tmp_path), "--output_dir", str(tmp_path / "out")]


def parse_f1_by_row(printed):
    return dict(re.findall(r"^\| ([\w-]+) \| \d[^|]+ \| [^|]+ \| ([^|]+) \|", printed, re.M))


def test_every_tagger_learns(command, capsys):
    main([*command, "--table_only", "--learning_rate", "0.02"])
    scores = parse_f1_by_row(capsys.readouterr().out)
    assert list(scores) == ["CRFsuite", "BiLSTM-CRF", "Lattice-LSTM", "LGN", "FCN-CRF"]
    assert all(float(score) > 70 for score in scores.values()), scores


def test_bert_crf_learns_from_its_encoder_alone(command, tmp_path, capsys):
    encoder = make_encoder(tmp_path / "encoder", words="".join(DISEASES))
    flags = ["--rows", "BERT-CRF", "--encoder", str(encoder), "--preset", "default", "--num_train_epochs", "10"]
    main([*command, "--table_only", *flags, "--learning_rate", "0.05"])
    assert float(parse_f1_by_row(capsys.readouterr().out)["BERT-CRF"]) > 70
    weights = load_file(next(tmp_path.glob("out/*/model.safetensors")))
    assert weights["network.backbone.scorer.weight"].shape[1] == 32
    assert "entity_prior.keys" not in weights


def test_folds_give_a_spread(command, capsys):
    main([*command, "--table_only", "--rows", "CRFsuite", "BiLSTM-CRF", "--folds", "2", "--max_steps", "3"])
    printed = capsys.readouterr().out
    assert "Scores: cross-validation" in printed
    assert ["±" in score for score in parse_f1_by_row(printed).values()] == [True, True]


def test_the_plots_are_drawn_and_no_model_is_trained_twice(command, tmp_path, capsys, monkeypatch):
    command += ["--rows", "FCN-CRF", "--depths", "3", "7", "--fusing_depths", "3", "--max_steps", "3"]
    main(command)
    printed = capsys.readouterr().out
    assert len(list(tmp_path.glob("out/*/metrics.json"))) == 4  # the paper's, plain, 3 layers, 1 of 3 fused
    assert {path.name for path in tmp_path.glob("out/*.png")} == {"depth.png", "fused-layers.png"}
    monkeypatch.delattr(comparison, "train")
    main(command)
    assert capsys.readouterr().out in printed


def test_a_learning_rate_is_chosen_on_validation_data():
    def run(name, row, overrides):
        rate = overrides["learning_rate"]
        return {"validation": {"f1": rate}, "test": {"f1": 1 - rate}}

    stub = SimpleNamespace(flags=SimpleNamespace(learning_rates=[0.1, 0.3, 0.2]), overrides={}, run=run)
    assert comparison.Comparison.find_best_run(stub, "", None, by="f1")["learning_rate"] == 0.3
