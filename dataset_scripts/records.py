"""The records that readers yield. Offsets are half-open, in code points of the original text."""

from typing import NotRequired, TypedDict

# In a corpus that has groups, the group of every text whose patient is unknown: together they count as one patient.
UNKNOWN_GROUP = "(unknown)"


class Entity(TypedDict):
    """A labelled span of a tagged text."""

    start: int
    end: int
    label: str
    assertion: NotRequired[str | None]


class Evidence(TypedDict):
    """A span that supports a code. Items that share a `mention` are fragments of one discontinuous span."""

    code: str
    start: int
    end: int
    mention: NotRequired[int]


class TextRecord(TypedDict):
    """An unlabelled text.

    `group` is the patient, and is absent or None where none is known. `document` is the source document of a text
    that is only one of its sentences; it keeps them in one split, but does not identify a patient.
    `location` is the file and row, for messages.
    """

    id: str
    text: str
    group: NotRequired[str | None]
    document: NotRequired[str | None]
    location: NotRequired[str]


class TaggedText(TextRecord):
    """A text with entities. `labelled_types` lists the annotated types of a partly labelled text; None is all."""

    entities: list[Entity]
    labelled_types: NotRequired[list[str] | None]


class CodedNote(TextRecord):
    """A note with codes. `all_codes`, set on loading, also has those that are outside the scored code set."""

    codes: list[str]
    principal: NotRequired[str | None]
    evidence: NotRequired[list[Evidence]]
    all_codes: NotRequired[list[str]]
