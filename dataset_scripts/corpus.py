"""Converts records to in-memory Arrow tables, so that no text reaches the `datasets` cache."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import islice
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, DatasetDict

from .errors import InputError
from .records import UNKNOWN_GROUP, TextRecord
from .terminology.code_set import CodeSet
from .terminology.code_systems import get_description, get_release

Splits = Mapping[str, Iterable[TextRecord]]

_STRINGS = pa.list_(pa.string())
_TEXT = {"id": pa.string(), "text": pa.string()}
_SOURCE = {"group": pa.string(), "document": pa.string()}
_SPAN = {"start": pa.int64(), "end": pa.int64()}
_ENTITY = pa.struct({**_SPAN, "label": pa.string(), "assertion": pa.string()})
_EVIDENCE = pa.list_(pa.struct({"code": pa.string(), **_SPAN, "mention": pa.int64()}))
_UNLABELLED_SCHEMA = pa.schema({**_TEXT, **_SOURCE})
_TAGGED_SCHEMA = pa.schema({**_TEXT, "entities": pa.list_(_ENTITY), **_SOURCE, "labelled_types": _STRINGS})
_CODED_SCHEMA = pa.schema({**_TEXT, "codes": _STRINGS, "evidence": _EVIDENCE, **_SOURCE, "principal": pa.string()})
# A corpus has an optional field only if one of its records sets it.
_OPTIONAL_FIELDS = ("labelled_types", "principal", "assertion")
_RECORDS_PER_BATCH = 256


def _keep_metadata(transform: Callable[..., DatasetDict]) -> Callable[..., "Corpus"]:
    """Wrap a `DatasetDict` method, which returns a plain `DatasetDict`, so that it returns a `Corpus`."""

    @wraps(transform)
    def wrapper(self: "Corpus", *args: Any, **kwargs: Any) -> "Corpus":
        return self.with_splits(transform(self, *args, **kwargs))

    return wrapper


class Corpus(DatasetDict):
    """A `DatasetDict` with splits among `train`, `validation`, `test` and `unlabelled`.

    Attributes:
        code_set: The scored codes and their descriptions; None for tagged text.
        published: Whether all the text is openly published, so that its rare words may be saved with a model.
        has_groups: Whether the `group` column identifies patients. If false, it only repeats the id or document.
    """

    code_set: CodeSet | None = None
    published: bool = False
    has_groups: bool = False

    def with_splits(self, splits: Mapping[str, Dataset]) -> "Corpus":
        """Return a corpus of `splits` that has the attributes of this one."""
        corpus = Corpus(splits)
        corpus.code_set, corpus.published, corpus.has_groups = self.code_set, self.published, self.has_groups
        return corpus

    align_labels_with_mapping = _keep_metadata(DatasetDict.align_labels_with_mapping)
    cast = _keep_metadata(DatasetDict.cast)
    cast_column = _keep_metadata(DatasetDict.cast_column)
    class_encode_column = _keep_metadata(DatasetDict.class_encode_column)
    filter = _keep_metadata(DatasetDict.filter)
    flatten = _keep_metadata(DatasetDict.flatten)
    flatten_indices = _keep_metadata(DatasetDict.flatten_indices)
    map = _keep_metadata(DatasetDict.map)
    remove_columns = _keep_metadata(DatasetDict.remove_columns)
    rename_column = _keep_metadata(DatasetDict.rename_column)
    rename_columns = _keep_metadata(DatasetDict.rename_columns)
    select_columns = _keep_metadata(DatasetDict.select_columns)
    shuffle = _keep_metadata(DatasetDict.shuffle)
    sort = _keep_metadata(DatasetDict.sort)


@dataclass(frozen=True)
class CodeSelection:
    """Which codes are scored: by default, every code of the training split."""

    fixed_codes: Sequence[str] | None = None
    top_codes: int | None = None
    min_code_count: int | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_subset(self) -> bool:
        return any(option is not None for option in (self.fixed_codes, self.top_codes, self.min_code_count))

    def select_codes(self, counts: Counter[str]) -> tuple[str, ...]:
        """Return the scored codes by descending count, with ties in alphabetical order."""
        ranked = sorted(self.fixed_codes or counts, key=lambda code: (-counts[code], code))
        return tuple(code for code in ranked if counts[code] >= (self.min_code_count or 0))[: self.top_codes]


def build_tagged_corpus(splits: Splits, *, published: bool) -> Corpus:
    """Build a corpus from splits of `TaggedText` records.

    Raises:
        InputError: A labelled split is empty.
    """
    return _build_corpus(_build_tables(splits, _TAGGED_SCHEMA), None, published)


def build_coded_corpus(splits: Splits, system: str, selection: CodeSelection, *, published: bool) -> Corpus:
    """Build a corpus from splits of `CodedNote` records.

    `all_codes` keeps every code of a note, and `codes` only those in `selection`.

    Raises:
        InputError: A labelled split is empty, or no code reaches `selection.min_code_count`.
    """
    tables = _build_tables(splits, _CODED_SCHEMA)
    gold = {name: table["codes"].to_pylist() for name, table in tables.items() if name != "unlabelled"}
    training_codes = gold.get("train") or next(iter(gold.values()))
    selected = selection.select_codes(Counter(code for codes in training_codes for code in codes))
    if not selected and selection.min_code_count:
        raise InputError(f"No code occurs in {selection.min_code_count} training notes: lower --min_code_count.")

    scored = set(selected)
    for name, notes in gold.items():
        tables[name] = tables[name].append_column("all_codes", tables[name]["codes"])
        if selection.is_subset:
            scored_codes = pa.array([[code for code in codes if code in scored] for codes in notes], _STRINGS)
            tables[name] = _replace_column(tables[name], "codes", scored_codes)

    all_codes = sorted(scored.union(*(codes for notes in gold.values() for codes in notes)))
    descriptions = {code: selection.descriptions.get(code) or get_description(code, system) for code in all_codes}
    code_set = CodeSet(
        system, selected, {code: text for code, text in descriptions.items() if text}, get_release(system)
    )
    return _build_corpus(tables, code_set, published)


def _build_tables(splits: Splits, schema: pa.Schema) -> dict[str, pa.Table]:
    tables = {}
    for name, records in splits.items():
        table = _convert_to_arrow(records, _UNLABELLED_SCHEMA if name == "unlabelled" else schema)
        if table.num_rows:
            tables[name] = table
        elif name != "unlabelled":
            raise InputError(f"The {name} data holds no text.")
    return tables


def _convert_to_arrow(records: Iterable[TextRecord], schema: pa.Schema) -> pa.Table:
    rows = ({"evidence": [], **record} for record in records)
    batches = []
    while batch := list(islice(rows, _RECORDS_PER_BATCH)):
        batches.append(pa.Table.from_pylist(batch, schema))
    return pa.concat_tables(batches) if batches else schema.empty_table()


def _build_corpus(tables: dict[str, pa.Table], code_set: CodeSet | None, published: bool) -> Corpus:
    has_groups = _has_values(tables.get("train", next(iter(tables.values())))["group"])
    unset_fields = set(_OPTIONAL_FIELDS).difference(*map(_list_set_fields, tables.values()))
    corpus = Corpus()
    for name, table in tables.items():
        defaults = [UNKNOWN_GROUP] if has_groups else [table["document"], table["id"]]
        table = _replace_column(table, "group", pc.coalesce(table["group"], *defaults))
        # Without a fingerprint, `datasets` pickles the whole table to compute one.
        corpus[name] = Dataset(_drop_fields(table, {"document", *unset_fields}), fingerprint=uuid4().hex)
    corpus.code_set, corpus.published, corpus.has_groups = code_set, published, has_groups
    return corpus


def _list_set_fields(table: pa.Table) -> list[str]:
    """Return the names of the columns and entity fields that are not null throughout."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if "entities" in columns:
        entities = pc.list_flatten(columns["entities"])
        columns |= {entity_field.name: pc.struct_field(entities, entity_field.name) for entity_field in _ENTITY}
    return [name for name, column in columns.items() if _has_values(column)]


def _drop_fields(table: pa.Table, names: set[str]) -> pa.Table:
    if "entities" in table.column_names:
        entity = pa.struct([entity_field for entity_field in _ENTITY if entity_field.name not in names])
        table = _replace_column(table, "entities", table["entities"].cast(pa.list_(entity)))
    return table.drop_columns(list(names.intersection(table.column_names)))


def _has_values(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


def _replace_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)
