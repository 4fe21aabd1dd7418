"""Linear layers and convolutions of kernel size 3 over a matrix of rows [r, d].

For fp32 training on a CPU, torch gives matrix products to MKL, and a convolution's weight gradient to a oneDNN
kernel that does not block a long row. Both run at under half the speed of oneDNN's matrix product on AMD, so
that case has its own autograd functions.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def _is_fp32_cpu_training(rows: Tensor) -> bool:
    is_fp32 = rows.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return HAS_ONEDNN and rows.requires_grad and rows.is_cpu and is_fp32 and not torch.compiler.is_compiling()


def _run_onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def _run_conv2d(rows: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    """Convolve as a channels-last conv2d: the one form that is fast on both Intel and AMD, and copies nothing."""
    image = rows[None, None].permute(0, 3, 1, 2)  # [1, d, 1, r]
    image = F.conv2d(image, weight[:, :, None], bias, padding=(0, dilation), dilation=(1, dilation))
    return image.permute(0, 2, 3, 1).flatten(0, 2)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _run_onednn_linear(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (rows, weight), transposed = ctx.saved_tensors, gradient.T.contiguous()
        return _run_onednn_linear(gradient, weight.T), _run_onednn_linear(transposed, rows.T), transposed.sum(1)


class _OneDnnConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, gap_rows: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
        padding = rows.new_zeros(dilation, rows.shape[1])
        padded_rows = torch.cat([padding, rows, padding])
        rows = padded_rows[dilation:-dilation].index_fill_(0, gap_rows, 0)
        ctx.save_for_backward(padded_rows, gap_rows, weight)
        ctx.dilation = dilation
        return _run_conv2d(rows, weight, bias, dilation)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, Tensor, None]:
        (padded_rows, gap_rows, weight), transposed = ctx.saved_tensors, gradient.T.contiguous()
        taps = padded_rows.unfold(0, len(gradient), ctx.dilation)  # [3, d, r]
        weight_gradient = torch.stack([_run_onednn_linear(transposed, tap) for tap in taps], dim=2)
        rows_gradient = _run_conv2d(gradient, weight.transpose(0, 1).flip(2), None, ctx.dilation)
        return rows_gradient.index_fill_(0, gap_rows, 0), None, weight_gradient, transposed.sum(1), None


def apply_linear(layer: nn.Module, rows: Tensor) -> Tensor:
    """Return `layer(rows)`. The layer stays a plain `nn.Linear`, which inference may replace or quantize."""
    return _OneDnnLinear.apply(rows, layer.weight, layer.bias) if _is_fp32_cpu_training(rows) else layer(rows)


def _convolve(rows: Tensor, gap_rows: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    """Convolve with zeros in `gap_rows`. Without a gradient, they are zeroed in place."""
    if _is_fp32_cpu_training(rows):
        return _OneDnnConv.apply(rows, gap_rows, weight, bias, dilation)
    fill = rows.index_fill if torch.is_grad_enabled() else rows.index_fill_
    return _run_conv2d(fill(0, gap_rows, 0), weight, bias, dilation)


class PackedConv(nn.Conv1d):
    def __init__(self, input_size: int, output_size: int, *, dilation: int = 1) -> None:
        super().__init__(input_size, output_size, 3, padding=dilation, dilation=dilation)

    def forward(self, rows: Tensor, gap_rows: Tensor) -> Tensor:  # type: ignore[override]
        return _convolve(rows, gap_rows, self.weight, self.bias, self.dilation[0])


class PackedConvTranspose(nn.ConvTranspose1d):
    """At stride 1, a transposed convolution is a convolution with its kernel mirrored."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__(input_size, output_size, 3, padding=1)

    def forward(self, rows: Tensor, gap_rows: Tensor) -> Tensor:  # type: ignore[override]
        return _convolve(rows, gap_rows, self.weight.transpose(0, 1).flip(2), self.bias, 1)
