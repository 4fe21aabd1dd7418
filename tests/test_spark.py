"""`medlabel.spark_udf` on PySpark in local mode, on the loopback address."""

import os
import shutil
import sys

import pytest
from pyspark.sql import SparkSession

import medlabel
from tests.tiny import SAMPLES, assert_same_results

pytestmark = pytest.mark.skipif(not (shutil.which("java") or os.getenv("JAVA_HOME")), reason="Spark needs Java")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "2",
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def collect_results(spark, udf, contents):
    """Bytes are cast in Spark, which lets invalid UTF-8 into a string column."""
    values = ", ".join("(NULL)" if content is None else f"(X'{content.hex()}')" for content in contents)
    notes = spark.sql(f"SELECT CAST(content AS STRING) AS text FROM VALUES {values} AS notes(content)")
    return [row.asDict(recursive=True)["results"] for row in notes.select(udf("text").alias("results")).collect()]


def test_codes_equal_the_pipeline_results_and_bad_rows_are_null(spark, coder_dir):
    first_note, second_note = SAMPLES["coder"]
    expected = medlabel.load(coder_dir, compute="fp32")([first_note, second_note], top_k=2)
    contents = [None, None, first_note.encode(), b"caf\xe9", "患者有糖尿病".encode(), b" ", second_note.encode()]
    results = collect_results(spark, medlabel.spark_udf(coder_dir, compute="fp32", top_k=2), contents)
    assert_same_results(results, [None, None, expected[0], None, None, [], expected[1]])


def test_worker_loads_the_model_once(spark, tagger_dir, tmp_path):
    model_directory = shutil.copytree(tagger_dir, tmp_path / "tagger")
    udf = medlabel.spark_udf(model_directory, compute="fp32")
    expected = medlabel.load(tagger_dir, compute="fp32")(SAMPLES["tagger"])
    contents = [text.encode() for text in SAMPLES["tagger"]]
    assert_same_results(collect_results(spark, udf, contents), expected)
    shutil.rmtree(model_directory)  # a second load would now fail
    assert_same_results(collect_results(spark, udf, contents), expected)
    assert any(expected)


def test_invalid_arguments_fail_on_the_driver(tagger_dir):
    with pytest.raises(ValueError, match="threshold"):
        medlabel.spark_udf(tagger_dir, threshold=2)
    with pytest.raises(medlabel.InputError):
        medlabel.spark_udf(tagger_dir / "missing")
