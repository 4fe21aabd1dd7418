"""Vectors of Chinese characters, so that a tagger knows more than its corpus without any download.

They are the first principal components of the input embeddings of google-bert/bert-base-chinese (Google,
Apache-2.0). To make the file again: python -m medlabel.training.tagger.pretrained_characters
"""

from pathlib import Path

import numpy as np
from transformers import AutoModel, AutoTokenizer

from .normalization import build_character_tables

_FILE = Path(__file__).with_suffix(".npz")
_SOURCE = "google-bert/bert-base-chinese"
_SIZE = 96


def read_character_vectors() -> tuple[list[str], np.ndarray]:
    """Return the characters and their vectors."""
    with np.load(_FILE) as saved:
        return list(map(chr, saved["characters"])), saved["vectors"].astype(np.float32)


def write_character_vectors() -> None:
    """Compute the vectors from the source model, and overwrite the package's file."""
    normalized = build_character_tables(chinese=True)["normalization_table"]
    tokens = AutoTokenizer.from_pretrained(_SOURCE).get_vocab()
    points = [point for point in np.unique(normalized).tolist() if chr(point) in tokens]
    embeddings = AutoModel.from_pretrained(_SOURCE).get_input_embeddings().weight.detach().numpy()
    vectors = embeddings[[tokens[chr(point)] for point in points]]
    # The components are fitted to GB 2312's level 1, since the vectors of rare characters are hardly trained.
    is_common = [b"" < chr(point).encode("gb2312", "ignore") < b"\xd8" for point in points]
    vectors -= vectors[is_common].mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors @ np.linalg.svd(vectors[is_common], full_matrices=False).Vh[:_SIZE].T
    quantized = np.round(vectors * 127 / np.abs(vectors).max()).astype(np.int8)
    np.savez_compressed(_FILE, characters=np.array(points, np.uint16), vectors=quantized)


if __name__ == "__main__":
    write_character_vectors()
