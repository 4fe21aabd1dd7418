"""Finds a table's header below titles and empty rows, and names the cells of the data rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from .columns import Column, normalize_header
from .rows import Row

MAX_ROWS_BEFORE_HEADER = 50

Grid = Sequence[Sequence[str]]


class Header(NamedTuple):
    """A candidate header row.

    Attributes:
        names: The normalized column names; the default ones if the table has no header.
        width: The number of cells that a data row may fill.
        rows_before_data: The number of non-empty rows up to and including the header.
        known_column_count: How many of its columns the layout recognizes.
        is_certain: Whether it has the required column under its exact name.
    """

    names: tuple[str, ...]
    width: int
    rows_before_data: int
    known_column_count: int = 0
    is_certain: bool = False

    @property
    def rank(self) -> tuple[int, bool, int, int]:
        """The sort key by which the most plausible header is the greatest."""
        return self.known_column_count, self.is_certain, -self.rows_before_data, self.width


@dataclass(frozen=True)
class Layout:
    """The columns that a table is read for. `default_names` names the columns of a table that may lack a header."""

    required: Column
    others: tuple[Column, ...] = ()
    default_names: tuple[str, ...] = ()

    def find_header(self, rows: Grid) -> Header | None:
        """Return the most plausible header among the first non-empty `rows`."""
        candidates = []
        for row_number, cells in enumerate(rows, 1):
            names = tuple(map(normalize_header, cells))
            if self._has_required(names):
                known = {index for column in (self.required, *self.others) for index in column.matches(names)}
                candidates.append(Header(names, len(names), row_number, len(known), self.required.is_certain(names)))
        return max(candidates, key=lambda header: header.rank, default=None) or self._assume_header(rows)

    def is_title(self, header: Header, rows: Grid) -> bool:
        """Return whether `header`, such as a lone `Notes`, is only a title above an unrecognized header."""
        data_rows = rows[header.rows_before_data :]
        is_lone_cell = sum(map(bool, header.names)) == 1 and not header.is_certain
        return is_lone_cell and len(data_rows) > 1 and all(sum(map(bool, cells)) > 1 for cells in data_rows)

    def check(self, names: tuple[str, ...], location: str) -> None:
        """Raise `InputError` once for a missing or ambiguous column, rather than for every row."""
        if not self._has_required(names):
            raise self.required.build_missing_error(location)
        for column in (self.required, *self.others):
            if column.role != "codes":
                column.find(names, location)

    def _assume_header(self, rows: Grid) -> Header | None:
        """Apply the default names to the filled columns of the first row that is not a title."""
        for row_index, cells in enumerate(rows if self.default_names else ()):
            filled = [index for index, cell in enumerate(cells) if cell.strip()]
            if len(filled) > 1:
                has_header = any(column.matches(tuple(map(normalize_header, cells))) for column in self.others)
                if has_header or filled[-1] - filled[0] >= len(self.default_names):
                    return None
                # A row above is a title only if it does not start like a record, with an id or a code.
                first_cells = ("".join(above).split() for above in rows[:row_index])
                title_count = sum(not any(map(str.isdigit, words[0])) for words in first_cells if words)
                return Header(("",) * filled[0] + self.default_names, len(cells), title_count)
        return None

    def _has_required(self, names: tuple[str, ...]) -> bool:
        explicit_name = self.required.explicit_name
        first_of_several = self.required.with_name(explicit_name and explicit_name.split(",")[0])
        return bool(self.required.matches(names) or first_of_several.matches(names))


def is_empty(cells: Sequence[str]) -> bool:
    """Return whether all cells are blank."""
    return not any(cell.strip("\x1a \t\r\n\xa0\u3000") for cell in cells)


def read_data_rows(header: Header, rows: Iterable[tuple[str, list[str]] | InputError]) -> Iterator[Row | InputError]:
    """Yield the rows below `header`. `rows` has the location and cells of every non-empty row of the table."""
    header_cells = None
    for index, row in enumerate(rows):
        if index < header.rows_before_data:
            header_cells = None if isinstance(row, InputError) else row[1]
        elif isinstance(row, InputError):
            yield row
        elif row[1] != header_cells:  # concatenated exports repeat their header
            yield Row(row[0], header.names, row[1])
