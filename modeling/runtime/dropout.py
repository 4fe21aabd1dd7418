"""Dropout from one random byte per value: on a CPU, torch's own sampling takes longer than the matrix products."""

import torch
from torch import Tensor, nn


def dropout(values: Tensor, probability: float) -> Tensor:
    """`probability` is rounded to a multiple of 1/256, and kept values are scaled to match, so the mean is exact."""
    threshold = min(round(probability * 256), 255)
    if not threshold:
        return values
    random_words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
    random_bytes = random_words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    keep_mask = random_bytes.clamp_(threshold - 1, threshold).sub_(threshold - 1)  # faster than a comparison
    return values * keep_mask.to(values.dtype).mul_(256 / (256 - threshold))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def use_fast_dropout(module: nn.Module) -> None:
    """Replace every `nn.Dropout` inside `module` with `Dropout`."""
    for name, layer in list(module.named_modules()):
        if type(layer) is nn.Dropout:
            module.set_submodule(name, Dropout(layer.p).train(layer.training))
