"""A ratio means something only if the peer does the same work, without our fast paths."""

import pytest
import torch
from transformers import LongformerModel

import medlabel
from benchmarks.speed.coding import load_padded_coder
from benchmarks.speed.longformer import build_longformer_coders, build_training_step
from medlabel.pipelines.pipeline_coding import CodingPipeline

NOTE = "She has type 2 diabetes and hypertension."
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}


@pytest.fixture(scope="module")
def coder(coder_dir):
    return medlabel.load(coder_dir, device="cpu", compute="fp32")


def test_padded_peer_scores_as_ours_from_full_chunks(coder, coder_dir):
    peer, widths = load_padded_coder(coder_dir), []
    peer.model.encoder.register_forward_pre_hook(
        lambda _, __, inputs: widths.append(inputs["input_ids"].shape[1]), with_kwargs=True
    )
    actual = peer.score_matrix([NOTE, NOTE * 30])
    assert set(widths) == {coder.model.config.chunk_length}
    # The long note has other chunk boundaries than ours, so only the short one must be equal.
    assert actual[0] == pytest.approx(coder.score_matrix([NOTE])[0], abs=1e-4)


def test_stock_longformer_scores_as_ours(coder):
    ours, stock = build_longformer_coders(coder.model, attention_window=8, **TINY)
    assert type(stock.get_inference_encoder()) is LongformerModel
    scores = [CodingPipeline(m, device="cpu", compute="fp32").score_matrix([NOTE * 5]) for m in (ours, stock)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_training_step_updates_the_encoder(coder):
    for model in build_longformer_coders(coder.model, attention_window=8, **TINY):
        weight = model.encoder.encoder.layer[0].attention.self.value.weight
        before = weight.detach().clone()
        build_training_step(model, NOTE, "fp32")()
        assert not torch.equal(weight, before)
