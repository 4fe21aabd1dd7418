"""BioC XML: documents of passages or sentences, with annotations at offsets into the whole document."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from ..alignment import AnnotatedText, Annotation
from ..annotations import ASSERTIONS, extract_entities
from ..errors import InputError
from ..files import check_text, open_text
from ..records import Entity, TaggedText

_LABEL_KEYS = ("type", "entitytype", "entity_type", "label", "category", "class")


def read_bioc(path: Path, encoding: str | None, file_id: str) -> Iterator[TaggedText]:
    """Yield one record per document, with a line break between its passages.

    Raises:
        InputError: The file is not BioC XML, or its offsets are shifted.
    """
    documents = []
    for number, element in enumerate(_iterate_documents(path, encoding), 1):
        identifier = element.findtext("id", "").strip() or f"{file_id}-{number}"
        documents.append((identifier, _parse_segments(element, f"{path}, document {number}")))
    if not documents:
        raise InputError(f"{path} has no BioC `document` element.")

    # Segments are validated separately, because their offsets may count bytes or omitted passages.
    entity_lists = iter(extract_entities([segment for _, segments in documents for segment in segments], path))
    for identifier, segments in documents:
        entities: list[Entity] = []
        offset = 0
        for segment, segment_entities in zip(segments, islice(entity_lists, len(segments)), strict=True):
            for entity in segment_entities:
                entities.append({**entity, "start": entity["start"] + offset, "end": entity["end"] + offset})
            offset += len(segment.text) + 1
        text = check_text("\n".join(segment.text for segment in segments), str(path))
        yield {"id": identifier, "text": text, "entities": entities}


def _iterate_documents(path: Path, encoding: str | None) -> Iterator[Element]:
    # expat limits entity expansion, and ElementTree fetches no external entity.
    with open_text(path, encoding) as stream:
        try:
            for _, element in iterparse(stream):
                if element.tag == "document":
                    yield element
                    element.clear()
        except ParseError as error:
            raise InputError(f"{path}, line {error.position[0]}: the XML is not well formed.") from None


def _parse_segments(document: Element, location: str) -> list[AnnotatedText]:
    """Return each passage or sentence that has text, with its annotations at offsets relative to it."""
    segments = {
        element: (_parse_integer(element.findtext("offset", "0"), location), AnnotatedText(text, []))
        for element in document.iter()
        if element.tag in ("passage", "sentence") and (text := element.findtext("text"))
    }
    for parent in document.iter():
        if not (annotations := parent.findall("annotation")):
            continue
        candidates = [segments[element] for element in parent.iter() if element in segments]
        for element in annotations:
            spans = [_parse_location(child, location) for child in element.findall("location")]
            if not spans:  # a label of the whole document
                continue
            if not candidates:
                raise InputError(f"{location}: an annotation is in a passage that has no text.")
            index = bisect_right(candidates, min(spans)[0], key=lambda candidate: candidate[0])
            offset, segment = candidates[max(index - 1, 0)]
            fragments = tuple((start - offset, end - offset) for start, end in sorted(spans))
            segment.annotations.append(_parse_annotation(element, fragments, location))
    return [segment for _, segment in segments.values()]


def _parse_annotation(element: Element, fragments: tuple[tuple[int, int], ...], location: str) -> Annotation:
    infons = {infon.get("key", "").lower(): (infon.text or "").strip() for infon in element.findall("infon")}
    if (label := next(filter(None, map(infons.get, _LABEL_KEYS)), None)) is None:
        raise InputError(f"{location}: an annotation has no `type` infon.")
    # The format does not define how the text of a discontinuous annotation is joined.
    quote = (element.findtext("text") or None) if len(fragments) == 1 else None
    assertion = infons.get("assertion", "").lower()
    return Annotation(label, fragments, quote, location, assertion if assertion in ASSERTIONS else None)


def _parse_location(element: Element, location: str) -> tuple[int, int]:
    start = _parse_integer(element.get("offset", ""), location)
    return start, start + _parse_integer(element.get("length", ""), location)


def _parse_integer(value: str, location: str) -> int:
    if not re.fullmatch(r"\d{1,9}", value.strip()):
        raise InputError(f"{location}: `offset` and `length` must be non-negative integers.")
    return int(value)
