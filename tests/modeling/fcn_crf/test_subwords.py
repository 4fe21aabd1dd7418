import torch
from transformers import AutoModel, AutoTokenizer

from medlabel.modeling.runtime.encoder_batching import run_encoder
from tests.tiny_tagger import build_untrained_model


def compute_encoder_states(model, *texts):
    inputs = model.processor.make_inputs(model.processor.tokenize(texts))
    return run_encoder(model.network.encoder, inputs["encoder_batches"])[inputs["token_rows"]]


def test_token_gets_the_state_of_its_first_subword(tiny_encoder):
    text = "Qzx has 12 (zq)."
    encoding = AutoTokenizer.from_pretrained(tiny_encoder)(text, return_tensors="pt")
    states = AutoModel.from_pretrained(tiny_encoder)(**encoding).last_hidden_state[0]
    expected = states[[encoding.char_to_token(start) for start in (0, 4, 8, 9, 11, 12, 14, 15)]]
    model = build_untrained_model(chinese=False, encoder=str(tiny_encoder))
    torch.testing.assert_close(compute_encoder_states(model, text), expected, atol=1e-5, rtol=0)
    batched = compute_encoder_states(model, "a longer text " * 5, text)
    torch.testing.assert_close(batched[-8:], expected, atol=1e-5, rtol=0)


def test_segment_longer_than_the_encoder_limit_is_encoded_in_windows(tiny_encoder):
    model = build_untrained_model(chinese=False, encoder=str(tiny_encoder))
    first, second = (compute_encoder_states(model, "qzxq " * 300 + last_word) for last_word in "ab")
    assert len(first) == 301
    assert torch.equal(first[0], second[0])
    assert not torch.allclose(first[-1], second[-1])
