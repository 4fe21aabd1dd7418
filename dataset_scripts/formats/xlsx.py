"""Excel workbooks: every visible sheet that has the required column."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from ..errors import InputError
from ..files import open_package
from ..tables.headers import MAX_ROWS_BEFORE_HEADER, Layout, is_empty, read_data_rows
from ..tables.rows import Number, Row, UncalculatedFormula

logger = logging.getLogger(__name__)

_MAX_ROWS = 1_048_576
_MAX_CELL_LENGTH = 32_767


def read_xlsx_rows(path: Path, layout: Layout) -> Iterator[Row | InputError]:
    """Yield the data rows of all visible sheets, with formulas as last calculated.

    Raises:
        InputError: The workbook is damaged or over a limit, or no sheet has the required column.
    """
    with open_package(path, "an .xlsx workbook") as stream:
        sheets = [
            sheet for sheet in _load_workbook(stream, data_only=True).worksheets if sheet.sheet_state == "visible"
        ]
        load_formulas = cache(lambda: _load_workbook(stream, data_only=False))
        skipped_names, has_table = [], False
        for number, sheet in enumerate(sheets, 1):
            name = f"{path}, sheet {number}" if len(sheets) > 1 else str(path)
            rows = _read_cells(sheet, _FormulaLookup(load_formulas, sheet.title), name)
            head = list(islice(rows, MAX_ROWS_BEFORE_HEADER))
            grid = [cells for _, cells in head]
            header = layout.find_header(grid)
            if header is None or layout.is_title(header, grid):
                skipped_names += [name] if head else []
                continue
            layout.check(header.names, name)
            has_table = True
            for row in read_data_rows(header, chain(head, rows)):
                yield row if isinstance(row, InputError) else _complete_row(row, layout)
        if not has_table:
            raise layout.required.build_missing_error(str(path))
        for name in skipped_names:
            logger.warning("%s has no %s column and is skipped.", name, layout.required.role)


class _FormulaLookup:
    """openpyxl reads either results or formulas, so the formulas are read by a second pass, only as far as needed."""

    def __init__(self, load_formulas: Callable[[], Any], title: str) -> None:
        self.load_formulas, self.title = load_formulas, title
        self.rows: Iterator[tuple[Any, ...]] | None = None
        self.row_number = 0
        self.cells: tuple[Any, ...] = ()

    def has_formula(self, row_number: int, column_index: int) -> bool:
        """Row numbers must not decrease between calls."""
        self.rows = self.rows or _iterate_rows(self.load_formulas()[self.title])
        while self.row_number < row_number:
            self.row_number, self.cells = self.row_number + 1, next(self.rows)
        return bool(self.cells[column_index].data_type == "f")


def _load_workbook(stream: IO[bytes], *, data_only: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that are not read
        return openpyxl.load_workbook(stream, read_only=True, data_only=data_only, keep_links=False)


def _iterate_rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some exporters state the wrong size
    return iter(sheet.iter_rows())


def _read_cells(sheet: Any, formulas: _FormulaLookup, name: str) -> Iterator[tuple[str, list[str]]]:
    for number, row in enumerate(_iterate_rows(sheet), 1):
        if number > _MAX_ROWS:
            raise InputError(f"{name} has more rows than Excel's {_MAX_ROWS:,}.")
        cells = [
            UncalculatedFormula("=")
            if _lacks_result(cell) and formulas.has_formula(number, index)
            else _format_cell(cell)
            for index, cell in enumerate(row)
        ]
        if not is_empty(cells):
            yield f"{name}, row {number}", cells


def _lacks_result(cell: Any) -> bool:
    """Libraries that write formulas store no result, or 0. A calculated empty string has another data type."""
    return cell.data_type == "n" and cell is not EMPTY_CELL and not cell.value


def _format_cell(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type != "n":
        return unescape(str(cell.value))
    digits = f"{cell.value:.15g}"
    # The format `000` shows 7 as 007.
    return Number(digits.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format) else digits)


def _complete_row(row: Row, layout: Layout) -> Row:
    """A sheet omits a row's trailing empty cells, and stores a text such as `120` as a number."""
    cells = row.cells + [""] * (len(row.header) - len(row.cells))
    if layout.required.role != "codes":
        for index in layout.required.matches(row.header):
            cells[index] = str(cells[index]) if isinstance(cells[index], Number) else cells[index]
            if len(cells[index]) == _MAX_CELL_LENGTH:
                logger.warning("%s: the text fills an Excel cell, so Excel has probably truncated it.", row.location)
    return Row(row.location, row.header, cells)
