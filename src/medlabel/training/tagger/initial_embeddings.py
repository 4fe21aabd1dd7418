"""Initializes the token and bigram embeddings."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import torch

from ...dataset_scripts.errors import InputError
from ...modeling.fcn_crf.lexicon import compute_phrase_keys, compute_token_keys
from ...modeling.fcn_crf.lexicon_kernels import look_up_ids
from ...modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from ..word_vectors import train_vectors
from .key_tables import Document, tokenize_text
from .pretrained_characters import read_character_vectors

INITIAL_STD = 0.3
WORD2VEC_TOKEN_BUDGET = 4_000_000  # over all its epochs
WORD2VEC_EPOCH_RANGE = (2, 10)

_KEY_TABLES = {"tokens": "token_keys", "bigrams": "bigram_keys"}


class _IdSentences:
    """Segments as lists of ids. The ids are strings, because gensim mistakes integer words for its own indices."""

    def __init__(self, documents: Sequence[Document], table: np.ndarray, name: str) -> None:
        self.ids = [look_up_ids(table, getattr(compute_token_keys(tokens, ()), name)) for _, tokens, _ in documents]
        self.split_points = [document.tokens.segment_offsets[1:-1] for document in documents]

    def __iter__(self) -> Iterator[list[str]]:
        for ids, split_points in zip(self.ids, self.split_points, strict=True):
            yield from (list(map(str, segment.tolist())) for segment in np.split(ids, split_points))


def _standardize(vectors: np.ndarray) -> torch.Tensor:
    centred = vectors - vectors.mean(0)
    return torch.from_numpy(centred * (INITIAL_STD / (centred.std() or 1))).float()


def _match_tokens(model: FcnCrfModel, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids of the known tokens among `words`, and the index in `words` of each one's first spelling."""
    tokens = tokenize_text("\t".join(words), model.config)  # a tab ends a segment
    singles = tokens.segment_offsets[:-1][np.diff(tokens.segment_offsets) == 1]
    word_indices = np.cumsum([len(word) + 1 for word in words]).searchsorted(tokens.starts[singles], "right")
    keys = compute_phrase_keys(tokens, singles, singles + 1)
    ids, first_indices = np.unique(look_up_ids(model.lexicon.arrays["token_keys"], keys), return_index=True)
    return ids[ids > 0], word_indices[first_indices[ids > 0]]


def init_from_word2vec(
    model: FcnCrfModel, name: Literal["tokens", "bigrams"], documents: Sequence[Document], seed: int
) -> None:
    """Train skip-gram vectors on `documents`, and copy them into the embedding table `name`."""
    weight = getattr(model.network.embeddings, name).weight
    sentences = _IdSentences(documents, model.lexicon.arrays[_KEY_TABLES[name]], name)
    epochs = int(np.clip(WORD2VEC_TOKEN_BUDGET // sum(map(len, sentences.ids)), *WORD2VEC_EPOCH_RANGE))
    vectors = train_vectors(sentences, size=weight.shape[1], seed=seed, sg=1, window=3, epochs=epochs)
    weight.data[list(map(int, vectors.index_to_key))] = _standardize(vectors.vectors)


def init_from_vectors(model: FcnCrfModel, words: list[str], vectors: np.ndarray) -> None:
    """Copy the user's vectors into the token embeddings.

    Raises:
        InputError: None of `words` is a token of the model.
    """
    ids, word_indices = _match_tokens(model, words)
    if not len(ids):
        raise InputError("--embeddings has no character or word of the training text.")
    model.network.embeddings.tokens.weight.data[ids] = _standardize(vectors[word_indices])


def add_pretrained_characters(model: FcnCrfModel) -> None:
    """Add the package's Chinese character vectors to the token embeddings, keeping their variance."""
    weight = model.network.embeddings.tokens.weight.data
    characters, vectors = read_character_vectors()
    ids, character_indices = _match_tokens(model, characters)
    size = min(weight.shape[1], vectors.shape[1])
    if len(ids):
        weight[ids, :size] = (weight[ids, :size] + _standardize(vectors[character_indices, :size])) / 2**0.5
