"""Reads the texts of one file, with their ids and groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError, raise_input_error
from .formats.registry import read_content
from .tables.columns import GROUP, Column
from .tables.headers import Layout
from .tables.rows import Row


@dataclass(frozen=True, slots=True)
class Note:
    """A text as read from a file.

    Attributes:
        location: The file and row, for messages.
        has_id: False where `id` is only the file's id and the row's number.
        row: None for a file that is one text.
        group: The patient, where a column names one.
    """

    id: str
    text: str
    location: str
    has_id: bool = True
    row: Row | None = None
    group: str | None = None


@dataclass(frozen=True)
class NoteReader:
    """The columns to read, and the file encoding. `others` only help to find the header row."""

    text: Column
    id: Column
    encoding: str | None
    others: tuple[Column, ...] = ()
    group: Column = GROUP

    def read(self, file: Path, file_id: str) -> Iterator[Note | InputError]:
        """Yield each text of `file`, or the error of a bad row.

        Raises:
            InputError: The file, or the rest of it, cannot be read.
        """
        content = read_content(file, Layout(self.text, (self.id, self.group, *self.others)), self.encoding)
        if isinstance(content, str):
            yield Note(file_id, content, str(file))
            return
        for row_number, row in enumerate(content, 1):
            yield row if isinstance(row, InputError) else self._parse_row(row, f"{file_id}-{row_number}")

    def read_strict(self, file: Path, file_id: str) -> Iterator[Note]:
        """Like `read`, but raise the error of the first bad row, as training data must be complete."""
        for note in self.read(file, file_id):
            if isinstance(note, InputError):
                raise_input_error(note)
            if note.row is not None and note.group is not None:
                note.row.get_key(self.group)  # a rounded group is good enough for labelling, but not for a split
            yield note

    def _parse_row(self, row: Row, default_id: str) -> Note | InputError:
        try:
            text, note_id = row.get_text(self.text), row.get_key(self.id)
            # A field that is only named like a patient's id, such as a nested `patient` object, is ignored.
            has_group = self.group.explicit_name is not None or isinstance(row.get(self.group), str)
            group = row.get_key(self.group, allow_rounded=True) if has_group else None
        except InputError as error:
            return error
        return Note(note_id or default_id, text, row.location, note_id is not None, row, group)
