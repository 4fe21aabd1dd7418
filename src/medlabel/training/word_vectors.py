"""word2vec vectors: trained with gensim, or read from the user's file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gensim.models import KeyedVectors, Word2Vec

from ..dataset_scripts.errors import InputError


def train_vectors(sentences: Iterable[list[str]], *, size: int, seed: int, **settings: Any) -> KeyedVectors:
    """Train word2vec reproducibly.

    Args:
        sentences: Lists of words. It is iterated more than once.
        size: The length of a vector.
        seed: The random seed.
        settings: Further arguments of gensim's `Word2Vec`.
    """
    # One worker: with more, the result depends on timing, and a repeated run would differ.
    return Word2Vec(sentences, vector_size=size, seed=seed, workers=1, **{"min_count": 1} | settings).wv


def read_vectors(path: str) -> KeyedVectors:
    """Read word2vec's text format, with or without its header line, or its binary one (`.bin`).

    Raises:
        InputError: `path` is not a file in one of these formats.
    """
    if not Path(path).is_file():
        raise InputError(f"--embeddings {path} is not a file.")
    binary = ".bin" in Path(path).suffixes
    for no_header in (False, True):
        try:
            return KeyedVectors.load_word2vec_format(path, binary=binary, no_header=no_header, encoding="utf-8-sig")
        except (ValueError, EOFError, NotImplementedError):
            continue
    raise InputError(f"--embeddings {path} is not in word2vec's format.")
