"""Caches what does not change between epochs: each note's features, and a frozen encoder's hidden states."""

import pickle

import numpy as np
import torch
from torch import Tensor

from ...modeling.dlac.chunking import batch_chunks
from ...modeling.dlac.mentions import LeaveOneOutLabels
from ...modeling.dlac.modeling_dlac import DlacModel
from ...modeling.dlac.network_inputs import NetworkInputs, NoteFeatures, move_to_device
from ...modeling.dlac.processing_dlac import DlacProcessor
from ...modeling.runtime.encoder_batching import run_encoder
from .spill_cache import SpillCache

MAX_FEATURE_BYTES = 1 << 29  # in memory
MAX_STATE_BYTES = 1 << 30


class FeatureCache:
    def __init__(self, processor: DlacProcessor) -> None:
        self.processor, self.cache = processor, SpillCache(MAX_FEATURE_BYTES)

    def get_features(self, text: str, held_out: LeaveOneOutLabels | None = None) -> NoteFeatures:
        """Return `processor.extract_features` of one note."""

        def serialize_features() -> bytes:
            return pickle.dumps(self.processor.extract_features([text], held_out=[held_out]))

        return pickle.loads(self.cache.get_or_compute(f"{held_out}{text}".encode(), serialize_features))


class FrozenEncoder:
    """A model's encoder in its prediction precision, valid until the encoder's weights change."""

    def __init__(self, model: DlacModel) -> None:
        self.config, self.device = model.config, model.device
        self.encoder, self.cache = model.get_inference_encoder(), SpillCache(MAX_STATE_BYTES)

    @torch.no_grad()
    def encode_notes(self, inputs: NetworkInputs, token_ids: list[np.ndarray]) -> Tensor:
        """Return the hidden states for `inputs`, whose notes have `token_ids`."""
        if self.device.type != "cpu":  # encoding again is faster than a copy from the host
            return run_encoder(self.encoder, move_to_device(inputs["encoder_batches"], self.device))
        states = bytearray().join(map(self._get_states, token_ids))
        hidden_states = torch.frombuffer(states, dtype=torch.float16).view(-1, self.config.encoder_width)
        return hidden_states.to(next(self.encoder.parameters()).dtype)

    def _get_states(self, token_ids: np.ndarray) -> bytes:
        def serialize_states() -> bytes:  # one note at a time, so that a resumed run gets identical states
            return run_encoder(self.encoder, batch_chunks([token_ids], self.config, "cpu")).half().numpy().tobytes()

        return self.cache.get_or_compute(token_ids.tobytes(), serialize_states)
