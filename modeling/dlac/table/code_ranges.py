"""Sets of codes, written as prefixes and ranges: "I50 R00-R09 S00-T88"."""

from collections.abc import Iterable


class CodeRanges:
    def __init__(self, references: str | Iterable[str]) -> None:
        references = references.split() if isinstance(references, str) else list(references)
        self._prefixes = tuple(reference for reference in references if "-" not in reference)
        self._ranges = [reference.split("-") for reference in references if "-" in reference]

    def __contains__(self, code: str) -> bool:
        if code.startswith(self._prefixes):
            return True
        return bool(self._ranges) and any(first <= code and code[: len(last)] <= last for first, last in self._ranges)
