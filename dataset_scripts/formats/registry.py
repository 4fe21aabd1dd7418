"""Selects the reader for a file of texts or rows, by its extension or else its first lines."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from .. import limits
from ..errors import InputError, raise_input_error
from ..files import get_display_name, get_extension, list_files, open_bytes, read_lines
from ..tables.columns import normalize_header
from ..tables.headers import Layout
from ..tables.rows import Row
from .delimited import find_delimiter, read_delimited_rows, read_head_lines
from .documents import DOCUMENT_EXTENSIONS, HTML_EXTENSIONS, convert_document, convert_markup
from .jsonl import JSON_START, read_json_rows

logger = logging.getLogger(__name__)

JSON_EXTENSIONS = (".jsonl", ".ndjson", ".json")
TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_EXTENSIONS)

_OWN_TITLE = " · medlabel</title>".encode()
_MAX_TITLE_OFFSET = 4096
_MAX_HEADER_LENGTH = 10_000

Rows = Iterator[Row | InputError]


def find_files(path: Path, extensions: Collection[str]) -> list[Path]:
    """Return the files at or under `path` that have one of `extensions`, and log how many others were skipped.

    Raises:
        InputError: There is no such file.
    """
    files = [file for file in list_files(path) if file == path or not is_own_output(file)]
    supported = [
        file for file in files if get_extension(file) in extensions or (file == path and not get_extension(file))
    ]
    if not supported:
        problem = "holds no file" if path.is_dir() else "is not a type of file"
        raise InputError(f"{path} {problem} that medlabel reads here: it takes {', '.join(extensions)}.")
    if skipped := sum(get_extension(file) not in (".ann", ".conf") for file in set(files).difference(supported)):
        logger.warning("Skipped %d files in %s that do not end in %s.", skipped, path, ", ".join(extensions))
    return supported


def is_own_output(path: Path) -> bool:
    """Return whether a file is a page or a partial result that medlabel wrote, and so is not a note."""
    if path.suffix.lower() not in HTML_EXTENSIONS or not path.is_file():
        return path.suffix == ".partial"
    with suppress(OSError), path.open("rb") as stream:
        return _OWN_TITLE in stream.read(_MAX_TITLE_OFFSET)
    return False


def read_content(path: Path, layout: Layout, encoding: str | None) -> Rows | str:
    """Return the text of a document, or the rows of a table."""
    extension = get_extension(path)
    if extension in ("", ".txt"):
        return _read_text_or_rows(path, layout, encoding)
    if extension not in DOCUMENT_EXTENSIONS:
        return read_rows(path, layout, encoding)
    with open_bytes(path) as stream:
        content = stream.read(limits.MAX_DOCUMENT_BYTES + 1)
    limits.check_document_size(len(content), str(path))
    return convert_document(content, extension, str(path), encoding)


def read_rows(path: Path, layout: Layout, encoding: str | None) -> Rows:
    """Yield the rows of a table. A bad row is yielded as its error, so that the caller can continue."""
    # openpyxl and pyarrow are slow to import.
    if get_extension(path) == ".xlsx":
        from .xlsx import read_xlsx_rows

        return read_xlsx_rows(path, layout)
    if get_extension(path) == ".parquet":
        from .parquet import read_parquet_rows

        return read_parquet_rows(path, layout)
    lines = read_lines(path, encoding)
    head = read_head_lines(lines)
    if get_extension(path) in JSON_EXTENSIONS or JSON_START.match("".join(head)):
        return read_json_rows(chain(head, lines), str(path), layout)
    return read_delimited_rows(chain(head, lines), str(path), layout)


def read_rows_strict(path: Path, layout: Layout, encoding: str | None) -> Iterator[Row]:
    """Yield the rows of a table, or of the tables in a directory, and raise the error of the first bad row."""
    for file in find_files(path, (*TABLE_EXTENSIONS, ".txt")):
        for row in read_rows(file, layout, encoding):
            yield raise_input_error(row) if isinstance(row, InputError) else row


def _read_text_or_rows(path: Path, layout: Layout, encoding: str | None) -> Rows | str:
    """Standard input and `.txt` files may hold JSON, a table with a header, or one text."""
    name, lines = get_display_name(path), read_lines(path, encoding)
    head = read_head_lines(lines)
    if JSON_START.match("".join(head)):
        return read_json_rows(chain(head, lines), name, layout)
    has_extension = bool(get_extension(path))
    if _starts_with_header(head, layout) if has_extension else _has_header(head, layout):
        return read_delimited_rows(chain(head, lines), name, layout)
    if layout.required.explicit_name is not None and not has_extension:
        raise layout.required.build_missing_error(name)
    return convert_markup(limits.join_within_record_limit(chain(head, lines), name), name)


def _starts_with_header(head: list[str], layout: Layout) -> bool:
    """Excel saves a table as `.txt`. A note may also start with `Patient, Date, Note`, but is not tab-separated."""
    names = tuple(map(normalize_header, re.split("[\t,;|]", head[0][:_MAX_HEADER_LENGTH]))) if head else ()
    has_other_column = any(column.matches(names) for column in layout.others)
    if not has_other_column or not layout.required.matches(names):
        return False
    return layout.required.is_certain(names) or "\t" in head[0]


def _has_header(head: list[str], layout: Layout) -> bool:
    if (match := find_delimiter(head, layout)) is None:
        return False
    header = match[0]
    # A note may well have a line that reads `Summary`.
    is_expected = header.rows_before_data == 1 or layout.required.explicit_name is not None
    return header.known_column_count > 1 or (header.is_certain and is_expected)
