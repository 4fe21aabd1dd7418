"""Splits a stream into chunks of bounded size, the unit of work of a job and of the service."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

CHARACTERS_PER_CHUNK = 250_000
_CHARACTERS_PER_RESULT = 100  # the result of a blank text takes memory too


def estimate_size(text: str) -> int:
    """Return the size that `text` counts for in a chunk."""
    return len(text) + _CHARACTERS_PER_RESULT


def split_into_chunks(items: Iterable[Item], get_size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yield consecutive lists of `items`, each ending with the item that brings it to `CHARACTERS_PER_CHUNK`."""
    chunk, chunk_size = [], 0
    for item in items:
        chunk.append(item)
        chunk_size += get_size(item)
        if chunk_size >= CHARACTERS_PER_CHUNK:
            yield chunk
            chunk, chunk_size = [], 0
    if chunk:
        yield chunk
