"""Joins the notes of one admission. An equal id is not enough: ids also repeat across patients, visits and files."""

import hashlib
import logging
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import groupby, pairwise
from pathlib import Path

from dateutil.parser import parse as parse_datetime

from . import limits
from .errors import InputError, OnBadRecord
from .notes import Note, NoteReader
from .records import Evidence
from .tables.columns import DATE, ENCOUNTER, PATIENT, Column
from .tables.rows import Row

logger = logging.getLogger(__name__)

SEPARATOR = "\n\n"
# Notes that share a generic id but are further apart than this belong to different visits.
MAX_DAYS_BETWEEN_NOTES = 90


@dataclass(slots=True)
class NotePart:
    """A note, or after joining an admission. Parts with an equal `key` are joined unless their dates are far apart."""

    id: str
    text: str
    location: str
    has_id: bool
    group: str | None
    key: str
    date: str | None = None
    codes: list[str] = field(default_factory=list)
    principal: str | None = None
    evidence: list[Evidence] = field(default_factory=list)


class PartFactory:
    """Assigns consecutive notes their admission keys.

    Args:
        reader: The reader of the notes.
        is_id_explicit: Whether the user named the id column, and so vouches that it identifies an admission.
    """

    def __init__(self, reader: NoteReader, *, is_id_explicit: bool) -> None:
        self.reader, self.is_id_explicit = reader, is_id_explicit
        self.previous: tuple[Path, NotePart] | None = None
        self.previous_encounter: str | None = None

    def create_part(self, note: Note, file: Path, *, has_one_code_per_row: bool = False) -> NotePart:
        """Return `note` with its key. With `has_one_code_per_row`, a row with no id may repeat the one above."""
        visit, note_date = self._identify_visit(note, file)
        key = repr((note.id, note.group, visit))
        part = NotePart(note.id, note.text, note.location, note.has_id, note.group, key, note_date)
        if self.previous is not None and self.previous[0] == file:
            previous = self.previous[1]
            is_repeated = note.text == previous.text
            if note.has_id:
                is_continuation = note.id == previous.id and (is_repeated or not note.text.strip())
            else:
                is_continuation = has_one_code_per_row and is_repeated and not previous.has_id
            # A row may leave blank the cells that it shares with the row above.
            if is_continuation and note.group in (None, previous.group) and self._is_same_encounter(note):
                return replace(part, id=previous.id, group=previous.group, key=previous.key, date=previous.date)
        self.previous, self.previous_encounter = (file, part), _get_optional_key(note.row, ENCOUNTER)
        return part

    def _is_same_encounter(self, note: Note) -> bool:
        return _get_optional_key(note.row, ENCOUNTER) in (None, self.previous_encounter)

    def _identify_visit(self, note: Note, file: Path) -> tuple[tuple[str | None, ...], str | None]:
        """Return what distinguishes the visits that share this note's id, and the note's date if that matters."""
        if note.row is not None and _is_reviewed(note.row):  # the review page saves whole admissions
            return (note.location,), None
        if note.row is None or not note.has_id or self.is_id_explicit:
            return (), None
        header = note.row.header
        id_indices = self.reader.id.matches(header)
        if ENCOUNTER.matches((header[id_indices[0]],)):
            return (), None
        encounter, note_date = _get_optional_key(note.row, ENCOUNTER), _get_optional_key(note.row, DATE)
        repeats_group = note.id == note.group and self.reader.group.matches(header)[:1] != id_indices
        if repeats_group or id_indices[0] in PATIENT.matches(header):
            return (encounter, note_date, hashlib.sha256(note.text.encode()).hexdigest()), None
        # Without a patient, nothing shows that row 1 of two files is one admission.
        return (encounter, None if note.group else str(file)), note_date


def join_admissions(parts: Iterable[NotePart], on_bad_record: OnBadRecord) -> Iterator[NotePart]:
    """Yield admissions in order of first appearance, and log how many notes were joined.

    Args:
        parts: The notes, with their keys.
        on_bad_record: Called for an admission whose joined text is over the length limit.
    """
    note_count = admission_count = 0
    for same_key in _group_by_key(parts):
        for visit in _split_by_date(same_key):
            try:
                admission, text_count = _join_parts(visit)
            except InputError as error:
                on_bad_record(error)
                continue
            if text_count > 1:
                note_count, admission_count = note_count + text_count, admission_count + 1
            yield admission
    if admission_count:
        plural = "s" if admission_count > 1 else ""
        logger.warning("Joined %d notes that share an id into %d admission%s.", note_count, admission_count, plural)


