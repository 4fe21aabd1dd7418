"""Output files and directories: owner-only, written atomically, and never over an input."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..dataset_scripts.errors import InputError

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
_TEMPORARY_PREFIX = ".medlabel-"


def check_output(path: Path, inputs: Iterable[str | Path]) -> None:
    """Check an output file's path before any work is done.

    Args:
        path: The output file.
        inputs: The files and directories that the command reads. "-" is standard input.

    Raises:
        InputError: `path` cannot be written, or is one of `inputs`.
    """
    _check_parent(path)
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    if any(_is_read_from(path, Path(source)) for source in inputs):
        raise InputError(f"{path} is an input, or is in an input directory: choose another --output.")


def check_output_directory(path: Path) -> None:
    """Check an output directory's path before any work is done.

    Raises:
        InputError: `path` cannot be written, or exists and is not an empty directory.
    """
    _check_parent(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty directory.")


@contextmanager
def open_atomic(path: str | Path) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` when the block ends. After an error, `path` is unchanged."""
    target = Path(path).resolve()
    # The first file is unlinked, so a process that is killed leaves no text behind.
    with explain_full_disk(path), tempfile.TemporaryFile(dir=target.parent) as unlinked_file:
        yield unlinked_file
        unlinked_file.seek(0)
        descriptor, temporary_path = tempfile.mkstemp(dir=target.parent, prefix=_TEMPORARY_PREFIX)
        try:
            with os.fdopen(descriptor, "wb") as named_file:
                shutil.copyfileobj(unlinked_file, named_file)
                named_file.flush()
                os.fsync(descriptor)
            Path(temporary_path).replace(target)
        finally:
            Path(temporary_path).unlink(missing_ok=True)


def write_atomic(path: str | Path, parts: Iterable[str]) -> None:
    """Write `parts` to `path` as UTF-8. After an error, `path` is unchanged."""
    with open_atomic(path) as file:
        file.writelines(part.encode() for part in parts)


@contextmanager
def create_directory_atomic(path: Path) -> Iterator[Path]:
    """Yield an owner-only directory that becomes `path` when the block ends, and is deleted after an error."""
    target = path.resolve()
    with explain_full_disk(path), tempfile.TemporaryDirectory(dir=target.parent, prefix=_TEMPORARY_PREFIX) as directory:
        yield Path(directory)
        if target.exists():
            target.rmdir()
        Path(directory).rename(target)


@contextmanager
def explain_full_disk(path: str | Path) -> Iterator[None]:
    """Set `path` as the `filename` of a full-disk error from the block, since a failed write names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS and not error.filename:
            error.filename = str(path)
        raise


def _check_parent(path: Path) -> None:
    parent = path.resolve().parent
    if not parent.is_dir():
        raise InputError(f"The directory of {path} does not exist.")
    if not os.access(parent, os.W_OK):
        raise InputError(f"The directory of {path} is not writable.")


def _is_read_from(path: Path, source: Path) -> bool:
    if source == Path("-"):
        return os.path.samestat(path.stat(), os.fstat(0))
    if source.is_dir():
        from ..dataset_scripts.formats.registry import is_own_output  # too slow an import for `--help`

        return not is_own_output(path) and any(map(path.samefile, filter(Path.exists, source.rglob("*"))))
    return source.exists() and path.samefile(source)
