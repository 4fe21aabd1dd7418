"""However a file is damaged, a reader gives sound records or an error that does not quote it."""

import gzip
import io
import random
import traceback

import docx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.inputs import read_texts
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import build_pdf

MUTATIONS = 100
NAME = "Zebulon"
TEXT = f"{NAME} has gout, 痛风"
FRAGMENTS = [
    *b'",;\t\n\r |[]{}:-.09\x00\xff\\',
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
    b"1e9",
    b"\\ud800",
    "²😀".encode(),
]
FHIR_REPORT = {"resourceType": "DiagnosticReport", "id": NAME, "presentedForm": [{"data": "Z291dA=="}]}
SAMPLES = {
    "coded.csv": f'Export\nid,text,codes\n{NAME}1,"{TEXT}",274.9;4019\n{NAME}2,{NAME},038.9\n',
    "coded.jsonl": [
        {"id": NAME, "text": TEXT, "codes": ["274.9"], "evidence": [{"code": "274.9", "start": 12, "end": 16}]}
    ],
    "tagged.jsonl": [{"id": NAME, "text": TEXT, "entities": [{"start": 12, "end": 16, "label": "D"}, [0, 7, "N"]]}],
    "tagged.tsv": f"text\tstart\tend\tlabel\n{TEXT}\t12\t16\tD\n",
    "tagged.conll": f"-DOCSTART- O\n\n{NAME} B-N\nhas O\n痛 B-D\n风 E-D\n\ngout S-D\n",
    "tagged.pubtator": f"7|t|{NAME}\n7|a|has gout\n7\t12\t16\tgout\tD\tM1\n7\t0\t7\t{NAME}\tN\n",
    "tagged.ann": f"T1\tD 12 16;18 20\tgout 痛风\nT2\tN 0 7\t{NAME}\nR1\tHas Arg1:T2 Arg2:T1\n",
    "coded.xlsx": [["id", "text", "codes"], [NAME, TEXT, 274.9]],
}


def mutate(content, generator):
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(content) + 1)
        fragment = generator.choice(FRAGMENTS)
        fragment = generator.choice(
            [b"", bytes([fragment]) if isinstance(fragment, int) else fragment, content[:start][-9:]]
        )
        content = content[:start] + fragment + content[start + generator.choice([0, 1, 1, 5, 40]) :]
    return content


def read_mutations(path, read, caplog):
    """The results of the mutations that could be read. Some must have been refused."""
    original, generator, results = path.read_bytes(), random.Random(0), []
    assert read(path)
    for _ in range(MUTATIONS):
        path.write_bytes(mutate(original, generator))
        try:
            results.append(read(path))
        except InputError as error:
            assert NAME not in "".join(traceback.format_exception(error))
            assert "\n" not in str(error)
    assert NAME not in caplog.text
    assert len(results) < MUTATIONS
    return results


@pytest.mark.parametrize("name", SAMPLES)
def test_training_files(write, caplog, name):
    write("tagged.txt", TEXT)
    options = {"code_system": "icd9"} if name.startswith("coded") else {}
    for records in read_mutations(
        write(name, SAMPLES[name]), lambda path: load_dataset(path, **options)["train"].to_list(), caplog
    ):
        for record in records:
            spans = record.get("entities", []) + record.get("evidence", [])
            assert all(0 <= span["start"] < span["end"] <= len(record["text"]) for span in spans)


@pytest.mark.parametrize("name", ["a.docx", "a.parquet", "a.csv.gz", "utf16.csv"])
def test_binary_inputs(write, caplog, name):
    content = io.BytesIO()
    if name == "a.docx":
        document = docx.Document()
        document.add_paragraph(TEXT)
        document.save(content)
    elif name == "a.parquet":
        pq.write_table(pa.table({"id": [NAME], "text": [TEXT]}), content)
    else:
        table = SAMPLES["coded.csv"]
        content.write(gzip.compress(table.encode(), mtime=0) if name == "a.csv.gz" else table.encode("utf-16"))
    for notes in read_mutations(
        write(name, content.getvalue()), lambda path: list(read_texts([path], join_by_id=True)), caplog
    ):
        assert all(type(note["id"]) is type(note["text"]) is str for note in notes)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.pdf", build_pdf(f"{NAME} has gout")),
        ("a.html", f"<html><h1>{TEXT}</h1><table><tr><td>a<input type=checkbox></table>"),
        ("a.rtf", r"{\rtf1{\fonttbl{\f1 Symbol;}}" + NAME + r" {\f1\'6d}\u-3987?{\v a}\u-10179?\u-8704?\'e9\par}"),
        ("a.json", [{"resourceType": "Bundle", "entry": [{"resource": FHIR_REPORT}]}]),
    ],
    ids=["pdf", "html", "rtf", "fhir"],
)
def test_document_inputs(write, caplog, name, content):
    for notes in read_mutations(write(name, content), lambda path: list(read_texts([path])), caplog):
        assert all(type(note["id"]) is type(note["text"]) is str for note in notes)
