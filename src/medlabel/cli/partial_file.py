"""The finished work of a labelling job, kept beside its output until the job ends."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from filelock import lock_descriptor

from ..dataset_scripts.errors import InputError
from ..reports.output_file import explain_full_disk

logger = logging.getLogger(__name__)

_SIGNATURE = b"medlabel partial results\n"


class PartialFile:
    """An owner-only, locked log: a signature, the job's fingerprint, then one JSON line for each finished chunk.

    As a context manager it deletes the file after success, and keeps it after an error if it holds a chunk.

    Args:
        output: The job's output path. The log is `OUTPUT.partial`.
        fingerprint: JSON values that identify the job, each under the name that a message gives it.
        is_strict: Whether the log of a different job is an error. Otherwise it is replaced.

    Raises:
        InputError: The file is locked or is not a log, or `is_strict` and the fingerprint differs.
    """

    def __init__(self, output: Path, fingerprint: Mapping[str, object], *, is_strict: bool) -> None:
        self.path = output.with_name(f"{output.name}.partial")
        self._fingerprint = fingerprint
        self._is_strict = is_strict
        self._is_replaying = False
        self._has_chunks = False

    def __enter__(self) -> Self:
        if self.path.is_symlink():
            raise InputError(f"{self.path} is a symbolic link: remove it, or choose another --output.")
        self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "r+b")
        try:
            self._read_header()
        except BaseException:
            self._file.close()
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            with explain_full_disk(self.path):
                self._file.close()
        finally:
            if not (error_type and self._has_chunks):
                self.path.unlink(missing_ok=True)
            elif not self._is_replaying:
                logger.warning("Finished work is kept in %s: repeat the command with --resume.", self.path)

    def get_or_compute(self, digest: str, compute: Callable[[], Any]) -> Any:
        """Return the stored value of the next chunk, or compute and store it.

        Args:
            digest: Identifies the chunk's input. A pipe has no other check, since it cannot be read twice.
            compute: Returns the chunk's JSON value.

        Raises:
            InputError: `is_strict`, and the stored chunk has another digest.
        """
        if self._is_replaying:
            offset = self._file.tell()
            if chunk := self._read_line():
                if chunk["digest"] == digest:
                    return chunk["value"]
                self._report_change("the input")
            self._truncate(offset)
        value = compute()
        self._append_line({"digest": digest, "value": value})
        self._has_chunks = True
        return value

    def check_exhausted(self) -> None:
        """Check that the input did not end before the stored chunks did."""
        if self._is_replaying and self._read_line():
            self._report_change("the input")

    def discard(self) -> None:
        """Delete the file at exit even after an error, for a job that has nothing to resume."""
        self._has_chunks = False

    def _read_header(self) -> None:
        if not lock_descriptor(self._file.fileno(), blocking=False):
            raise InputError(f"Another job is writing {self.path}: wait for it, or choose another --output.")
        if not _SIGNATURE.startswith(self._file.read(len(_SIGNATURE))):
            raise InputError(f"{self.path} is not medlabel's partial file: move it, or choose another --output.")
        self.path.chmod(0o600)
        stored = self._read_line()
        if stored is None or not self._file.peek(1):
            if self._is_strict:
                logger.info("No finished work in %s: starting from the first text.", self.path)
        elif changed := [
            name for name in {**stored, **self._fingerprint} if stored.get(name) != self._fingerprint.get(name)
        ]:
            self._report_change(changed[0])
        else:
            logger.info("Resuming from the finished work in %s.", self.path)
            self._is_replaying = self._has_chunks = True
            return
        self._truncate(0)
        self._file.write(_SIGNATURE)
        self._append_line(self._fingerprint)

    def _report_change(self, name: str) -> None:
        if self._is_strict:
            raise InputError(
                f"Cannot resume from {self.path}: {name} changed. Restore it, or drop --resume to start again."
            )
        logger.warning("Replacing %s, since %s changed.", self.path, name)

    def _read_line(self) -> dict[str, Any] | None:
        """Return None at the end of the file, and at a line that a crash left incomplete."""
        line = self._file.readline()
        try:
            return json.loads(line) if line.endswith(b"\n") else None
        except ValueError:
            return None

    def _truncate(self, offset: int) -> None:
        self._file.seek(offset)
        self._file.truncate()
        self._is_replaying = False

    def _append_line(self, value: Mapping[str, object]) -> None:
        with explain_full_disk(self.path):
            self._file.write(json.dumps(value).encode() + b"\n")
            self._file.flush()
