import subprocess
import sys

import pytest

from medlabel.cli import main


@pytest.mark.parametrize("command", ["", "code", "tag", "serve", "build-coder", "train-icd", "train-ner"])
def test_help_shows_an_example_without_heavy_imports(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "medlabel", *command.split(), "--help"]
    run = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert f"example:\n  medlabel {command}" in run.stdout
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"torch", "transformers", "datasets", "numpy", "pyarrow"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("code", "INPUT"),
        ("cdoe notes.csv", "invalid choice"),
        ("code - --threshold 50", "from 0 to 1"),
        ("code - --threshold nan", "from 0 to 1"),
        ("code - --top_k 0", ">= 1"),
        ("tag - --top_k 3", "--top_k"),
        ("tag - --output out.xls", ".jsonl or .csv or .html"),
        ("tag - --output missing/out.csv", "directory of missing/out.csv does not exist"),
        ("tag missing.csv", "missing.csv does not exist"),
        ("publish missing clinic/model", "missing"),
        ("tag - --resume", "--resume needs --output"),
        ("tag - --output_format parquet", "needs --output"),
        ("tag - --output out.ndjson", "--output_format"),
        ("tag - --allow_overlap --no_allow_overlap", "not allowed with"),
        ("serve --port 65536", "from 0 to 65535"),
        ("save-starter icd11 --output_dir out", "not a starter"),
        ("train-ner --output_dir out", "--train_file"),
    ],
)
def test_invalid_arguments_give_a_one_line_error(arguments, cause, capsys):
    assert main(arguments.split()) == 1
    out, err = capsys.readouterr()
    assert not out and cause in err and len(err.splitlines()) == 1
