"""The embedding of each row: its token's, its bigram's, and the sum of its orthographic features'."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from .processing_fcn_crf import FIRST_AFFIX_ID, NetworkInputs


class TokenEmbeddings(nn.Module):
    def __init__(self, config: FcnCrfConfig) -> None:
        super().__init__()
        self.feature_dropout = config.feature_dropout
        self.tokens = nn.Embedding(1 + config.token_vocab_size, config.unit_size)
        self.bigrams = nn.Embedding(1 + config.bigram_vocab_size, config.pair_size) if config.pair_size else None
        feature_count = FIRST_AFFIX_ID + config.affix_vocab_size
        self.orthographic_features = nn.Embedding(feature_count, config.clue_size) if config.clue_size else None
        self.output_size = config.unit_size + config.pair_size + config.clue_size

    def forward(self, inputs: NetworkInputs) -> Tensor:
        """Return [r, output_size]."""
        embeddings = [self._embed(self.tokens, inputs["token_ids"])]
        if self.bigrams is not None:
            embeddings.append(self._embed(self.bigrams, inputs["bigram_ids"]))
        if self.orthographic_features is not None:
            ids, table = inputs["orthographic_ids"], self.orthographic_features.weight
            weights = self._sample_keep_mask(ids).to(table.dtype) if self.training else None
            embeddings.append(
                F.embedding_bag(ids, table, inputs["orthographic_offsets"], mode="sum", per_sample_weights=weights)
            )
        return torch.cat(embeddings, dim=1)

    def _embed(self, table: nn.Embedding, ids: Tensor) -> Tensor:
        # On a CPU, the backward pass of index_select is faster than that of nn.Embedding.
        return table.weight.index_select(0, ids * self._sample_keep_mask(ids) if self.training else ids)

    def _sample_keep_mask(self, ids: Tensor) -> Tensor:
        return torch.rand(ids.shape, device=ids.device) >= self.feature_dropout
