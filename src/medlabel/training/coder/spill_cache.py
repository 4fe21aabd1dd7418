"""A cache for what is derived from patients' notes, which overflows to disk without leaving them readable there."""

import hashlib
import os
import secrets
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO

import numpy as np

_KEY_LENGTH = 32
_MAX_DISK_FRACTION = 0.5  # of the space that is free at the first overflow


class SpillCache:
    """Keeps values in memory up to `max_memory_bytes`, and the rest in a temporary file.

    The file has no name, and is encrypted with a SHAKE-128 keystream whose key exists only in this process's
    memory. Nothing is recoverable after the process ends, however it ends. A data loader's worker stores nothing.
    """

    def __init__(self, max_memory_bytes: int) -> None:
        self.max_memory_bytes = max_memory_bytes
        self._entries: dict[bytes, bytes | tuple[int, int]] = {}  # a value, or its offset and size in the file
        self._memory_bytes = self._file_bytes = self._max_file_bytes = 0
        self._file: IO[bytes] | None = None
        self._secret, self._owner_pid, self._lock = secrets.token_bytes(_KEY_LENGTH), os.getpid(), threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return type(self), (0,)

    def get_or_compute(self, key: bytes, compute: Callable[[], bytes]) -> bytes:
        """Return the value of `key`. `compute` is called at the first request, and again only if it found no room."""
        digest, is_owner = hashlib.sha256(key).digest(), os.getpid() == self._owner_pid
        entry = self._entries.get(digest)
        if isinstance(entry, bytes):
            return entry
        if entry is not None and is_owner:  # a forked worker would share the file's position
            return self._read(*entry)
        value = compute()
        if is_owner and self.max_memory_bytes:
            with self._lock:
                self._store(digest, value)
        return value

    def _store(self, digest: bytes, value: bytes) -> None:
        if self._memory_bytes + len(value) <= self.max_memory_bytes:
            self._entries[digest] = value
            self._memory_bytes += len(value)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._max_file_bytes = int(_MAX_DISK_FRACTION * shutil.disk_usage(tempfile.gettempdir()).free)
        if self._file_bytes + len(value) <= self._max_file_bytes:
            self._file.seek(self._file_bytes)
            self._file.write(self._apply_keystream(self._file_bytes, value))
            self._file.flush()
            self._entries[digest] = self._file_bytes, len(value)
            self._file_bytes += len(value)

    def _read(self, offset: int, size: int) -> bytes:
        assert self._file is not None
        with self._lock:
            self._file.seek(offset)
            ciphertext = self._file.read(size)
        return self._apply_keystream(offset, ciphertext)

    def _apply_keystream(self, offset: int, data: bytes) -> bytes:
        """The offset is the nonce: no two values share one."""
        keystream = hashlib.shake_128(self._secret + offset.to_bytes(8)).digest(len(data))
        return (np.frombuffer(data, np.uint8) ^ np.frombuffer(keystream, np.uint8)).tobytes()
