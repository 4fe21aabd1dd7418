"""Prediction in fp32, bf16 or int8, on the oneDNN kernels that ship with torch."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

COMPUTE_MODES = ("fp32", "bf16", "int8")
_INT8_MAX = 127
_UINT8_ZERO = 128
_ACTIVE_COMPUTE: ContextVar[str | None] = ContextVar("compute", default=None)


@contextmanager
def use_compute(compute: str | None) -> Iterator[None]:
    """Set the precision of `get_inference_module` for this thread and its `parallel_map` calls."""
    token = _ACTIVE_COMPUTE.set(compute)
    try:
        yield
    finally:
        _ACTIVE_COMPUTE.reset(token)


def get_active_compute() -> str | None:
    """Return the precision of the innermost `use_compute`, or None."""
    return _ACTIVE_COMPUTE.get()


def _cpu_supports(instructions: str) -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(instructions))


def get_default_compute(device: torch.device | str) -> str:
    """Return "bf16" where the device has instructions for it, and else "fp32": emulated bf16 is far slower."""
    device = torch.device(device)
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp32"
    return "bf16" if device.type == "cpu" and _cpu_supports("avx512_bf16") else "fp32"


def has_int8(device: torch.device | str) -> bool:
    """Without VNNI, oneDNN's 8-bit products overflow their 16-bit partial sums."""
    return torch.device(device).type == "cpu" and (_cpu_supports("avx512_vnni") or _cpu_supports("avx_vnni"))


class OneDnnLinear(nn.Linear):
    """torch gives fp32 products to MKL, which on AMD processors runs at under half of oneDNN's speed."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.in_features, linear.out_features, device="meta")
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


class Int8Linear(nn.Module):
    """Weights are scaled per output and inputs per token, so a token's result does not depend on its batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias  # some encoders read a layer's weight
        weight = linear.weight.detach().float()
        self.scales = weight.abs().amax(1).clamp_min(1e-12) / _INT8_MAX
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        quantized_weight = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(quantized_weight, None)

    def forward(self, input: Tensor) -> Tensor:
        tokens = input.detach().reshape(-1, input.shape[-1])
        # Positive floats sort like their bit patterns, and the maximum of integers is three times faster.
        bits = tokens.abs().view(torch.int16 if tokens.itemsize == 2 else torch.int32)
        max_magnitudes = bits.amax(1, keepdim=True).view(tokens.dtype)
        input_scales = max_magnitudes.clamp_min_(1e-12).div_(_INT8_MAX - 1)  # one level of headroom for bf16 rounding
        signed = (tokens / input_scales).round_().to(torch.int8)
        # Unsigned, because signed inputs send oneDNN to a reference kernel thousands of times slower.
        unsigned = signed.view(torch.uint8).add_(_UINT8_ZERO)
        output = torch.ops.onednn.qlinear_pointwise(
            *(unsigned, 1.0, _UINT8_ZERO),
            *(self.packed, self.scales, self.zero_points),
            *(None, 1.0, 0, input.dtype, "none", [], ""),
        )
        if self.bias is None:
            output.mul_(input_scales)
        else:
            torch.addcmul(self.bias, output, input_scales, out=output)
        return output.view(*input.shape[:-1], -1)


def _copy_module(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Weights that already have this type are shared. Derived buffers, such as rotary angles, stay exact."""
    converted = {}
    for tensor in module.state_dict(keep_vars=True).values():
        cast = tensor.detach().to(dtype if tensor.is_floating_point() else tensor.dtype)
        is_parameter = isinstance(tensor, nn.Parameter)
        converted[id(tensor)] = nn.Parameter(cast, requires_grad=False) if is_parameter else cast
    return copy.deepcopy(module, converted)


def convert_precision(module: nn.Module, compute: str) -> nn.Module:
    """Return a copy of `module` for inference in the precision `compute`. `module` is not modified.

    int8 applies to the linear layers; the other layers run in the device's default precision.

    Raises:
        ValueError: `compute` is unknown, or the device does not support it.
    """
    if compute not in COMPUTE_MODES:
        raise ValueError(f"compute must be one of {', '.join(COMPUTE_MODES)}, got {compute!r}.")
    device = next(module.parameters()).device
    if compute == "int8" and not has_int8(device):
        raise ValueError('compute="int8" needs an x86 processor with VNNI instructions, and device="cpu".')
    float_compute = get_default_compute(device) if compute == "int8" else compute
    # The container lets `set_submodule` replace a `module` that is itself a linear layer.
    container = nn.Sequential(_copy_module(module, torch.bfloat16 if float_compute == "bf16" else torch.float32))
    if compute == "int8" or (compute == "fp32" and device.type == "cpu" and _cpu_supports("avx2")):
        for name, layer in list(container.named_modules()):
            if type(layer) is nn.Linear:
                container.set_submodule(name, Int8Linear(layer) if compute == "int8" else OneDnnLinear(layer))
    return container.eval()[0]
