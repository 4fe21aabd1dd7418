import pytest
import torch
from torch.export import Dim
from torch.utils._pytree import tree_map

from tests.tiny_tagger import build_untrained_model


def make_inputs(model, *texts):
    return model.processor.make_inputs(model.processor.tokenize(texts))


def test_exported_network_runs_on_other_texts():
    model = build_untrained_model(nested=True)
    example = make_inputs(model, "患者有高血压", "复查HbA1c")
    program = torch.export.export(model.network, (example,), dynamic_shapes=(tree_map(lambda _: [Dim.AUTO], example),))
    inputs = make_inputs(model, "医生建议关注二甲双胍，" * 9, "今日无不适。", "metformin")
    torch.testing.assert_close(program.module()(inputs), model.network(inputs))


def test_network_with_an_encoder_exports(tiny_encoder):
    model = build_untrained_model(chinese=False, encoder=str(tiny_encoder))
    program = torch.export.export(model.network, (make_inputs(model, "She has gout.", "All is well."),))
    inputs = make_inputs(model, "All is well.", "She has gout.")
    torch.testing.assert_close(program.module()(inputs), model.network(inputs))


@pytest.mark.parametrize("feature_dropout", [0, 0.9])
def test_feature_dropout_applies_only_in_training(feature_dropout):
    model = build_untrained_model(feature_dropout=feature_dropout)
    inputs, embeddings = make_inputs(model, "患者有高血压"), model.network.embeddings
    expected = embeddings(inputs)
    assert torch.equal(embeddings(inputs), expected)
    assert torch.equal(embeddings.train()(inputs), expected) == (feature_dropout == 0)
