"""Finds files, and reads them as text in any encoding, gzipped or not."""

import codecs
import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import chardet

from . import limits
from .errors import InputError

STDIN = Path("-")
_HEAD_BYTES = 1 << 20
# How many characters of a short text in a multi-byte encoding may also be valid UTF-8.
_MAX_UTF8_BY_CHANCE = 8


def get_extension(path: Path) -> str:
    """Return `.csv` for `Notes.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def strip_extension(path: Path) -> Path:
    """Return `Notes` for `Notes.CSV.gz`."""
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix("")


def get_display_name(path: Path) -> str:
    """Return the name of a file in messages."""
    return "standard input" if path == STDIN else str(path)


def list_files(path: Path) -> list[Path]:
    """Return the file itself, or the files at any depth in a directory, less hidden files and Office's lock files.

    Raises:
        InputError: `path` does not exist.
    """
    if path != STDIN and not path.exists():
        raise InputError(f"{path} does not exist.")
    if path == STDIN or not path.is_dir():
        return [path]
    files = []
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith((".", "~$", "__MACOSX")):
            files += list_files(entry) if entry.is_dir() and not entry.is_symlink() else [entry]
    return files


def get_file_id(file: Path, root: Path) -> str:
    """Return the path of `file` without its extension, relative to `root`, the file or directory that the user gave."""
    return strip_extension(file).name if file == root else strip_extension(file).relative_to(root).as_posix()


def find_corpus_file(directory: Path, *names: str) -> Path:
    """Return the first of `names` that exists in a corpus's directory, or raise `InputError`."""
    for name in names:
        if (directory / name).exists():
            return directory / name
    raise InputError(f"{directory} has no {names[0]}: --data_dir must be the corpus's own directory.")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file or standard input, decompressing a `.gz` file."""
    if path == STDIN:
        yield sys.stdin.buffer
    elif path.suffix.lower() == ".gz":
        _check_gzip(path)
        with gzip.open(path) as stream:
            yield cast(IO[bytes], stream)
    else:
        with path.open("rb") as stream:
            yield stream


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    """Open a text file, keeping its line endings. An undecodable byte becomes a surrogate, which `check_text` finds."""
    with open_bytes(path) as stream, _decode_stream(stream, encoding, get_display_name(path)) as text_stream:
        yield text_stream


def decode_bytes(content: bytes, encoding: str | None, location: str) -> str:
    """Decode embedded content as `open_text` decodes a file."""
    with _decode_stream(io.BytesIO(content), encoding, location) as stream:
        return stream.read()


@contextmanager
def replace_errors(location: str, format_name: str) -> Iterator[None]:
    """Replace the errors of a library that parses a format, as they may quote the content."""
    try:
        yield
    except InputError:
        raise
    except Exception:
        raise InputError(f"{location} is damaged, protected by a password or not {format_name}.") from None


@contextmanager
def open_package(path: Path, format_name: str) -> Iterator[IO[bytes]]:
    """Open a file for a library that parses a binary format, after checking the expanded size of a ZIP container."""
    with open_bytes(path) as stream, replace_errors(str(path), format_name):
        limits.check_expansion(get_unzipped_size(stream), path.stat().st_size, str(path))
        yield stream


def get_unzipped_size(stream: IO[bytes]) -> int:
    """Return the total size of a ZIP archive's members, or 0 for any other content, and rewind `stream`."""
    size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) if zipfile.is_zipfile(stream) else 0
    stream.seek(0)
    return size


def check_encoding(encoding: str) -> str:
    """Return the codec for `encoding`. A file that starts in ASCII may continue in UTF-8, with or without a BOM.

    Raises:
        InputError: `encoding` is not a text encoding.
    """
    try:
        "".encode(encoding)
        return "utf-8-sig" if codecs.lookup(encoding).name in ("ascii", "utf-8") else encoding
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a known text encoding.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read a file that is one text."""
    with open_text(path, encoding) as stream:
        return check_text(stream.read(limits.MAX_TEXT_LENGTH + 1), get_display_name(path))


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Stream the lines of a file, with their line endings."""
    with open_text(path, encoding) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.MAX_RECORD_LENGTH + 1), ""), 1):
            if len(line) > limits.MAX_RECORD_LENGTH:
                raise limits.record_too_long_error(f"{get_display_name(path)}, line {number}")
            yield line


def read_numbered_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Stream the location and the checked text of each line, without its line ending."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        location = f"{path}, line {number}"
        yield location, check_text(line.rstrip("\r\n"), location)


def check_text(text: str, location: str) -> str:
    """Return `text`, or raise `InputError` if it is too long or holds bytes that could not be decoded."""
    limits.check_text_length(len(text), location)
    if not text.isascii():
        try:
            text.encode()
        except UnicodeError:
            raise InputError(f"{location}: some characters cannot be decoded; name the --encoding.") from None
    return text


@contextmanager
def _decode_stream(stream: IO[bytes], encoding: str | None, name: str) -> Iterator[IO[str]]:
    head = stream.read(_HEAD_BYTES)
    encoding = check_encoding(encoding or _detect_encoding(head, name))
    rewound = io.BufferedReader(_PrefixedStream(head, cast(io.BufferedIOBase, stream)))
    try:
        yield io.TextIOWrapper(rewound, encoding, "surrogateescape", newline="")
    except UnicodeError:
        raise InputError(f"{name} is not valid {encoding}: name its --encoding.") from None


def _detect_encoding(head: bytes, name: str) -> str:
    # With DOS and mainframe code pages as candidates, a short `50 µg` in Windows-1252 is misread.
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(head, encoding_era=era, prefer_superset=True, max_bytes=_HEAD_BYTES)["encoding"]
    if encoding is None or (head.isascii() and b"\0" not in head):
        return "utf-8"
    if not encoding.lower().startswith("utf"):
        _check_not_damaged_utf8(head, encoding, name)
    return encoding


def _check_not_damaged_utf8(head: bytes, encoding: str, name: str) -> None:
    """Any bytes are valid in some code page, so one stray byte would garble every accent of a UTF-8 file."""
    as_utf8 = head.decode(errors="replace")
    invalid_count = as_utf8.count("\ufffd")
    valid_count = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - invalid_count
    is_multibyte = len(head.decode(encoding, "replace")) < len(head)
    if valid_count > invalid_count + is_multibyte * _MAX_UTF8_BY_CHANCE:
        raise InputError(f"{name} mixes UTF-8 with other bytes: --encoding utf-8 names the rows at fault.")


def _check_gzip(path: Path) -> None:
    """Only decompressing a gzip file gives its true size; that costs little beside inference."""
    stored_bytes = path.stat().st_size
    try:
        with gzip.open(path) as stream:
            while stream.read(_HEAD_BYTES):
                limits.check_expansion(stream.tell(), stored_bytes, str(path))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged, cut short or not a gzip file.") from None


class _PrefixedStream(io.RawIOBase):
    """A stream with its first bytes put back, as a pipe cannot seek."""

    def __init__(self, head: bytes, remainder: io.BufferedIOBase) -> None:
        self.head, self.remainder = io.BytesIO(head), remainder

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self.head.readinto(buffer) or self.remainder.readinto1(buffer)
