"""The codes that a coder scores, with their descriptions."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CodeSet:
    """The scored codes of a corpus.

    Attributes:
        system: One of `icd9`, `icd10`, `icd10-who`, `icd10-cn` and `other`.
        codes: The scored codes, most frequent first.
        descriptions: By code, wherever there is one; also covers the notes' codes outside `codes`.
        release: The release of the system's built-in descriptions and hierarchy, if it has any.
    """

    system: str
    codes: tuple[str, ...]
    descriptions: dict[str, str] = field(default_factory=dict, repr=False)
    release: str | None = None
