"""Validates standoff annotations against their texts, and converts them to entities or evidence."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .alignment import AnnotatedText, Annotation, has_truncated_ends, infer_conventions
from .errors import InputError
from .offsets import OffsetConvention, Span
from .records import Entity, Evidence

logger = logging.getLogger(__name__)

ASSERTIONS = ("present", "absent", "possible", "hypothetical", "historical", "family")
# A text is refused if it has this many mismatches, and they are most of its annotations or its last ones.
_MIN_SHIFTED_COUNT = 3
_SHIFTED_TAIL_LENGTH = 5


def parse_fragments(offsets: str, location: str) -> tuple[Span, ...]:
    """Parse `12 15;16 20`, as brat and CodiEsp write a discontinuous span.

    Raises:
        InputError: `offsets` is not a list of pairs of integers.
    """
    if not re.fullmatch(r"\d{1,9}\s\d{1,9}(;\d{1,9}\s\d{1,9})*", offsets.strip()):
        raise InputError(f"{location}: the offsets must be a start and an end, such as `4 9`.")
    fragments = tuple((int(start), int(end)) for start, end in map(str.split, offsets.split(";")))
    return tuple((start, end) for start, end in fragments if start != end) or fragments


def extract_entities(documents: Sequence[AnnotatedText], source: Path) -> list[list[Entity]]:
    """Return the validated entities of each text of one file or directory.

    A discontinuous annotation is one entity, from its first start to its last end.

    Raises:
        InputError: The offsets are shifted in a way that no convention explains.
    """
    return [_build_entities(annotations) for annotations in validate_annotations(documents, source)]


def extract_evidence(documents: Sequence[AnnotatedText], source: Path) -> list[list[Evidence]]:
    """Return the validated evidence of each note of one file or directory, one item per fragment.

    Raises:
        InputError: The offsets are shifted in a way that no convention explains.
    """
    return [
        [
            {"code": annotation.label, "start": start, "end": end, "mention": mention}
            for mention, annotation in enumerate(annotations)
            for start, end in sorted(annotation.fragments)
        ]
        for annotations in validate_annotations(documents, source)
    ]


def validate_annotations(documents: Sequence[AnnotatedText], source: Path) -> list[list[Annotation]]:
    """Convert offsets to code points, drop the annotations that disagree with their quotes, and log both.

    Raises:
        InputError: An unquoted span lies outside its text, or too many spans disagree with their quotes.
    """
    converted: Counter[OffsetConvention] = Counter()
    aligned, mismatches = [], []
    for document, convention in zip(documents, infer_conventions(documents), strict=True):
        annotations = document.convert_annotations(convention)
        if convention != document.convention and annotations != document.annotations:
            converted[convention] += 1
        valid, invalid = _partition_annotations(document.text, annotations)
        aligned.append(AnnotatedText(document.text, valid))
        mismatches += invalid

    total_count = sum(len(document.annotations) for document in documents)
    if mismatches:
        summary = f"{len(mismatches)} of the {total_count} annotations in {source} disagree with their quoted text"
        if len(mismatches) > total_count / 2:
            raise InputError(f"{summary}, so the offsets are shifted; the first is at {mismatches[0].location}.")
        logger.warning("%s and are left out. The first is at %s.", summary, mismatches[0].location)
    if has_truncated_ends(aligned):
        raise InputError(
            f"The spans in {source} are shifted: they stop one character before a boundary, so `end` seems to be"
            " inclusive. Add 1 to each `end`, or give each span its `text`."
        )
    for convention, text_count in converted.items():
        description = convention.describe() or "code points"
        logger.warning("Converted the offsets of %d texts in %s: they use %s.", text_count, source, description)
    return [document.annotations for document in aligned]


def _partition_annotations(text: str, annotations: list[Annotation]) -> tuple[list[Annotation], list[Annotation]]:
    """Return the annotations that match `text` and those that do not."""
    valid: list[Annotation] = []
    invalid: list[Annotation] = []
    for annotation in annotations:
        (valid if annotation.matches(text) else invalid).append(annotation)
    if _is_shifted(annotations, invalid):
        raise InputError(
            f"{invalid[0].location}: {len(invalid)} of this text's {len(annotations)} annotations disagree"
            " with it, so its offsets are shifted; they must count characters from 0."
        )
    for annotation in invalid:
        if annotation.quote is None:  # without quotes, this is the only sign of a shift
            raise InputError(f"{annotation.location}: a span is empty or lies outside its {len(text)} characters.")
    return valid, invalid


def _is_shifted(annotations: list[Annotation], invalid: list[Annotation]) -> bool:
    """Return whether most annotations are invalid, or the last ones are, as after an edit in mid-text."""
    if len(invalid) < _MIN_SHIFTED_COUNT:
        return False
    tail = sorted(annotations, key=lambda annotation: annotation.fragments)[-_SHIFTED_TAIL_LENGTH:]
    return len(invalid) > len(annotations) / 2 or set(tail) <= set(invalid)


def _build_entities(annotations: list[Annotation]) -> list[Entity]:
    entities: dict[tuple[int, int, str], Entity] = {}
    for annotation in annotations:
        start, end = min(annotation.fragments)[0], max(end for _, end in annotation.fragments)
        entity = entities.setdefault(
            (start, end, annotation.label), {"start": start, "end": end, "label": annotation.label}
        )
        if annotation.assertion is not None:
            entity["assertion"] = annotation.assertion
    return [entities[key] for key in sorted(entities)]
