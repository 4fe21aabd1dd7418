"""The ways in which annotation tools count offsets, and their conversion to half-open code point offsets."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, product
from typing import Literal, NamedTuple

Span = tuple[int, int]


class OffsetConvention(NamedTuple):
    """How a file counts offsets. The defaults are medlabel's own convention.

    Attributes:
        encoding: The encoding whose code units are counted, or None for code points.
        newline: The line ending that the text had when it was annotated, or None if it is unchanged.
        origin: The offset of the first character: 1 in R and SQL, and after a byte-order mark.
        inclusive_end: Whether `end` is the offset of the span's last character.
    """

    encoding: Literal["utf-16-le", "utf-8"] | None = None
    newline: Literal["\n", "\r\n"] | None = None
    origin: int = 0
    inclusive_end: bool = False

    def describe(self) -> str:
        """Return the differences from the default convention, for messages."""
        differences = {
            "UTF-16 code units": self.encoding == "utf-16-le",
            "UTF-8 bytes": self.encoding == "utf-8",
            "LF line endings": self.newline == "\n",
            "CRLF line endings": self.newline == "\r\n",
            "a first character at 1": self.origin == 1,
            "an inclusive end": self.inclusive_end,
        }
        return " and ".join(name for name, applies in differences.items() if applies)


CODE_POINTS = OffsetConvention()
UTF16_UNITS = OffsetConvention("utf-16-le")

_ENCODINGS: tuple[Literal["utf-16-le", "utf-8"] | None, ...] = (None, "utf-16-le", "utf-8")
_NEWLINES: tuple[Literal["\n", "\r\n"] | None, ...] = (None, "\n", "\r\n")
# Sorted by the number of differences from the default, so that the simplest explanation wins a tie.
CONVENTIONS = sorted(
    (OffsetConvention(*fields) for fields in product(_ENCODINGS, _NEWLINES, (0, 1), (False, True))),
    key=lambda convention: (sum(map(bool, convention)), convention.origin, convention.inclusive_end),
)
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_BARE_LINE_FEED = re.compile("(?<!\r)\n")
_UNIT_BYTES = {"utf-16-le": 2, "utf-8": 1}


class OffsetConverter:
    """Converts the offsets of one text from and to any convention."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tables: dict[tuple[str | None, str | None], list[int]] = {}
        self._affects_offsets = {
            None: True,
            "utf-16-le": _ASTRAL.search(text) is not None,
            "utf-8": not text.isascii(),
            "\n": "\r\n" in text,
            "\r\n": _BARE_LINE_FEED.search(text) is not None,
        }

    def list_conventions(self) -> Iterator[OffsetConvention]:
        """Yield the conventions that can give distinct offsets in this text, the simplest first."""
        for convention in CONVENTIONS:
            if self._affects_offsets[convention.encoding] and self._affects_offsets[convention.newline]:
                yield convention

    def decode_span(self, span: Span, convention: OffsetConvention) -> Span:
        """Return `span` in code points. An offset outside the text or inside a character gives an invalid span."""
        start, end = span[0] - convention.origin, span[1] - convention.origin + convention.inclusive_end
        if (table := self._get_table(convention)) is None:
            return start, end
        indices = bisect_left(table, start), bisect_left(table, end)
        is_exact = max(indices) < len(table) and (table[indices[0]], table[indices[1]]) == (start, end)
        return indices if is_exact else (-1, -1)

    def encode_span(self, span: Span, convention: OffsetConvention) -> Span:
        """Return a span of code points in `convention`."""
        start, end = span if (table := self._get_table(convention)) is None else (table[span[0]], table[span[1]])
        return start + convention.origin, end + convention.origin - convention.inclusive_end

    def _get_table(self, convention: OffsetConvention) -> list[int] | None:
        """Return the offset in `convention` of each code point, or None if it equals the index."""
        encoding = convention.encoding if self._affects_offsets[convention.encoding] else None
        newline = convention.newline if self._affects_offsets[convention.newline] else None
        if encoding is None and newline is None:
            return None
        if (encoding, newline) not in self._tables:
            widths = [1] * len(self.text)
            if encoding is not None:
                widths = [len(character.encode(encoding)) // _UNIT_BYTES[encoding] for character in self.text]
            if newline == "\n":
                for match in re.finditer("\r\n", self.text):
                    widths[match.start() + 1] = 0
            elif newline == "\r\n":
                for match in _BARE_LINE_FEED.finditer(self.text):
                    widths[match.start()] = 2
            table = list(accumulate(widths, initial=0))
            if newline == "\n":
                # Make the index between CR and LF unreachable, so that no span starts there.
                for match in re.finditer("\r\n", self.text):
                    table[match.start() + 1] -= 1
            self._tables[encoding, newline] = table
        return self._tables[encoding, newline]
