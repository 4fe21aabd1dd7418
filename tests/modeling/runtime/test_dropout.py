import pytest
import torch
from torch import nn

from medlabel.modeling.runtime.dropout import Dropout, dropout, use_fast_dropout


@pytest.mark.parametrize("probability", [0.0, 0.004, 0.1, 0.5])
def test_drop_rate_and_mean_are_correct(probability):
    torch.manual_seed(0)
    values = torch.ones(1001, 333, requires_grad=True)
    result = dropout(values, probability)
    assert (result == 0).float().mean().item() == pytest.approx(probability, abs=0.004)
    assert result.mean().item() == pytest.approx(1, abs=0.005)
    assert torch.equal(torch.autograd.grad(result.sum(), values)[0], result)


def test_replaced_layers_follow_the_seed_and_training_mode():
    module, values = nn.Sequential(nn.Dropout(0.5)), torch.ones(100)
    use_fast_dropout(module)
    assert isinstance(module[0], Dropout)
    torch.manual_seed(0)
    first = module(values)
    assert not torch.equal(module(values), first)
    torch.manual_seed(0)
    assert torch.equal(module(values), first)
    assert torch.equal(module.eval()(values), values)
