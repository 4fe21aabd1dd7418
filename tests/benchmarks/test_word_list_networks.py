import numpy as np
import pytest
import torch

from benchmarks.taggers.lattice_lstm import Lattice
from benchmarks.taggers.lexicon import Lexicon, find_dictionary_words
from benchmarks.taggers.models import BiLstmCrfModel, LatticeLstmModel, LgnModel, WordListConfig
from medlabel.training.tagger.building import build_model
from medlabel.training.tagger.key_tables import KeyTables

CONFIG = WordListConfig(hidden_size=8, words=["糖尿病"], whole_words=False)


def test_overlapping_words_all_match_and_mirror():
    assert {word for *_, word in find_dictionary_words("南京市长")} >= {"南京", "南京市", "市长"}
    lexicon = Lexicon(["患者"])
    words = lexicon.match(["x", "患者x南京x"])
    assert [part.tolist() for part in words] == [[1, 1], [0, 3], [1, 4], [lexicon.size - 1, 2]]
    mirrored = words.mirror(torch.tensor([1, 6]))
    assert (mirrored.first.tolist(), mirrored.last.tolist()) == ([4, 1], [5, 2])


def run_reference_lattice(lattice, characters, words):
    """One sentence; `words` are (first, last, vector)."""
    size = lattice.hidden_size
    states, cells = [torch.zeros(size)], [torch.zeros(size)]
    for last, character in enumerate(characters):
        gate_inputs, link = lattice.from_character(character).split(3 * size)
        i, o, g = (gate_inputs + lattice.from_state(states[-1])).chunk(3)
        gates, candidates = [i.sigmoid()], [g.tanh()]
        for first, _, vector in (word for word in words if word[1] == last):
            wi, wf, wg = (lattice.word_from_word(vector) + lattice.word_from_state(states[first + 1])).chunk(3)
            candidates.append(wf.sigmoid() * cells[first + 1] + wi.sigmoid() * wg.tanh())
            gates.append((link + lattice.link_from_cell(candidates[-1])).sigmoid())
        if len(gates) == 1:
            cells.append((1 - gates[0]) * cells[-1] + gates[0] * candidates[0])
        else:
            cells.append((torch.stack(gates).softmax(0) * torch.stack(candidates)).sum(0))
        states.append(o.sigmoid() * cells[-1].tanh())
    return torch.stack(states[1:])


def test_the_batched_lattice_follows_the_equations():
    torch.manual_seed(0)
    sentences = ["南京市长江大桥", "糖尿病患者", "xyz"]
    lattice = Lattice(character_size=4, word_size=3, hidden_size=5)
    words = Lexicon([]).match(sentences)
    characters, vectors = torch.randn(3, 7, 4), torch.randn(len(words.ids), 3)
    batched = lattice(characters, torch.tensor([7, 5, 3]), words, vectors)
    for row, sentence in enumerate(sentences):
        sentence_words = list(
            zip(*(part[words.row == row] for part in (words.first, words.last, vectors)), strict=True)
        )
        expected = run_reference_lattice(lattice, characters[row, : len(sentence)], sentence_words)
        torch.testing.assert_close(batched[row, : len(sentence)], expected)


@pytest.mark.parametrize("model_class", [BiLstmCrfModel, LatticeLstmModel, LgnModel])
def test_segment_is_read_in_both_directions_and_independently_of_its_batch(model_class):
    torch.manual_seed(0)
    processor = build_model(model_class, CONFIG, KeyTables(*[np.zeros(0, np.int64)] * 5)).processor
    backbone = model_class.backbone_class(CONFIG, 4).eval()

    def compute_emissions(texts, embeddings):
        inputs = processor.make_inputs(processor.tokenize(texts))
        return backbone(
            torch.zeros(len(inputs["token_ids"]), 4).index_copy(0, inputs["token_rows"], embeddings), inputs
        )[0]

    texts, embeddings = ["糖尿病患者", "甲", "南京市长江大桥"], torch.randn(13, 4, requires_grad=True)
    batched = compute_emissions(texts, embeddings)
    single = [compute_emissions([text], rows) for text, rows in zip(texts, embeddings.split([5, 1, 7]), strict=True)]
    torch.testing.assert_close(batched, torch.cat(single))
    batched[1].sum().backward()
    assert np.flatnonzero(embeddings.grad.abs().sum(1)).tolist() == [0, 1, 2, 3, 4]
