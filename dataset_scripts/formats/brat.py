"""brat standoff: each `.txt` file has its entities in the `.ann` file of the same name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..alignment import AnnotatedText, Annotation
from ..annotations import ASSERTIONS, extract_entities, parse_fragments
from ..errors import InputError
from ..files import get_extension, get_file_id, list_files, read_text, strip_extension
from ..records import TaggedText

ASSERTION_ATTRIBUTE = "Assertion"
# The keys are an attribute's name and value. A binary attribute has no value.
AssertionMap = Mapping[tuple[str, str | None], str]
_DEFAULT_ASSERTIONS: AssertionMap = {
    **{(ASSERTION_ATTRIBUTE, assertion): assertion for assertion in ASSERTIONS},
    ("Negation", None): "absent",
    ("Speculation", None): "possible",
}

_ENTITY = re.compile(r"(?P<id>T\S*)\s+(?P<label>\S+)\s(?P<offsets>\d+\s\d+(?:;\d+\s\d+)*)(?:\s(?P<quote>.*))?")
_EVENT = re.compile(r"(?P<id>E\S*)\s+\S+:(?P<trigger>T\S*)")
_ATTRIBUTE = re.compile(r"[AM]\d*\s+(?P<name>\S+)\s+(?P<target>[TE]\S*)(?:\s+(?P<value>\S+))?")
# Relations, normalizations, notes and equivalences.
_OTHER = re.compile(r"([REAMN#]\d*|\*)\s")


def read_brat(
    path: Path, encoding: str | None = None, assertions: AssertionMap = _DEFAULT_ASSERTIONS
) -> Iterator[TaggedText]:
    """Yield one record per `.ann` file.

    Args:
        path: An `.ann` file, or a directory that is searched recursively.
        encoding: The encoding of the files, or None to detect it.
        assertions: The assertion that each attribute of an entity or event stands for.

    Raises:
        InputError: A text file is missing, a line is malformed, or the offsets are shifted.
    """
    documents = {}
    for ann_file in list_files(path):
        if get_extension(ann_file) != ".ann":
            continue
        if (text_file := find_sibling(ann_file, ".txt")) is None:
            raise InputError(f"{ann_file} has no .txt file beside it.")
        annotations = _read_annotations(ann_file, encoding, assertions)
        documents[ann_file] = AnnotatedText(read_text(text_file, encoding), annotations)
    entity_lists = extract_entities(list(documents.values()), path)
    for (ann_file, document), entities in zip(documents.items(), entity_lists, strict=True):
        yield {"id": get_file_id(ann_file, path), "text": document.text, "entities": entities}


def find_sibling(file: Path, extension: str) -> Path | None:
    """Return the file with the same stem and the given extension, if it exists."""
    suffixes = (extension, extension.upper(), f"{extension}.gz")
    return next(filter(Path.is_file, (Path(f"{strip_extension(file)}{suffix}") for suffix in suffixes)), None)


def _read_annotations(ann_file: Path, encoding: str | None, assertions: AssertionMap) -> list[Annotation]:
    # brat copies a carriage return of the text into the quote, so only a line feed ends a line.
    content = read_text(ann_file, encoding)
    lines = re.split(r"\n|\r(?=[TREAMN#]\d+\t)", content)
    spans: list[tuple[str, Annotation]] = []
    triggers, assertion_by_target = {}, {}
    for number, line in enumerate(map(str.strip, lines), 1):
        location = f"{ann_file}, line {number}"
        if match := _ENTITY.fullmatch(line):
            fragments = parse_fragments(match["offsets"], location)
            spans.append((match["id"], Annotation(match["label"], fragments, match["quote"], location)))
        elif match := _EVENT.match(line):
            triggers[match["id"]] = match["trigger"]
        elif match := _ATTRIBUTE.match(line):
            if assertion := assertions.get((match["name"], match["value"])):
                assertion_by_target[match["target"]] = assertion
        elif not line or _OTHER.match(line):
            continue
        elif spans and (extended := _extend_quote(spans[-1][1], line)):
            spans[-1] = (spans[-1][0], extended)
        else:
            raise InputError(f"{location}: this is not a brat line, such as `T1<tab>Disease 4 9<tab>text`.")
    assertion_by_span = {triggers.get(target, target): value for target, value in assertion_by_target.items()}
    return [replace(annotation, assertion=assertion_by_span.get(span_id)) for span_id, annotation in spans]


def _extend_quote(annotation: Annotation, line: str) -> Annotation | None:
    """Append `line` to a quote that a converter wrote with its line break, if the span is long enough."""
    quote = f"{annotation.quote} {line}"
    span_length = annotation.fragments[-1][1] - annotation.fragments[0][0]
    return replace(annotation, quote=quote) if annotation.quote and len(quote) <= span_length else None
