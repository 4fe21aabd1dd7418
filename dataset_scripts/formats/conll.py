"""CoNLL columns: one token per line with its tag last, and an empty line between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import InputError
from ..files import read_numbered_lines, strip_extension
from ..records import TaggedText
from .token_tags import build_tagged_text, is_tag, normalize_tags

_DOCUMENT_START = "-DOCSTART-"
_HEADER = re.compile(r"(?i).*\b(token|word|char|character|text|form)s?\b.*[ \t_](tag|label|ner|bio|iob)s?")
_INDEX = re.compile(r"\d+([-.]\d+)?")
_TYPED_TAG = re.compile(r"[BIMELSU][-_].+")
_SPACES = re.compile(" +")
_MAX_DETECTED_COLUMNS = 12


class _Sentence(NamedTuple):
    document_number: int
    lines: list[list[str]]


def read_conll(path: Path, encoding: str | None = None, file_id: str | None = None) -> Iterator[TaggedText]:
    """Yield one record per sentence. The sentences after one `-DOCSTART-` share a `document`.

    Raises:
        InputError: A line has no tag, or a sentence is over the length limit.
    """
    file_id = file_id or strip_extension(path).name
    sentences = list(_read_sentences(path, encoding))
    lines = [columns for sentence in sentences for columns in sentence.lines]
    token_index = _find_token_column(lines)
    prefix_tags = normalize_tags({columns[-1] for columns in lines})
    # Label Studio writes one `-DOCSTART-` above all of its tasks.
    has_documents = len({sentence.document_number for sentence in sentences}) > 1
    for number, sentence in enumerate(sentences, 1):
        tokens = [columns[token_index] for columns in sentence.lines]
        text, entities = build_tagged_text(tokens, [prefix_tags[columns[-1]] for columns in sentence.lines])
        record: TaggedText = {"id": f"{file_id}-{number}", "text": text, "entities": entities}
        if has_documents:
            record["document"] = f"{file_id}-document-{sentence.document_number}"
        yield record


def is_conll(lines: Sequence[str]) -> bool:
    """Return whether most of a file's first non-empty lines are a token and a tag."""
    rows = [_split_line(line) for line in lines if not line.startswith("#")]
    tags = [row[-1] for row in rows if 2 <= len(row) <= _MAX_DETECTED_COLUMNS and is_tag(row[-1])]
    # A table's last column may hold single letters, such as M for male.
    return len(tags) > len(rows) / 2 and any(tag == "O" or len(tag) > 1 for tag in tags)


def _read_sentences(path: Path, encoding: str | None) -> Iterator[_Sentence]:
    column_count = _count_columns(path, encoding)
    document_number, length, is_first_line = 0, 0, True
    lines: list[list[str]] = []
    for location, line in read_numbered_lines(path, encoding):
        starts_document = line.startswith(_DOCUMENT_START)
        if starts_document or not line.strip():
            if lines:
                yield _Sentence(document_number, lines)
            document_number, length, lines = document_number + starts_document, 0, []
            continue
        columns = _split_line(line, column_count)
        is_comment = line.startswith("#") and not lines and len(_split_line(line)) != column_count
        if len(columns) > 1 and is_tag(columns[-1]) and not is_comment:
            lines.append(columns)
            limits.check_text_length(length := length + len(columns[0]), location)
        elif not (line.startswith("#") or (is_first_line and _HEADER.fullmatch(line.strip()))):
            raise InputError(f"{location}: expected a token and then a tag, such as `O` or `B-Disease`.")
        is_first_line = False
    if lines:
        yield _Sentence(document_number, lines)


def _count_columns(path: Path, encoding: str | None, sample_size: int = 1000) -> int:
    """Return the most common number of columns, preferring lines whose tag cannot contain a space."""
    counts: Counter[tuple[bool, int]] = Counter()
    for _, (_, line) in zip(range(sample_size), read_numbered_lines(path, encoding), strict=False):
        columns = _split_line(line)
        if len(columns) > 1 and is_tag(columns[-1]) and not line.startswith(_DOCUMENT_START):
            counts[columns[-1] == "O", len(columns)] += 1
    return max(counts, key=lambda key: (key[0], counts[key], -key[1]), default=(True, 2))[1]


def _split_line(line: str, column_count: int | None = None) -> list[str]:
    """Split at tabs or else at spaces. Columns beyond `column_count` are parts of the label or of the token."""
    line = line.rstrip(" \t")
    if "\t" in line:
        columns = [column.strip(" ") for column in line.split("\t")]
        if is_tag(columns[-1]):
            return (
                [column for column in columns[:-1] if column] + columns[-1:]
                if any(columns[:-1])
                else [" ", columns[-1]]
            )
        line = line.replace("\t", " ")
    columns = _SPACES.split(line.lstrip(" "))
    if len(columns) == 1 and line.startswith(" "):  # the token is a space
        return [" ", *columns]
    if column_count is None or len(columns) <= column_count:
        return columns
    tag_index = column_count - 1
    if _TYPED_TAG.fullmatch(columns[tag_index]) and columns[-1] != "O" and not _TYPED_TAG.fullmatch(columns[-1]):
        return [*columns[:tag_index], " ".join(columns[tag_index:])]
    if column_count == 2:
        return [" ".join(columns[:-1]), columns[-1]]
    return columns


def _find_token_column(lines: Sequence[Sequence[str]]) -> int:
    """Return the index of the first column that is not a token index, a sentence index or an offset."""
    index = 0
    while lines and all(len(columns) > index + 2 and _INDEX.fullmatch(columns[index]) for columns in lines):
        index += 1
    return index
