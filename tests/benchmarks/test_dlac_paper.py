import re

import pytest
import torch
from transformers import AutoModel

from benchmarks import make_longformer
from benchmarks.coders.joint_laat import JointLaat
from benchmarks.coders.transicd import TransIcd
from benchmarks.dlac_paper import main

CONDITIONS = {"i10": "hypertension", "r50.9": "fever", "r51": "headache", "r05": "cough", "r52": "pain"}
COUNTS = {"E11.9": 16, "E11.2": 1, "I10": 81}


def write_codiesp(directory):
    for split, opening in {"train": "she has", "dev": "he has", "test": "has"}.items():
        (directory / split / "text_files_en").mkdir(parents=True)
        rows = []
        for number, (code, word) in enumerate([*CONDITIONS.items()] * 2):
            (directory / split / "text_files_en" / f"{split}{number}.txt").write_text(f"{opening} {word} {number}")
            rows.append(f"{split}{number}\t{code}\n")
        (directory / split / f"{split}D.tsv").write_text("".join(rows))


def test_every_coder_trains_and_the_peers_learn(tmp_path, tiny_encoder, capsys, monkeypatch):
    write_codiesp(tmp_path)
    make_longformer.main([str(tiny_encoder), str(tmp_path / "long"), "--window", "16", "--length", "128"])
    # word2vec on every ICD-10 description would take longer than all the rest.
    monkeypatch.setattr("medlabel.training.coder.description_vectors._MAX_DESCRIPTIONS", 100)
    flags = "--dataset codiesp-50 --chunk_length 16 --max_steps 16 --gradient_accumulation_steps 1"
    flags += " --learning_rate 0.003 --eval_strategy no --save_strategy no"
    paths = {
        "data_dir": tmp_path,
        "output_dir": tmp_path / "out",
        "encoder": tiny_encoder,
        "long_encoder": tmp_path / "long",
    }
    main([*flags.split(), *(f"--{name}={path}" for name, path in paths.items())])
    macro_auc = dict(re.findall(r"^\| ([\w+-]+) \| ([\d.]+) \|", capsys.readouterr().out, re.M))
    assert len(macro_auc) == 8
    assert min(float(macro_auc[peer]) for peer in ("TransICD", "JointLAAT")) > 90


@pytest.mark.parametrize("network_class", [JointLaat, TransIcd])
def test_padding_changes_no_logit(network_class):
    torch.manual_seed(0)
    network = network_class(COUNTS).eval()
    words, mask = torch.randn(2, 6, network.word_size), torch.arange(6) < torch.tensor([[6], [3]])
    torch.testing.assert_close(network(words, mask, None)[1][1:], network(words[1:, :3], mask[1:, :3], None)[1])


def test_transicd_asks_a_wider_margin_of_a_rarer_code():
    labels = torch.tensor([[1.0, 1, 0]])
    loss, logits = TransIcd(COUNTS)(torch.randn(1, 4, 128), torch.ones(1, 4, dtype=torch.bool), labels)
    shifted = logits - torch.tensor([1.5, 3, 0])
    torch.testing.assert_close(loss, torch.nn.functional.binary_cross_entropy_with_logits(shifted, labels))


def test_within_its_window_the_longformer_is_the_bert_it_was_made_of(tiny_encoder):
    bert = AutoModel.from_pretrained(tiny_encoder)
    longformer = make_longformer.convert_to_longformer(bert, window=16, length=64).eval()
    ids = torch.arange(5, 13)[None]
    states = longformer(ids, global_attention_mask=(ids == 5).long()).last_hidden_state
    torch.testing.assert_close(states, bert(ids).last_hidden_state)
