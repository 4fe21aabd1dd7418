"""Adversarial training (Miyato et al. 2017): a second pass over each batch, with perturbed embeddings."""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn.functional import normalize

PERTURBATION_NORM = 0.4  # about a tenth of the initial norm of a token's embedding


def iterate_adversarial_passes(embeddings: nn.Module, progress: float, adversarial_fraction: float) -> Iterator[None]:
    """Yield before each forward and backward pass over one batch.

    Args:
        embeddings: The module whose output the second pass moves along the first pass's gradient.
        progress: The completed fraction of training.
        adversarial_fraction: The fraction of steps, the last ones, that make the second pass.
    """
    if progress < 1 - adversarial_fraction:
        yield
        return
    clean_outputs: list[Tensor] = []

    def record_output(module: nn.Module, inputs: object, output: Tensor) -> None:
        output.retain_grad()
        clean_outputs.append(output)

    def perturb_output(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        gradient = clean_outputs.pop(0).grad
        assert gradient is not None
        # A confident token's gradient is tiny, and in fp16 any may overflow until the loss scale has settled.
        return output.add(normalize(gradient, eps=1e-20).nan_to_num_(), alpha=PERTURBATION_NORM)

    for hook in (record_output, perturb_output):
        with embeddings.register_forward_hook(hook):
            yield
