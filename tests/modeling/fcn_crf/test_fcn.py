import itertools

import pytest
import torch
from torch import nn

from medlabel.configuration.configuration_fcn_crf import FcnCrfConfig
from medlabel.modeling.fcn_crf.fcn import Fcn
from medlabel.modeling.fcn_crf.lexicon import compute_token_keys
from medlabel.modeling.fcn_crf.packed_layers import HAS_ONEDNN
from medlabel.training.tagger.presets import PAPER
from tests.tiny_tagger import build_untrained_model

TEXT = "一二三二一二\t四\t一二五六七八九十一二"


def run_stock_convolution(layer, rows):
    """Run a packed convolution's weights through the torch class that it extends."""
    return type(layer).__base__.forward(layer, rows.T).T


def compute_reference_emissions(network, config, embeddings, repeat_keys):
    """Compute one segment's emissions from the equations."""
    hidden_states, layer_outputs = network.projection(embeddings) if config.residual else embeddings, []
    for depth, layer in enumerate(network.layers):
        if depth in config.context_layers:
            for context, keys in zip(network.contexts[str(depth)], [repeat_keys * 0, repeat_keys], strict=True):
                membership = torch.from_numpy(keys[:, None] == keys).float()
                means = membership @ hidden_states / membership.sum(1, keepdim=True)
                hidden_states = hidden_states + context.linear(context.norm(means))
        if config.residual:
            hidden_states = hidden_states + run_stock_convolution(layer.conv, layer.norm(hidden_states)).relu()
        else:
            hidden_states = run_stock_convolution(layer.conv, hidden_states).relu()
        layer_outputs.append(hidden_states)
    [head] = network.heads
    scores = [scorer(output) for scorer, output in zip(head.scorers, layer_outputs[::-1], strict=False)]
    fused = scores[0]
    for fuser, layer_scores in zip(head.fusers, scores[1:], strict=True):
        fused = fused + layer_scores
        convolved = run_stock_convolution(fuser, fused)
        fused = fused + config.fusion_scale * convolved if config.residual else convolved
    return fused


@pytest.mark.parametrize("settings", [{}, PAPER.config, {"decoder": "plain", "fused_layers": 2}])
@pytest.mark.parametrize("has_onednn", sorted({False, HAS_ONEDNN}))
def test_packed_segments_equal_stock_convolutions_on_each(monkeypatch, has_onednn, settings):
    monkeypatch.setattr("medlabel.modeling.fcn_crf.packed_layers.HAS_ONEDNN", has_onednn)
    processor = build_untrained_model(**settings | {"hidden_size": 16}).processor
    config, tokens = processor.config, processor.tokenize([TEXT])
    network, inputs = Fcn(config, 8).eval(), processor.make_inputs(tokens)
    embeddings = torch.randn(len(inputs["token_ids"]), 8, requires_grad=True)
    repeat_keys, token_embeddings = compute_token_keys(tokens, ()).bigrams, embeddings[inputs["token_rows"]]
    expected = [
        compute_reference_emissions(network, config, token_embeddings[start:end], repeat_keys[start:end])
        for start, end in itertools.pairwise(tokens.segment_offsets)
    ]
    results = [
        [emissions, *torch.autograd.grad(emissions.square().sum(), [embeddings, *network.parameters()])]
        for emissions in (network(embeddings, inputs)[0], torch.cat(expected))
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_paper_preset_has_the_published_layers():
    modules = list(Fcn(FcnCrfConfig(**PAPER.config), 100).modules())
    shapes = [tuple(module.weight.shape) for module in modules if isinstance(module, nn.Conv1d)]
    assert shapes == [(200, 100, 3), *[(200, 200, 3)] * 6]
    assert sum(isinstance(module, nn.ConvTranspose1d) for module in modules) == 6
