"""Runs the network over processed notes, and turns its outputs into calibrated scores with evidence.

Shapes: b notes, L scored codes, k evidence spans, d hidden size.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize
from transformers.utils import ModelOutput

from ...configuration.configuration_dlac import DlacConfig
from ..runtime.encoder_batching import run_encoder
from .chunking import batch_chunks
from .head_outputs import HeadOutput
from .label_index import LabelTensors, build_label_tensors
from .network_dlac import DlacNetwork, NetworkOutput, encode_tokens
from .network_inputs import NetworkInputs, move_to_device
from .processing_dlac import DlacProcessor

EMPTY_NOTE_LOGIT = -100.0
_AUXILIARY_LOSS_WEIGHT = 0.3


@dataclass
class DlacOutput(ModelOutput):
    """The result of `DlacModel.forward`.

    Attributes:
        loss: Present with `labels`.
        logits: `[b, L]`, calibrated except in training mode.
        evidence_spans: `[b, L, k, 2]`, half-open character offsets.
        attributions: `[b, L, k]`, the support of each span. A span with none has an attribution of 0 or less.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    evidence_spans: Tensor | None = None
    attributions: Tensor | None = None


@dataclass(frozen=True)
class ScoredCodes:
    """The codes that a call scores, with the processor that matches them and their tensors on the device."""

    codes: list[str]
    processor: DlacProcessor
    tensors: LabelTensors


def prepare_codes(
    processor: DlacProcessor, encoder: nn.Module, codes: Sequence[str], descriptions: Mapping[str, str]
) -> ScoredCodes:
    """Return what is needed to score `codes`. Those that the model was not trained on need `descriptions`.

    Raises:
        ValueError: There are `descriptions`, and the head cannot use them.
    """
    config = processor.config
    if descriptions and config.head != "default":
        raise ValueError(f"codes needs the default head; this model has the {config.head} head.")
    new_codes = {code: text for code, text in descriptions.items() if code not in processor.label_index.rows}
    processor = processor.add_codes(new_codes) if new_codes else processor
    new_embeddings = embed_descriptions(processor, encoder, list(new_codes.values()))
    return ScoredCodes(
        list(codes), processor, build_label_tensors(config, processor.label_index, codes, new_embeddings)
    )


@torch.no_grad()
def embed_descriptions(processor: DlacProcessor, encoder: nn.Module, descriptions: Sequence[str]) -> Tensor:
    """Return `[descriptions, d]`: the direction of the mean of each one's token states, or zeros if it is empty."""
    device = next(encoder.parameters()).device
    if not descriptions:
        return torch.zeros(0, processor.config.encoder_width, device=device)
    token_ids = processor.tokenize_descriptions(descriptions)
    if isinstance(encoder, nn.EmbeddingBag):
        states = encoder.weight[np.concatenate(token_ids)]
    else:
        states = run_encoder(encoder, move_to_device(batch_chunks(token_ids, processor.config, device.type), device))
    return normalize(torch.stack([part.sum(0) for part in states.float().split(list(map(len, token_ids)))]), dim=1)


def run_network(
    network: DlacNetwork, encoder: nn.Module, batches: Iterable[NetworkInputs], labels: LabelTensors
) -> NetworkOutput:
    """Return one row for each note of the processor's `batches`. An empty note's logits are `EMPTY_NOTE_LOGIT`.

    Args:
        network: The network.
        encoder: Its encoder, or a copy of it in another precision.
        batches: The result of the processor, on any device.
        labels: The scored codes' tensors.
    """
    outputs, note_indices = [], []
    for batch in batches:
        inputs = move_to_device(batch, labels["scored_rows"].device)
        if "hidden_states" not in inputs:
            inputs["hidden_states"] = encode_tokens(encoder, inputs)
        head, regression = network(inputs, labels)
        logits = head.logits.masked_fill(inputs["is_empty"][:, None], EMPTY_NOTE_LOGIT)
        outputs.append(NetworkOutput(head._replace(logits=logits), regression))
        note_indices.append(batch["note_indices"])
    if len(outputs) == 1:
        return outputs[0]
    segment_counts = torch.cat(note_indices).bincount().tolist()
    head = _merge_segments([output.head for output in outputs], segment_counts, network.head.merge_segments)
    regressions = [output.regression for output in outputs if output.regression is not None]
    if network.regression is None or not regressions:
        return NetworkOutput(head, None)
    return NetworkOutput(head, _merge_segments(regressions, segment_counts, network.regression.merge_segments))


def _merge_segments(
    segments: list[HeadOutput], segment_counts: list[int], merge: Callable[[HeadOutput], HeadOutput]
) -> HeadOutput:
    def concatenate(outputs: list[HeadOutput]) -> HeadOutput:
        return HeadOutput(*map(torch.cat, zip(*(output[:-1] for output in outputs), strict=True)))

    ends = np.cumsum(segment_counts).tolist()
    notes = [segments[end - count : end] for end, count in zip(ends, segment_counts, strict=True)]
    return concatenate([merge(concatenate(note)) if len(note) > 1 else note[0] for note in notes])


def calibrate_head(logits: Tensor, labels: LabelTensors, config: DlacConfig) -> Tensor:
    """Return the head's `[b, L]` logits after `config.calibration`."""
    scale, count_weight, shift = config.calibration
    return scale * logits + count_weight * labels["log_training_counts"] + shift


def mix_regression(head_logits: Tensor, regression_logits: Tensor, labels: LabelTensors, config: DlacConfig) -> Tensor:
    """Return the calibrated head's logits, mixed with the regression's for the codes that have one."""
    head_weight, regression_weight, shift = config.regression_mixture
    mixed = head_weight * head_logits + regression_weight * regression_logits + shift
    return torch.where(labels["regression_indices"] >= 0, mixed, head_logits)


def calibrate_output(output: NetworkOutput, labels: LabelTensors, config: DlacConfig) -> DlacOutput:
    """Return the final logits, with the evidence of the head followed by that of the regression."""
    head, regression = output
    logits, spans, attributions = calibrate_head(head.logits, labels, config), head.evidence_spans, head.attributions
    if regression is not None:
        logits = mix_regression(logits, regression.logits, labels, config)
        head_weight, regression_weight, _ = config.regression_mixture
        weights = (labels["regression_indices"] >= 0)[:, None] * regression_weight / head_weight / config.calibration[0]
        spans = torch.cat([spans, regression.evidence_spans], 2)
        attributions = torch.cat([attributions, weights * regression.attributions], 2)
    logits = logits.masked_fill(head.logits == EMPTY_NOTE_LOGIT, EMPTY_NOTE_LOGIT)
    return DlacOutput(logits=logits, evidence_spans=spans, attributions=attributions)


def compute_loss(head: HeadOutput, labels: Tensor) -> Tensor:
    """Return the binary cross-entropy of the head's logits against `[b, L]` labels of 0 and 1."""
    loss = binary_cross_entropy_with_logits(head.logits, labels.float())
    if head.auxiliary_logits is None:
        return loss
    auxiliary_loss = binary_cross_entropy_with_logits(head.auxiliary_logits, labels.float())
    # Summed over codes: among thousands, a mean's gradient would fall below Adam's epsilon.
    return labels.shape[1] * (loss + _AUXILIARY_LOSS_WEIGHT * auxiliary_loss)
