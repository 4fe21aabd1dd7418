"""The types of pipeline results. Offsets are half-open, in code points of the input text."""

from typing import NotRequired, TypedDict


class Entity(TypedDict):
    """One entity. `assertion` and `section` are absent with `context=False`."""

    entity_group: str
    score: float
    word: str
    start: int
    end: int
    assertion: NotRequired[str]
    section: NotRequired[str | None]


class Evidence(TypedDict):
    """One span that supports a code. `score` is its fraction of the code's total support."""

    text: str
    start: int
    end: int
    score: float
    assertion: str
    section: str | None


class Code(TypedDict):
    """One predicted code."""

    label: str
    score: float
    description: str
    principal: bool
    billable: bool
    evidence: list[Evidence]
