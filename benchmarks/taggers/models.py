"""The neural peers: the tagger's model, with another backbone between its embeddings and its CRF.

Shapes: n tokens in r rows, b segments of at most t tokens, h hidden size, k tags.
"""

from functools import cache, partial
from typing import Any

import numpy as np
import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from medlabel.configuration.configuration_fcn_crf import FcnCrfConfig
from medlabel.modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from medlabel.modeling.fcn_crf.processing_fcn_crf import FcnCrfProcessor, NetworkInputs
from medlabel.modeling.fcn_crf.tokens import Tokens
from medlabel.modeling.runtime.dropout import Dropout

from .lattice_lstm import Lattice
from .lexicon import Lexicon, Words
from .lgn import LexiconGraph

WORD_SIZE = 50

_build_lexicon = cache(Lexicon)


class Padding:
    """Converts packed segments to rows of [b, t], forwards and backwards. Padding comes last in both."""

    def __init__(self, inputs: NetworkInputs) -> None:
        offsets, self.token_rows = inputs["segment_offsets"], inputs["token_rows"]
        self.lengths = offsets.diff()
        steps = torch.arange(int(self.lengths.max()), device=offsets.device)
        self.token_indices = (steps < self.lengths[:, None]).flatten().nonzero()[:, 0]  # [n] in [b * t]
        positions = steps.minimum(self.lengths[:, None] - 1)
        self.forwards, self.backwards = offsets[:-1, None] + positions, offsets[1:, None] - 1 - positions

    def pad(self, rows: Tensor) -> list[Tensor]:
        return [nn.functional.embedding(self.token_rows[order], rows) for order in (self.forwards, self.backwards)]

    def pack(self, forwards: Tensor, backwards: Tensor) -> Tensor:
        indices = self.token_indices
        mirrored = indices[self.backwards.flatten()[indices]]
        halves = (forwards.flatten(0, 1).index_select(0, indices), backwards.flatten(0, 1).index_select(0, mirrored))
        return torch.cat(halves, -1)  # [n, 2h]


class BiLstm(nn.Module):
    """Two unidirectional LSTMs: on a CPU a packed sequence would not use the fused kernel."""

    def __init__(self, config: FcnCrfConfig, input_size: int) -> None:
        super().__init__()
        self.input_dropout, self.dropout = Dropout(config.input_dropout), Dropout(config.dropout)
        self.directions = nn.ModuleList(nn.LSTM(input_size, config.hidden_size, batch_first=True) for _ in range(2))
        self.scorer = nn.Linear(2 * config.hidden_size, config.num_levels * len(config.tags))
        self.level_count = config.num_levels

    def forward(self, embeddings: Tensor, inputs: NetworkInputs) -> list[Tensor]:
        padding = Padding(inputs)
        padded_inputs = padding.pad(self.input_dropout(embeddings))
        states = [lstm(padded)[0] for lstm, padded in zip(self.directions, padded_inputs, strict=True)]
        return list(self.scorer(self.dropout(padding.pack(*states))).chunk(self.level_count, 1))


@strict
class WordListConfig(FcnCrfConfig):
    words: list[str] | tuple[str, ...] = ()  # those with a vector of their own


class WordListProcessor(FcnCrfProcessor):
    """Adds each segment's dictionary matches to the inputs, as `words`."""

    def make_inputs(self, tokens: Tokens) -> Any:
        segments = np.split(tokens.characters[tokens.character_offsets[:-1]], tokens.segment_offsets[1:-1])
        words = _build_lexicon(tuple(self.config.words)).match(["".join(map(chr, ids.tolist())) for ids in segments])
        return {**super().make_inputs(tokens), "words": list(words)}


class WordListNetwork(nn.Module):
    def __init__(self, config: WordListConfig, input_size: int, direction_class: type[nn.Module]) -> None:
        super().__init__()
        self.lexicon = _build_lexicon(tuple(config.words))
        self.word_vectors = nn.Embedding(self.lexicon.size, WORD_SIZE)
        self.input_dropout, self.dropout = Dropout(config.input_dropout), Dropout(config.dropout)
        sizes = {"character_size": input_size, "word_size": WORD_SIZE, "hidden_size": config.hidden_size}
        self.directions = nn.ModuleList(direction_class(**sizes) for _ in range(2))
        self.scorer = nn.Linear(2 * config.hidden_size, config.num_levels * len(config.tags))
        self.level_count = config.num_levels

    def forward(self, embeddings: Tensor, inputs: Any) -> list[Tensor]:
        padding, words = Padding(inputs), Words(*inputs["words"])
        word_vectors = self.input_dropout(self.word_vectors(words.ids))
        directed_inputs = padding.pad(self.input_dropout(embeddings)), (words, words.mirror(padding.lengths))
        states = [
            direction(characters, padding.lengths, matches, word_vectors)
            for direction, characters, matches in zip(self.directions, *directed_inputs, strict=True)
        ]
        return list(self.scorer(self.dropout(padding.pack(*states))).chunk(self.level_count, 1))


class EncoderScorer(nn.Module):
    """One linear layer over the encoder's states, which are the last channels of the embeddings."""

    def __init__(self, config: FcnCrfConfig, input_size: int) -> None:
        super().__init__()
        self.dropout, self.level_count = Dropout(0.1), config.num_levels
        self.scorer = nn.Linear(config.encoder_config.hidden_size, config.num_levels * len(config.tags))

    def forward(self, embeddings: Tensor, inputs: NetworkInputs) -> list[Tensor]:
        states = embeddings[inputs["token_rows"], -self.scorer.in_features :]
        return list(self.scorer(self.dropout(states)).chunk(self.level_count, 1))


class BertCrfModel(FcnCrfModel):
    backbone_class = EncoderScorer


class BiLstmCrfModel(FcnCrfModel):
    backbone_class = BiLstm


class LatticeLstmModel(FcnCrfModel):
    config_class = WordListConfig
    processor_class = WordListProcessor
    backbone_class = partial(WordListNetwork, direction_class=Lattice)


class LgnModel(LatticeLstmModel):
    backbone_class = partial(WordListNetwork, direction_class=LexiconGraph)
