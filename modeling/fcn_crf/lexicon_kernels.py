"""Compiled lookups of tokens, bigrams, affixes and phrases by key: a 64-bit hash of their characters."""

import numba
import numpy as np

from ..runtime.jit import compile_kernel

HASH_MULTIPLIER = 0x5851F42D4C957F2D  # saved models store keys, so the hash is part of the format


@numba.njit(inline="always")
def _extend_key(key: int, characters: np.ndarray, start: int, end: int) -> int:
    for index in range(start, end):
        key = (key + np.int64(characters[index])) * HASH_MULTIPLIER  # type: ignore[assignment]
        key ^= (key >> 32) & 0xFFFFFFFF
    return key


@numba.njit(inline="always")
def _find_id(table: np.ndarray, key: int) -> int:
    """Return 1 + the key's index in the sorted table, or 0. Interpolation search suits uniform hashes."""
    size = len(table)
    if size == 0 or key == 0:
        return 0
    index = min(int((key / 2.0**64 + 0.5) * size), size - 1)
    for _ in range(2):
        index = max(0, min(index + int((float(key) - float(table[index])) / 2.0**64 * size), size - 1))
    while index > 0 and table[index] > key:
        index -= 1
    while index < size - 1 and table[index] < key:
        index += 1
    return index + 1 if table[index] == key else 0


@compile_kernel
def hash_spans(characters: np.ndarray, starts: np.ndarray, ends: np.ndarray, salt: int) -> np.ndarray:
    """Return the key of each span of `characters`. An empty span's key is 0, which no table holds."""
    keys = np.zeros(len(starts), np.int64)
    for index in range(len(starts)):
        if starts[index] < ends[index]:
            keys[index] = _extend_key(salt, characters, starts[index], ends[index])
    return keys


@compile_kernel
def look_up_ids(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return 1 + each key's index in the sorted `table`, or 0 for an unknown key."""
    ids = np.empty(len(keys), np.int64)
    for index in range(len(keys)):
        ids[index] = _find_id(table, keys[index])
    return ids


@compile_kernel
def match_phrases(
    table: np.ndarray,
    is_entity: np.ndarray,
    characters: np.ndarray,
    character_offsets: np.ndarray,
    segment_offsets: np.ndarray,
) -> np.ndarray:
    """Return the token spans [m, 2] of all the phrases that lie within one segment.

    `table` also holds every prefix of a phrase, like a trie. `is_entity` marks the complete phrases.
    """
    boundaries = []
    for segment in range(len(segment_offsets) - 1):
        for start in range(segment_offsets[segment], segment_offsets[segment + 1]):
            key = 0
            for end in range(start + 1, segment_offsets[segment + 1] + 1):
                key = _extend_key(key, characters, character_offsets[end - 1], character_offsets[end])
                phrase_id = _find_id(table, key)
                if phrase_id == 0:
                    break
                if is_entity[phrase_id - 1]:
                    boundaries.append(start)
                    boundaries.append(end)
    return np.array(boundaries, np.int64).reshape(-1, 2)
