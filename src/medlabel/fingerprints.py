"""Digests that change when a model's or an input's files do."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from transformers.utils import cached_file

from .loading import find_local_directory

# Outputs and the card may be in a model directory too, and do not affect its results.
_IGNORED_EXTENSIONS = (".csv", ".html", ".jsonl", ".md", ".ndjson", ".parquet", ".partial")


def hash_files(paths: Iterable[Path]) -> str:
    """Return one digest of the names and contents of `paths`. A pipe or an unreadable file counts by name only."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.name.encode(errors="backslashreplace"))
        with suppress(PermissionError):  # the reader reports it
            if path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def hash_model(name: str) -> str:
    """Return a digest of a model directory or a starter, or the commit of a Hub model that has been loaded."""
    if (directory := find_local_directory(name)) is None:
        return Path(cached_file(name, "config.json", local_files_only=True)).parent.name
    return hash_files(sorted(path for path in directory.iterdir() if path.suffix not in _IGNORED_EXTENSIONS))
