import copy

import pytest
import torch
from torch import nn
from transformers import BertConfig, BertModel

from medlabel.modeling.runtime.precision import convert_precision, get_default_compute, has_int8

NEEDS_VNNI = pytest.mark.skipif(not has_int8("cpu"), reason="needs VNNI")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
INT8 = pytest.param("int8", marks=NEEDS_VNNI)


@pytest.fixture
def encoder():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2}
    return BertModel(BertConfig(vocab_size=50, initializer_range=0.2, **sizes)).eval()


def mock_cpu_capabilities(monkeypatch, *instructions):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(instructions, True))


def compute_relative_error(actual, expected):
    return ((actual.float() - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(
    ("device", "compute", "tolerance"),
    [
        ("cpu", "fp32", 1e-5),
        ("cpu", "bf16", 0.03),
        pytest.param("cpu", "int8", 0.06, marks=NEEDS_VNNI),
        pytest.param("cuda", "fp32", 1e-5, marks=NEEDS_GPU),
        pytest.param("cuda", "bf16", 0.03, marks=NEEDS_GPU),
    ],
)
def test_copy_matches_the_original(encoder, device, compute, tolerance):
    encoder.to(device)
    ids = torch.randint(1, 50, (3, 20), device=device)
    mask = torch.ones_like(ids)
    mask[0, 5:] = 0
    with torch.inference_mode():
        assert (
            compute_relative_error(convert_precision(encoder, compute)(ids, mask)[0], encoder(ids, mask)[0]) < tolerance
        )


@pytest.mark.parametrize("compute", ["fp32", "bf16", INT8])
def test_original_is_not_modified(encoder, compute):
    weights, layers = copy.deepcopy(encoder.train().state_dict()), repr(encoder)
    assert not convert_precision(encoder, compute).training
    torch.testing.assert_close(encoder.state_dict(), weights, atol=0, rtol=0)
    assert repr(encoder) == layers
    assert encoder.config._attn_implementation == "sdpa"
    assert encoder.training
    assert all(parameter.requires_grad for parameter in encoder.parameters())


def test_fp32_shares_the_weights_and_passes_gradients(encoder):
    shared = convert_precision(encoder, "fp32")
    assert [p.data_ptr() for p in shared.parameters()] == [p.data_ptr() for p in encoder.parameters()]
    vectors = torch.randn(1, 6, 32, requires_grad=True)
    gradients = [torch.autograd.grad(e(inputs_embeds=vectors)[0][0, 0, 0], vectors) for e in (shared, encoder)]
    torch.testing.assert_close(*gradients)


def test_bf16_leaves_derived_buffers_exact():
    module = nn.Sequential(nn.Linear(2, 2))
    module.angles = nn.Buffer(torch.rand(4), persistent=False)
    module.vectors = nn.Buffer(torch.rand(4))
    result = convert_precision(module, "bf16")
    assert torch.equal(result.angles, module.angles)
    assert result.vectors.dtype == result[0].weight.dtype == torch.bfloat16


@NEEDS_VNNI
@pytest.mark.parametrize("instructions", [("avx512_vnni",), ("avx512_vnni", "avx512_bf16")])
@pytest.mark.parametrize("bias", [True, False])
def test_int8_scales_each_token_independently(monkeypatch, instructions, bias):
    mock_cpu_capabilities(monkeypatch, *instructions)
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(64, 24, bias=bias))
    quantized = convert_precision(plain, "int8")
    tokens = (torch.randn(400, 64) * torch.logspace(-3, 3, 400)[:, None]).to(quantized[0].weight.dtype)
    tokens[0] = 0
    together = quantized(tokens)
    assert torch.equal(together[:5], quantized(tokens[:5]))
    expected = plain(tokens.float())
    assert ((together - expected).norm(dim=1) <= 0.03 * expected.norm(dim=1)).all()


def test_bf16_is_the_default_only_where_the_processor_has_it(monkeypatch):
    mock_cpu_capabilities(monkeypatch, "avx2", "avx512_vnni")
    assert get_default_compute("cpu") == "fp32"
    mock_cpu_capabilities(monkeypatch, "avx512_bf16")
    assert get_default_compute("cpu") == ("bf16" if torch.backends.mkldnn.is_available() else "fp32")
    assert get_default_compute("mps") == "fp32"


def test_int8_is_refused_where_it_would_overflow(monkeypatch, encoder):
    mock_cpu_capabilities(monkeypatch, "avx2")
    with pytest.raises(ValueError, match="VNNI"):
        convert_precision(encoder, "int8")


def test_unknown_precision_is_quoted(encoder):
    with pytest.raises(ValueError, match="'fp8'"):
        convert_precision(encoder, "fp8")
