"""A model as a Spark SQL function."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from .dataset_scripts.errors import InputError
from .fingerprints import hash_model
from .labeller import get_task, predict_valid_texts
from .loading import load
from .reports.parquet import RESULT_TYPES

if TYPE_CHECKING:
    from pyspark.sql import Column

    from .pipelines.pipeline_base import MedlabelPipeline

logger = logging.getLogger(__name__)

_MAX_MODELS_PER_WORKER = 4


def spark_udf(
    model: str | Path, *, device: str | None = None, compute: str | None = None, **parameters: object
) -> Callable[["Column | str"], "Column"]:
    """Return a Spark function from a string column to a typed array of codes or entities.

    A null text gives null, and so does a text that the model refuses. Each Python worker loads the model once.

    Args:
        model: A starter, a Hub repository, or a directory that has the same path on the driver and the workers.
        device: The workers' torch device. The default is a GPU if there is one.
        compute: "fp32", "bf16" or "int8", as in `medlabel.load`.
        **parameters: Options of the pipeline, such as `threshold`.

    Raises:
        ImportError: PySpark is not installed.
        ValueError: `model` or a parameter is invalid. Both are checked on the driver.
    """
    try:
        from pyspark.sql.functions import arrow_udf
        from pyspark.sql.pandas.types import from_arrow_type
    except ImportError as error:
        raise ImportError("spark_udf needs PySpark 4.1 or later: pip install 'medlabel[spark]'.") from error

    directory = Path(model).expanduser()
    name = str(directory.resolve() if (directory / "config.json").is_file() else model)
    pipeline = load(name, device="cpu", compute=compute)
    pipeline([], **parameters)
    result_type, digest = RESULT_TYPES[get_task(pipeline)], hash_model(name)

    def label_batches(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        worker_pipeline = _load_once(name, digest, device, compute)
        for batch in batches:
            yield pa.array(_label_batch(worker_pipeline, batch, parameters), result_type)

    # PySpark's stubs lack the documented form that infers the function type from its annotations.
    return arrow_udf(label_batches, from_arrow_type(result_type))  # type: ignore[call-overload]


@lru_cache(maxsize=_MAX_MODELS_PER_WORKER)
def _load_once(name: str, digest: str, device: str | None, compute: str | None) -> "MedlabelPipeline":
    """Workers outlive a query, so `digest` keeps a model that was retrained in place from being served stale."""
    pipeline = load(name, device=device, compute=compute)
    if hash_model(name) != digest:
        raise ValueError(f"{name} on this worker differs from the model that spark_udf loaded on the driver.")
    return pipeline


def _label_batch(pipeline: "MedlabelPipeline", batch: pa.Array, parameters: dict[str, object]) -> list[object]:
    if batch.type not in (pa.string(), pa.large_string(), pa.null()):
        raise TypeError(f"spark_udf needs a string column, got {batch.type}.")
    texts = {}
    # Spark does not validate strings, and one invalid byte would fail the conversion of the whole batch.
    for index, content in enumerate(batch.cast(pa.large_binary()).to_pylist()):
        if content is not None:
            with suppress(UnicodeDecodeError):
                texts[index] = content.decode()
    outcomes = zip(texts, predict_valid_texts(pipeline, list(texts.values()), parameters), strict=True)
    results = {index: outcome for index, outcome in outcomes if not isinstance(outcome, InputError)}
    if refused_count := len(batch) - batch.null_count - len(results):
        logger.warning("Texts that the model cannot read, which give null: %d of %d.", refused_count, len(batch))
    return [results.get(index) for index in range(len(batch))]
