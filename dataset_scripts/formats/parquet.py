"""Parquet, streamed in small batches."""

from collections.abc import Iterator
from decimal import Decimal
from math import isnan
from pathlib import Path

import pyarrow.parquet as pq

from .. import limits
from ..files import open_package
from ..tables.columns import normalize_header
from ..tables.headers import Layout
from ..tables.rows import Number, Row

_ROWS_PER_BATCH = 16


def read_parquet_rows(path: Path, layout: Layout) -> Iterator[Row]:
    """Yield the rows that are not null throughout.

    Raises:
        InputError: The file is damaged or over a limit, or lacks the required column.
    """
    with open_package(path, "a Parquet file") as stream:
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        stored_bytes = path.stat().st_size
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_expansion(sum(row_group.total_byte_size for row_group in row_groups), stored_bytes, str(path))
        header = tuple(map(normalize_header, file.schema_arrow.names))
        layout.check(header, str(path))
        row_number = expanded_bytes = 0
        for batch in file.iter_batches(batch_size=_ROWS_PER_BATCH, use_threads=False):
            # A long value that is stored once and repeated does not show in the sizes above.
            limits.check_expansion(expanded_bytes := expanded_bytes + batch.nbytes, stored_bytes, str(path))
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                row_number += 1
                if any(value is not None for value in values):
                    cells = ["" if value is None else _convert_value(value) for value in values]
                    yield Row(f"{path}, row {row_number}", header, cells)


def _convert_value(value: object) -> object:
    """Return `value` as the JSON reader would give it."""
    if isinstance(value, list):
        return [_convert_value(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_value(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float):
        return "" if isnan(value) else Number(f"{value:.15g}")
    if isinstance(value, int | Decimal):
        return Number(value)
    return value if value is None else str(value)
