"""The paper's description vectors: the maximum and the minimum of a description's word2vec vectors."""

import re

import numpy as np
from gensim.models import KeyedVectors

from ...dataset_scripts.terminology.code_systems import get_description, list_billable_codes
from ..word_vectors import train_vectors

_VECTOR_SIZE = 300
_MAX_DESCRIPTIONS = 20_000  # all of ICD-9's; ICD-10's 150,000 mostly repeat each other


def _split_words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if not word.isnumeric()]


def train_on_descriptions(descriptions: list[str], system: str, seed: int) -> KeyedVectors:
    """Return word vectors trained on public text only: the code system's descriptions, and `descriptions`."""
    codes = list_billable_codes(system)
    texts = [get_description(code, system) or "" for code in codes[:: len(codes) // _MAX_DESCRIPTIONS + 1]]
    return train_vectors([_split_words(text) for text in [*texts, *descriptions, "code"]], size=_VECTOR_SIZE, seed=seed)


def compute_description_vectors(descriptions: list[str], vectors: KeyedVectors, seed: int) -> np.ndarray:
    """Return `[codes, 2 * vector_size]`; a row is random for a code with no known word."""
    table = np.random.default_rng(seed).normal(0, 0.1, (len(descriptions), 2 * vectors.vector_size))
    for row, description in zip(table, descriptions, strict=True):
        if word_vectors := [vectors[word] for word in _split_words(description) if word in vectors]:
            row[:] = np.concatenate([np.max(word_vectors, 0), np.min(word_vectors, 0)])
    return table.astype(np.float32)
