import pickle

import pytest
import torch
from transformers import LongformerConfig, LongformerModel

from medlabel.modeling.runtime import window_attention
from medlabel.modeling.runtime.precision import COMPUTE_MODES, convert_precision, has_int8
from medlabel.modeling.runtime.window_attention import WindowLongformer

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(window_attention, "BLOCK_SIZE", 8)


def build_encoders(attention_dropout=0.0, layers=2):
    """The stock encoder and ours. One layer's window is under a block, the other's is between two."""
    torch.manual_seed(0)
    config = LongformerConfig(
        vocab_size=50,
        hidden_size=32,
        num_attention_heads=4,
        intermediate_size=32,
        num_hidden_layers=layers,
        attention_window=[24, 6][:layers],
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=attention_dropout,
    )
    stock = LongformerModel(config).eval()
    for name, parameter in stock.named_parameters():
        if "LayerNorm" not in name:  # biases start at zero and attention almost flat, which hides faults
            torch.nn.init.normal_(parameter, std=0.2)
    return stock, WindowLongformer.from_stock(stock)


def build_batch(*lengths, device="cpu"):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    ids = torch.randint(3, 50, mask.shape).masked_fill(~mask, 1)
    inputs = {"input_ids": ids, "attention_mask": mask}
    return {name: tensor.long().to(device) for name, tensor in inputs.items()}


def encode(encoder, inputs):
    if type(encoder) is LongformerModel:
        global_mask = torch.zeros_like(inputs["input_ids"])
        global_mask[:, 0] = 1
        inputs = inputs | {"global_attention_mask": global_mask}
    return encoder(**inputs)


def encode_unpadded(encoder, inputs):
    return encode(encoder, inputs).last_hidden_state[inputs["attention_mask"].bool()]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize("lengths", [(1,), (7,), (48,), (49,), (75, 2, 40)])
def test_states_and_gradients_equal_stock(lengths, device):
    stock, ours = (encoder.to(device) for encoder in build_encoders())
    inputs = build_batch(*lengths, device=device)
    expected, actual = encode_unpadded(stock, inputs), encode_unpadded(ours, inputs)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(expected)
    expected.backward(direction)
    actual.backward(direction)
    gradients = [{name: p.grad for name, p in encoder.named_parameters()} for encoder in (ours, stock)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_pooled_output_equals_stock():
    stock, ours = build_encoders()
    inputs = build_batch(30, 9)
    torch.testing.assert_close(ours(**inputs).pooler_output, encode(stock, inputs).pooler_output)


def test_attention_dropout_has_the_stock_mean_and_variance():
    inputs = {name: tensor.expand(2000, -1) for name, tensor in build_batch(20).items()}
    with torch.no_grad():
        stock, ours = (
            encode(e.train(), inputs).last_hidden_state for e in build_encoders(attention_dropout=0.2, layers=1)
        )
    torch.testing.assert_close(ours.mean(0), stock.mean(0), atol=0.05, rtol=0)
    torch.testing.assert_close(ours.std(0).mean(-1), stock.std(0).mean(-1), atol=0, rtol=0.08)


def test_trains_under_autocast_with_checkpointing():
    stock, ours = (encoder.train() for encoder in build_encoders())
    ours.activation_checkpointing_enable()
    inputs = build_batch(40, 11)
    with torch.autocast("cpu", torch.bfloat16):
        loss = encode_unpadded(ours, inputs)[:, 0].sum()
    loss.backward()
    encode_unpadded(stock, inputs)[:, 0].sum().backward()
    actual, expected = (e.encoder.layer[0].attention.self.key.weight.grad.flatten() for e in (ours, stock))
    assert torch.cosine_similarity(actual, expected, dim=0) > 0.99


@pytest.mark.parametrize("compute", COMPUTE_MODES)
def test_predicts_in_every_precision(compute):
    if compute == "int8" and not has_int8("cpu"):
        pytest.skip("needs VNNI")
    stock, ours = build_encoders()
    inputs = build_batch(40, 11)
    with torch.no_grad():
        actual, expected = encode_unpadded(convert_precision(ours, compute), inputs), encode_unpadded(stock, inputs)
    assert (actual - expected).norm() < 0.05 * expected.norm()


def test_survives_pickling():
    _, ours = build_encoders()
    inputs = build_batch(20)
    assert torch.equal(encode_unpadded(pickle.loads(pickle.dumps(ours)), inputs), encode_unpadded(ours, inputs))
