"""PubTator: `id|t|title`, `id|a|abstract`, then one tab-separated line per mention."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from ..alignment import AnnotatedText, Annotation
from ..annotations import extract_entities, parse_fragments
from ..errors import InputError
from ..files import check_text, read_numbered_lines
from ..records import TaggedText

PASSAGE = re.compile(r"[^|\t]+\|[ta]\|(.*)")


def read_pubtator(path: Path, encoding: str | None = None) -> Iterator[TaggedText]:
    """Yield one record per document, with its title and abstract joined by a space.

    Raises:
        InputError: A line is malformed, or the offsets are shifted.
    """
    lines = ((location, line) for location, line in read_numbered_lines(path, encoding) if line.strip())
    identifiers, documents = [], []
    for identifier, document_lines in groupby(lines, lambda pair: re.split(r"[|\t]", pair[1], maxsplit=1)[0]):
        identifiers.append(identifier.strip())
        documents.append(_parse_document(document_lines))
    for identifier, document, entities in zip(identifiers, documents, extract_entities(documents, path), strict=True):
        yield {"id": identifier, "text": document.text, "entities": entities}


def _parse_document(lines: Iterable[tuple[str, str]]) -> AnnotatedText:
    passages: dict[str, str] = {}
    annotations = []
    for location, line in lines:
        columns = line.split("\t")
        if match := PASSAGE.fullmatch(line):
            passages[line[: match.start(1)]] = match[1]
        elif passages and len(columns) >= 5 and columns[1].isdigit() and columns[4].strip():
            fragments = parse_fragments(f"{columns[1]} {columns[2]}", location)
            annotations.append(Annotation(columns[4].strip(), fragments, columns[3], location))
        elif not (passages and len(columns) >= 4 and columns[1][:1].isalpha()):  # a relation
            raise InputError(f"{location}: this is not a title, an abstract or a mention of the one above.")
    return AnnotatedText(check_text(" ".join(passages.values()), location), annotations)
