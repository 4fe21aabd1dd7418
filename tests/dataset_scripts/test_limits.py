import gzip
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.inputs import read_texts
from medlabel.dataset_scripts.limits import MAX_JSON_DEPTH, MAX_TEXT_LENGTH

READ_UNDER_RESOURCE_LIMITS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
from medlabel.dataset_scripts.inputs import read_texts
for _ in read_texts(sys.argv[1:], on_bad_record=print):
    pass
"""


def test_a_text_at_the_limit_is_read_and_a_longer_one_is_a_bad_row(write):
    path = write("notes.csv", f"id,text\n1,{'a' * MAX_TEXT_LENGTH}\n2,{'a' * MAX_TEXT_LENGTH}b\n3,ok\n")
    errors = []
    lengths = [len(note["text"]) for note in read_texts([path], on_bad_record=errors.append)]
    assert lengths == [MAX_TEXT_LENGTH, 2]
    assert ["row 3: the text is over the limit" in str(error) for error in errors] == [True]


def test_json_nesting_is_limited_exactly(write):
    def write_nested(depth):
        return write("a.jsonl", '{"text": "[[", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}")

    assert len(list(read_texts([write_nested(MAX_JSON_DEPTH)]))) == 1
    with pytest.raises(InputError, match="nested past the limit"):
        list(read_texts([write_nested(MAX_JSON_DEPTH + 1)]))


@pytest.mark.skipif(sys.platform != "linux", reason="the resource limits are Linux's")
def test_huge_inputs_are_refused_within_memory_and_cpu_limits(write, tmp_path):
    megabytes = gzip.compress(b"\n" * 10**7)
    write("rows.csv.gz", gzip.compress(b"id,text\n") + megabytes * 500)
    write("cell.csv.gz", gzip.compress(b'id,text\n1,"') + gzip.compress((b"a" * 999 + b"\n") * 10**4) * 20)
    write("line.jsonl.gz", gzip.compress(b"a" * 10**7) * 20)
    write("deep.jsonl", '{"text": ' + "[" * 10**6)
    with write("long.txt", "fever " * 10**6).open("r+b") as sparse:
        sparse.truncate(5 * 10**9)
    with (
        zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package,
        package.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(30):
            part.write(b" " * 10**7)
    write("letter.docx", (tmp_path / "book.xlsx").read_bytes())
    repeated = pa.DictionaryArray.from_arrays([0] * 10**4, ["a" * 10**6])
    pq.write_table(pa.table({"text": repeated}), tmp_path / "same.parquet", store_schema=False, write_statistics=False)

    process = subprocess.run(
        [sys.executable, "-c", READ_UNDER_RESOURCE_LIMITS, tmp_path], capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    assert ["the limit of" in line for line in process.stdout.splitlines()] == [True] * 8
