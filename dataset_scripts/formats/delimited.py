"""CSV and TSV, with whichever delimiter gives the most plausible header."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from .. import limits
from ..errors import InputError
from ..tables.headers import MAX_ROWS_BEFORE_HEADER, Header, Layout, is_empty, read_data_rows
from ..tables.rows import Row

# The first stands for no delimiter: in a table of one column, a comma is part of the text.
_DELIMITERS = "\x1f\t;,|"
_MAX_HEAD_LINES = 200
_MAX_HEAD_LINE_LENGTH = 10_000
_IDENTIFIER = re.compile(r"[\w.-]*\d[\w.-]*")


def read_delimited_rows(lines: Iterator[str], name: str, layout: Layout) -> Iterator[Row | InputError]:
    """Yield each data row, or the error of a bad one.

    Raises:
        InputError: There is no header with the required column, or a cell is over the limit.
    """
    head = read_head_lines(lines)
    if (match := find_delimiter(head, layout)) is None:
        raise layout.required.build_missing_error(name) if "".join(head).strip() else InputError(f"{name} is empty.")
    header, delimiter = match
    layout.check(header.names, name)
    is_padded = _is_padded(head, delimiter, header)
    for row in read_data_rows(header, _parse_rows(chain(head, lines), delimiter, name, is_padded, header.width)):
        if isinstance(row, Row) and len(row.cells) > header.width and not is_empty(row.cells[header.width :]):
            yield InputError(
                f"{row.location}: {len(row.cells)} cells under a header of {header.width};"
                " put quotes around a cell that holds the delimiter."
            )
        else:
            yield row


def read_head_lines(lines: Iterator[str]) -> list[str]:
    """Consume and return the lines by which a file's format and header are detected."""
    head, length = [], 0
    for line in islice(lines, _MAX_HEAD_LINES):
        head.append(line)
        if (length := length + len(line)) > limits.MAX_TEXT_LENGTH:
            break
    return head


def find_delimiter(head: list[str], layout: Layout) -> tuple[Header, str] | None:
    """Return the header and the delimiter of a table that starts with the lines `head`, if it has a header."""
    grids = {delimiter: _parse_head(head, delimiter, is_padded=True) for delimiter in _DELIMITERS}
    headers = {delimiter: header for delimiter, rows in grids.items() if (header := layout.find_header(rows))}
    if not headers:
        return None

    def get_rank(delimiter: str) -> tuple[int, ...]:
        # Without a header, the earlier delimiter wins: descriptions hold commas more often than tabs.
        header = headers[delimiter]
        return header.rank if header.known_column_count else (0, 0, -header.rows_before_data)

    best = max(headers, key=get_rank)
    if any(layout.is_title(headers[best], rows) for rows in grids.values()):
        return None
    return headers[best], best


def _parse_head(head: list[str], delimiter: str, *, is_padded: bool) -> list[list[str]]:
    rows = _parse_rows((line[:_MAX_HEAD_LINE_LENGTH] for line in head), delimiter, "", is_padded)
    return [[] if isinstance(row, InputError) else row[1] for row in islice(rows, MAX_ROWS_BEFORE_HEADER)]


def _is_padded(head: list[str], delimiter: str, header: Header) -> bool:
    """Under the header `id, text` a space follows each comma. Otherwise it is text, and offsets count it."""
    rows = _parse_head(head, delimiter, is_padded=False)[: header.rows_before_data]
    return bool(rows) and len(rows[-1]) > 1 and all(cell.startswith(" ") for cell in rows[-1][1:])


def _parse_rows(
    lines: Iterable[str], delimiter: str, name: str, is_padded: bool, width: int = 0
) -> Iterator[tuple[str, list[str]] | InputError]:
    """Yield the location and cells of each non-empty row. Rows are numbered as a spreadsheet shows them."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_LENGTH))
    record_lines: list[str] = []
    reader = csv.reader(
        _record_lines(lines, record_lines), delimiter=delimiter, strict=True, skipinitialspace=is_padded
    )
    row_number = 0
    while True:
        record_lines.clear()
        row_number, line_number = row_number + 1, reader.line_num + 1
        location = _format_location(name, row_number, line_number)
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.record_too_long_error(location) from None
            cells = None

        is_suspect = cells is None or len(record_lines) > 1
        if is_suspect and _are_unquoted_rows(record_lines, delimiter, width):
            if delimiter == "\t":  # many programs write TSV without any quoting
                for offset, line in enumerate(record_lines):
                    if line.strip():
                        location = _format_location(name, row_number + offset, line_number + offset)
                        yield location, line.rstrip("\r\n").split("\t")
                row_number += len(record_lines) - 1
                continue
            cells = None
        if cells is None:
            yield InputError(
                f"{location}: a quote is misplaced or not closed, so up to line {reader.line_num} is unread."
            )
        elif not is_empty(cells):
            yield location, cells


def _record_lines(lines: Iterable[str], record: list[str]) -> Iterator[str]:
    for line in lines:
        record.append(line)
        yield line


def _format_location(name: str, row_number: int, line_number: int) -> str:
    return f"{name}, row {row_number}" + (f" (line {line_number})" if line_number != row_number else "")


def _are_unquoted_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Return whether `lines` are complete rows that a stray quote has merged, rather than one multi-line cell."""
    if width < 2 or any(line.count(delimiter) != width - 1 for line in lines if line.strip()):
        return False
    rows = [line.rstrip("\r\n").split(delimiter) for line in lines if line.strip()]
    if delimiter == "\t" and (width > 2 or len(rows) == 1):
        return True
    # Prose has commas too, so a column of similar ids or codes must confirm the rows.
    is_prose = any(cell.startswith(" ") for cells in rows[1:] for cell in cells)
    return not is_prose and any(map(_is_identifier_column, zip(*rows, strict=True)))


def _is_identifier_column(cells: tuple[str, ...]) -> bool:
    shapes = {re.sub(r"\d+", "0", cell) for cell in cells}
    is_uniform = len(shapes) == 1 or (len(set(map(len, cells))) == 1 and len(cells[0]) >= 8)
    return is_uniform and all(map(_IDENTIFIER.fullmatch, cells))
