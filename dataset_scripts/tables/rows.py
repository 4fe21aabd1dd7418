"""One row of a table or JSON file, with validated access to its values."""

import re
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..files import check_text
from .columns import Column

# How databases, R, pandas and spreadsheets export a missing value, in upper case.
NULL_VALUES = frozenset({"", "-", "NA", "N/A", "NAN", "NONE", "NULL", "(NULL)", "<NULL>", "<NA>", "\\N", "#N/A"})
_NULL_KEYS = NULL_VALUES | {".", "?", "--", "UNKNOWN", "UNK", "MISSING", "无", "未知"}
_FORMULA_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#N/A", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


class Number(str):
    """A value that was stored as a number, so that its leading and trailing zeros may be lost."""


class UncalculatedFormula(str):
    """A spreadsheet formula that was saved without its result."""


@dataclass(frozen=True, slots=True)
class Row:
    """`header` holds normalized names. An empty cell is `""`; JSON's null and an absent cell are None."""

    location: str
    header: tuple[str, ...]
    cells: list[Any]

    def get_cell(self, index: int | None) -> Any:
        """Return the value at `index`, or None if the row has no such cell."""
        value = self.cells[index] if index is not None and index < len(self.cells) else None
        if type(value) is UncalculatedFormula:
            raise InputError(
                f"{self.location}: a formula was saved without its result; open and save the workbook in a spreadsheet"
                " program."
            )
        return value

    def get(self, column: Column) -> Any:
        """Return the value in `column`, or None if the row has no such column."""
        return self.get_cell(column.find(self.header, self.location))

    def get_text(self, column: Column) -> str:
        """Return the string in a required column."""
        value = self.get(column)
        if type(value) is not str:
            if not column.matches(self.header):
                raise column.build_missing_error(self.location)
            raise InputError(f"{self.location}: the {column.role} is {'missing' if value is None else 'not a string'}.")
        if value in _FORMULA_ERRORS:
            raise InputError(f"{self.location}: a spreadsheet has replaced the {column.role} with a formula error.")
        return check_text(value, self.location)

    def get_key(self, column: Column, *, allow_rounded: bool = False) -> str | None:
        """Return an id or a group as typed, or None if it is blank or a null marker such as `NULL`."""
        value = self.get(column)
        if value is None:
            return None
        if not isinstance(value, str):
            raise InputError(f"{self.location}: the {column.role} must be a string or a number.")
        key = check_text(value.strip(), self.location)
        if not allow_rounded and _ROUNDED_NUMBER.fullmatch(key):
            raise InputError(f"{self.location}: a spreadsheet has rounded the {column.role}; export it as text.")
        return None if key.upper() in _NULL_KEYS or key in _FORMULA_ERRORS else key
