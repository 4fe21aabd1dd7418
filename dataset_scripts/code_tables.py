"""The user's own tables of code descriptions and synonyms."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .files import get_extension, read_lines, read_numbered_lines
from .formats.delimited import find_delimiter, read_head_lines
from .formats.jsonl import parse_json
from .formats.registry import TABLE_EXTENSIONS, find_files, read_rows_strict
from .limits import join_within_record_limit
from .tables.code_cells import CodeCell, get_code_cells, normalize_cells, resolve_system
from .tables.columns import ADDITIONAL_CODE, DESCRIPTION, TABLE_CODE, TERM, Column
from .tables.headers import Layout
from .tables.rows import Row

CodeTable = str | Path | Mapping[str, str]

_CODE_AND_TEXT = re.compile(r"\s*(?P<code>[^\s,;|\"]*\d[^\s,;|\"]*)[ \u3000]+(?P<text>[^\s,;|].*)")


class _Entry(NamedTuple):
    cell: CodeCell
    text: str
    location: str


def read_descriptions(source: CodeTable, system: str | None = None, encoding: str | None = None) -> dict[str, str]:
    """Read the description of each code. Of several for one code, the first is kept.

    Args:
        source: A mapping, or the path of a table of codes and descriptions with or without a header, of lines with
            a code and then a description, or of one JSON object.
        system: The code system; detected by default.
        encoding: The file's encoding; detected by default.

    Raises:
        InputError: The table cannot be read, or is empty.
    """
    return read_code_table(source, system, encoding)[0]


def read_code_table(
    source: CodeTable, system: str | None = None, encoding: str | None = None
) -> tuple[dict[str, str], str]:
    """Like `read_descriptions`, but also return the code system."""
    entries = _read_entries(source, DESCRIPTION, encoding)
    system = system or resolve_system({entry.cell for entry in entries}, None)
    descriptions: dict[str, str] = {}
    for text, code in _normalize_entries(entries, system):
        descriptions.setdefault(code, text)
    return descriptions, system


def read_synonyms_table(source: CodeTable, system: str, encoding: str | None = None) -> list[tuple[str, str]]:
    """Read a table of codes and terms, with any number of rows for a code.

    Args:
        source: As for `read_descriptions`. A JSON object may map a code to a list of terms.
        system: The code system.
        encoding: The file's encoding; detected by default.

    Returns:
        The distinct pairs of term and code, in file order.

    Raises:
        InputError: The table cannot be read, or is empty.
    """
    return list(dict.fromkeys(_normalize_entries(_read_entries(source, TERM, encoding), system)))


def _normalize_entries(entries: list[_Entry], system: str) -> Iterator[tuple[str, str]]:
    if system == "other":  # a label is not split at its commas
        entries = [entry._replace(cell=entry.cell._replace(in_list=True)) for entry in entries]
    elif entries and not re.search(r"\d", entries[0].cell.text):  # a header with unrecognized names
        entries = entries[1:]
    entries = [entry for entry in entries if entry.cell.fits(system)]
    codes = normalize_cells({entry.cell: entry.location for entry in entries}, system)
    return ((entry.text, code) for entry in entries for code in codes[entry.cell])


def _read_entries(source: CodeTable, column: Column, encoding: str | None) -> list[_Entry]:
    if isinstance(source, Mapping):
        return list(_parse_mapping(source, "The mapping of codes"))
    files = find_files(Path(source), (*TABLE_EXTENSIONS, ".txt"))
    entries = [entry for file in files for entry in _read_file(file, column, encoding) if entry.text]
    if not entries:
        raise InputError(f"{source} holds no code with a {column.role}.")
    return entries


def _read_file(path: Path, column: Column, encoding: str | None) -> Iterator[_Entry]:
    layout = Layout(column, (TABLE_CODE,), default_names=("code", column.role, "remark"))
    if get_extension(path) in (".json", ".txt", ""):
        lines = read_lines(path, encoding)
        head = read_head_lines(lines)
        if get_extension(path) == ".json" and "".join(head).lstrip().startswith("{"):
            yield from _parse_mapping(
                parse_json(join_within_record_limit(chain(head, lines), str(path)), str(path)), str(path)
            )
            return
        if _is_space_separated(head, layout):
            yield from _read_space_separated(path, encoding)
            return
    for row in read_rows_strict(path, layout, encoding):
        text = row.get_text(column).strip()
        yield from (_Entry(cell, text, row.location) for cell in _get_cells(row))


def _parse_mapping(mapping: Mapping[str, object], name: str) -> Iterator[_Entry]:
    for code, value in mapping.items():
        for text in value if isinstance(value, list) else [value]:
            if not isinstance(text, str):
                raise InputError(f"{name} must be one JSON object of codes and their descriptions, as strings.")
            yield _Entry(CodeCell(code, in_list=True), text.strip(), name)


def _get_cells(row: Row) -> list[CodeCell]:
    """China's tables give the asterisk code of a pair, or a tumour's morphology, in a column of additional codes."""
    cells = get_code_cells(row, TABLE_CODE)
    if (additional_code := row.get_key(ADDITIONAL_CODE)) is None:
        return cells
    if len(cells) == 1 and additional_code.endswith("*"):
        return [CodeCell(f"{cells[0].text.strip().rstrip('+†')}+{additional_code}")]
    return cells or [CodeCell(additional_code)]


def _is_space_separated(head: list[str], layout: Layout) -> bool:
    """CMS and CHS-DRG publish a code, spaces and a description on each line."""
    lines = [line.rstrip() for line in head if line.strip()]
    match = find_delimiter(head, layout)
    has_header = match is not None and match[0].known_column_count > 1
    return not has_header and sum(bool(_CODE_AND_TEXT.fullmatch(line)) for line in lines) > len(lines) / 2


def _read_space_separated(path: Path, encoding: str | None) -> Iterator[_Entry]:
    has_started = False
    for location, line in read_numbered_lines(path, encoding):
        if match := _CODE_AND_TEXT.fullmatch(line):
            has_started = True
            yield _Entry(CodeCell(match["code"], in_list=True), match["text"].strip(), location)
        elif line.strip() and has_started:
            raise InputError(f"{location}: expected a code, a space and a description.")
