"""Converts Hugging Face rows of `tokens` and `ner_tags` to rows with a text and an `entities` column."""

import json
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import get_extension, open_package
from ..tables.columns import Column, normalize_header
from ..tables.rows import Row
from ..tables.span_cells import parse_list
from .token_tags import build_tagged_text, is_tag, normalize_tags

TOKENS = Column("tokens", ("tokens", "words|chars"))
DATASET_INFO_FILE = "dataset_info.json"
_TAGS = Column("ner_tags", ("nertags", "(ner|bio)(labels?|tag)?|biotags", "tags|labels"))


def is_token_row(row: Row) -> bool:
    """Return whether `row` has a column of tokens and a column of tags."""
    return bool(TOKENS.matches(row.header) and _TAGS.matches(row.header))


def convert_token_rows(rows: Sequence[Row], file: Path) -> Iterator[Row]:
    """Yield each row with its tokens joined into `text`, and its tags as `entities`.

    Raises:
        InputError: Tokens and tags differ in length, a tag is invalid, or `ClassLabel` ids have no names.
    """
    tag_lists = [_parse_strings(row, _TAGS) for row in rows]
    distinct_tags = {tag for tags in tag_lists for tag in tags}
    names = {tag: tag for tag in distinct_tags}
    if any(tag.isdigit() for tag in distinct_tags):
        names = {str(index): name for index, name in enumerate(_read_class_names(file))}
    prefix_tags = normalize_tags(set(filter(is_tag, names.values())))
    for row, tags in zip(rows, tag_lists, strict=True):
        tokens = _parse_strings(row, TOKENS)
        if len(tokens) != len(tags):
            raise InputError(f"{row.location}: there are {len(tokens)} tokens and {len(tags)} tags.")
        if not all(names.get(tag) in prefix_tags for tag in tags):
            raise InputError(f"{row.location}: each tag must be `O`, a tag such as `B-Disease`, or the id of one.")
        text, entities = build_tagged_text(
            [token or " " for token in tokens], [prefix_tags[names[tag]] for tag in tags]
        )
        # With a quote, no offset convention is inferred from word boundaries.
        spans = [
            {"start": str(start), "end": str(end), "label": label, "text": text[start:end]}
            for start, end, label in map(itemgetter("start", "end", "label"), entities)
        ]
        fields = {**dict(zip(row.header, row.cells, strict=False)), "text": text, "entities": spans}
        yield Row(row.location, tuple(fields), list(fields.values()))


def _parse_strings(row: Row, column: Column) -> list[str]:
    if not column.matches(row.header):
        raise column.build_missing_error(row.location)
    values = parse_list(row.get(column), column.role, row.location)
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"{row.location}: `{column.role}` must be a list of strings or integers.")
    return [str(value) for value in values]


def _read_class_names(file: Path) -> list[str]:
    """Return the `ClassLabel` names from a Parquet file's metadata, or from the `dataset_info.json` beside it."""
    try:
        features = _read_features(file)
        feature = list(features.values())[_TAGS.matches(tuple(map(normalize_header, features)))[0]]
        names = (feature[0] if isinstance(feature, list) else feature["feature"])["names"]
        return [str(name) for name in names]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"The tags in {file} are ids without names: export the dataset with `to_parquet`, which keeps its"
            f" `ClassLabel` names, or put its {DATASET_INFO_FILE} beside the file."
        ) from None


def _read_features(file: Path) -> Any:
    if get_extension(file) == ".parquet":
        import pyarrow.parquet as pq

        with open_package(file, "a Parquet file") as stream:
            metadata = pq.read_schema(stream).metadata or {}
        if b"huggingface" in metadata:
            return json.loads(metadata[b"huggingface"])["info"]["features"]
    return json.loads(file.with_name(DATASET_INFO_FILE).read_bytes())["features"]
