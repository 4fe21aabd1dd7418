"""A tagger's predictions as pre-annotations for Label Studio, doccano and brat."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NotRequired, TypedDict

from ..dataset_scripts.annotations import ASSERTIONS
from ..dataset_scripts.formats.brat import ASSERTION_ATTRIBUTE
from ..dataset_scripts.offsets import UTF16_UNITS, OffsetConverter
from ..dataset_scripts.records import TextRecord

# A file name has at most 255 bytes, and a character at most 4.
_MAX_STEM_LENGTH = 56
_RESERVED_STEM = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d|__MACOSX.*)")
# A run of text without the characters at which `str.splitlines`, and so brat, ends a line.
_LINE = re.compile(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


class PredictedEntity(TypedDict):
    """The fields of a tagger's result that are written."""

    entity_group: str
    start: int
    end: int
    score: float
    assertion: NotRequired[str]


class PredictedText(TextRecord):
    """A text with a tagger's results."""

    entities: Sequence[PredictedEntity]


def format_label_studio(texts: Iterable[PredictedText]) -> Iterator[str]:
    """Yield the parts of a JSON array of tasks, for a project with `<Labels name="label" toName="text">`."""
    yield "["
    for index, text in enumerate(texts):
        regions = [_build_region(text["text"], entity, number) for number, entity in enumerate(text["entities"], 1)]
        # Label Studio can sort tasks by this score, to review the least certain first.
        score = min((entity["score"] for entity in text["entities"]), default=1.0)
        prediction = {"model_version": "medlabel", "score": round(score, 4), "result": regions}
        task = {"data": _select_fields(text), "predictions": [prediction]}
        yield ("," if index else "") + "\n" + json.dumps(task, ensure_ascii=False)
    yield "\n]\n"


def format_doccano(texts: Iterable[PredictedText]) -> Iterator[str]:
    """Yield JSON lines for a sequence labelling project. doccano counts offsets in UTF-16 code units."""
    for text in texts:
        converter = OffsetConverter(text["text"])
        labels = [
            [*converter.encode_span((entity["start"], entity["end"]), UTF16_UNITS), entity["entity_group"]]
            for entity in text["entities"]
        ]
        yield json.dumps({**_select_fields(text), "label": labels}, ensure_ascii=False) + "\n"


def format_brat(texts: Iterable[PredictedText]) -> Iterator[tuple[str, str]]:
    """Yield (file name, content) for each text's `.txt` and `.ann` file, and then for `annotation.conf`.

    File names are unique and have no directory part. Write the contents as UTF-8, without newline translation.
    """
    used_stems: set[str] = set()
    labels: set[str] = set()
    for text in texts:
        stem = _choose_stem(text["id"], used_stems)
        used_stems.add(stem.casefold())
        labels.update(_format_brat_label(entity) for entity in text["entities"])
        yield f"{stem}.txt", text["text"]
        yield f"{stem}.ann", "".join(_format_brat_lines(text))
    sections = {
        "entities": sorted(labels),
        "relations": ["<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"],
        "events": [],
        "attributes": [f"{ASSERTION_ATTRIBUTE}\tArg:<ENTITY>, Value:{'|'.join(ASSERTIONS)}"],
    }
    yield "annotation.conf", "".join("\n".join([f"[{name}]", *lines, "\n"]) for name, lines in sections.items())


def _select_fields(text: PredictedText) -> dict[str, str]:
    fields = {"id": text["id"], "text": text["text"], "group": text.get("group")}
    return {key: value for key, value in fields.items() if value is not None}


def _build_region(text: str, entity: PredictedEntity, number: int) -> dict[str, object]:
    start, end = entity["start"], entity["end"]
    region = {
        "id": f"region{number}",
        "from_name": "label",
        "to_name": "text",
        "type": "labels",
        "value": {"start": start, "end": end, "text": text[start:end], "labels": [entity["entity_group"]]},
        "score": round(entity["score"], 4),
    }
    return {**region, "meta": {"text": [entity["assertion"]]}} if entity.get("assertion") else region


def _choose_stem(text_id: str, used_stems: set[str]) -> str:
    base = re.sub(r"^\.|[^\w.-]", "_", text_id)[:_MAX_STEM_LENGTH] or "text"
    if _RESERVED_STEM.fullmatch(base.partition(".")[0]):
        base = f"text-{base}"
    stem, number = base, len(used_stems)
    while stem.casefold() in used_stems:
        number += 1
        stem = f"{base}-{number}"
    return stem


def _format_brat_label(entity: PredictedEntity) -> str:
    return re.sub(r"\s", "_", entity["entity_group"])


def _format_brat_lines(text: PredictedText) -> Iterator[str]:
    for number, entity in enumerate(text["entities"], 1):
        # An annotation is one line, so a span that crosses a line break is written as fragments.
        fragments = list(_LINE.finditer(text["text"], entity["start"], entity["end"]))
        offsets = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        quote = " ".join(fragment[0] for fragment in fragments)
        yield f"T{number}\t{_format_brat_label(entity)} {offsets}\t{quote}\n"
        if entity.get("assertion"):
            yield f"A{number}\t{ASSERTION_ATTRIBUTE} T{number} {entity['assertion']}\n"
