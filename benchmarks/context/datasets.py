"""Texts whose spans have a gold assertion."""

import re
from pathlib import Path
from typing import NamedTuple

from medlabel.dataset_scripts.corpora.maccrobat import read_clinical_splits

_FINDING = re.compile(r"\{([^{}|]+)\|(\w+)\}")


class Example(NamedTuple):
    text: str
    spans: list[tuple[int, int]]
    assertions: list[str]


def parse_example(line: str) -> Example:
    """Parse a text whose findings are marked as `{fever|absent}`."""
    text, spans, assertions = "", [], []
    parts = _FINDING.split(line.replace("\\n", "\n"))
    for before, finding, assertion in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        text += before + finding
        spans.append((len(text) - len(finding), len(text)))
        assertions.append(assertion)
    return Example(text + parts[-1], spans, assertions)


def read_sentences(split: str) -> list[Example]:
    """Return the model-labelled sentences of the `dev` or `test` split."""
    lines = Path(__file__).with_name(f"sentences_{split}.txt").read_text(encoding="utf-8").splitlines()
    return [parse_example(line) for line in lines if line]


def read_maccrobat(directory: Path, split: str) -> list[Example]:
    """Return the diseases and symptoms of a split. The corpus marks only absent and possible ones."""
    examples = []
    for record in read_clinical_splits(directory)[split]:
        problems = [entity for entity in record["entities"] if entity["label"] == "Problem"]
        spans = [(entity["start"], entity["end"]) for entity in problems]
        examples.append(Example(record["text"], spans, [entity.get("assertion") or "present" for entity in problems]))
    return examples