def _is_reviewed(row: Row) -> bool:
    return "reviewed" in row.header and row.cells[row.header.index("reviewed") :][:1] == [True]


def _get_optional_key(row: Row | None, column: Column) -> str | None:
    """Return the value of an auxiliary column, which is never a reason to reject its row."""
    with suppress(InputError):
        return row.get_key(column) if row else None
    return None


def _group_by_key(parts: Iterable[NotePart]) -> Iterator[list[NotePart]]:
    """The last note of an admission may be the last row of the input, so all notes are buffered.

    SQLite's temporary database keeps 32 MB in memory. The rest goes to an owner-only file that it unlinks on opening,
    so no crash can leave it behind.
    """
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.executescript("PRAGMA cache_size = -32000; CREATE TABLE notes (key, part);")
            database.executemany("INSERT INTO notes VALUES (?, ?)", ((part.key, pickle.dumps(part)) for part in parts))
            order = "SELECT min(rowid) OVER (PARTITION BY key) AS first, rowid FROM notes ORDER BY first, rowid"
            fetch = "SELECT part FROM notes WHERE rowid = ?"
            for _, rows in groupby(database.execute(order), lambda row: row[0]):
                yield [pickle.loads(database.execute(fetch, (row_id,)).fetchone()[0]) for _, row_id in rows]
    except sqlite3.OperationalError as error:
        raise OSError(f"Could not buffer the notes in the temporary directory: {error}.") from None


def _split_by_date(parts: list[NotePart]) -> list[list[NotePart]]:
    """Split where the sorted dates have a long gap, in the day-month order that gives the fewest visits."""
    date_strings = {part.date for part in parts if part.date}
    if len(date_strings) < 2:
        return [parts]
    partitions = []
    for day_first in (False, True):
        dates = {text: parsed for text in date_strings if (parsed := _parse_date(text, day_first))}
        gaps = pairwise(sorted(dates.values()))
        visit_starts = [later for earlier, later in gaps if (later - earlier).days > MAX_DAYS_BETWEEN_NOTES]
        visits: dict[int, list[NotePart]] = {}
        visit_index = 0
        for part in parts:
            if part.date in dates:  # an undated note stays with the one above
                visit_index = sum(start <= dates[part.date] for start in visit_starts)
            visits.setdefault(visit_index, []).append(part)
        partitions.append(list(visits.values()))
    return min(partitions, key=len)


def _parse_date(text: str, day_first: bool) -> date | None:
    text = text[:40].translate(str.maketrans("年月日", "-- "))
    day_first = day_first and not text[:4].isdigit()
    with suppress(ValueError, ArithmeticError):
        return parse_datetime(text, default=datetime(2000, 1, 1), dayfirst=day_first, ignoretz=True).date()
    return None


def _join_parts(parts: list[NotePart]) -> tuple[NotePart, int]:
    """Return the admission and its number of distinct texts: a table with one code per row repeats the text."""
    if len(parts) == 1:
        return parts[0], 1
    offsets: dict[str, int] = {}
    end = -len(SEPARATOR)
    for part in parts:
        if part.text.strip() and part.text not in offsets:
            offsets[part.text] = end + len(SEPARATOR)
            end = offsets[part.text] + len(part.text)
            limits.check_text_length(end, f"{part.location}, joined to the notes of the same id")

    evidence: list[Evidence] = []
    for part in parts:
        offset = offsets.get(part.text, 0)
        first_mention = 1 + max((span["mention"] for span in evidence), default=-1)
        evidence += [
            Evidence(
                code=span["code"],
                start=span["start"] + offset,
                end=span["end"] + offset,
                mention=span["mention"] + first_mention,
            )
            for span in part.evidence
        ]
    admission = replace(
        parts[0],
        text=SEPARATOR.join(offsets),
        codes=[code for part in parts for code in part.codes],
        principal=next((part.principal for part in parts if part.principal), None),
        evidence=evidence,
    )
    return admission, len(offsets)
