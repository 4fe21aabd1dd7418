import csv
import gzip
import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from medlabel.dataset_scripts.corpora import mimic, mimic3
from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.terminology.code_systems import is_billable
from medlabel.dataset_scripts.validation import validate_corpus

NOTES_HEADER = "ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,STORETIME,CATEGORY,DESCRIPTION,CGID,ISERROR,TEXT\n"


def format_note(patient, admission, text, category="Discharge summary"):
    return f'1,{patient},{admission},2101-10-20,,,"{category}","Report",,,"{text}"\n'


@pytest.fixture
def directory(write, tmp_path):
    notes = [
        format_note(1, 11, 'Sepsis,\n""severe""'),
        format_note(1, 11, "not a summary", "Nursing"),
        format_note(2, 22, "second"),
        format_note(1, "", "no admission"),
        format_note(1, 11, "Addendum"),
        format_note(3, 33, "third"),
        format_note(4, 44, "not listed"),
    ]
    write("NOTEEVENTS.csv.gz", gzip.compress((NOTES_HEADER + "".join(notes)).encode()))
    write("DIAGNOSES_ICD.csv", '"HADM_ID","ICD9_CODE"\n11,"0389"\n11,"0389"\n11,\n11,"E8342"\n22,"4019"\n33,"V4581"\n')
    write("PROCEDURES_ICD.csv", "hadm_id,icd9_code\n11,4019\n22,9604\n")
    write("D_ICD_DIAGNOSES.csv", "icd9_code,long_title\n0389,Their own title\n")
    for split, admission in (("train", 11), ("dev", 22), ("test", 33)):
        for size in ("50", "full"):
            write(f"lists/{split}_{size}_hadm_ids.csv", f"{admission}\n")
    return tmp_path


def test_mimic3_50(directory):
    corpus = load_dataset("mimic3-50", directory, splits_dir=directory / "lists")
    assert corpus["train"].to_list() == [
        {
            "id": "11",
            "text": 'Sepsis,\n"severe" Addendum',
            "codes": ["038.9"],
            "all_codes": ["038.9", "E834.2", "40.19"],
            "evidence": [],
            "group": "1",
        }
    ]
    assert corpus["validation"][0]["codes"] == ["401.9", "96.04"]
    assert len(corpus.code_set.codes) == 50
    assert corpus.code_set.descriptions["038.9"] == "Their own title"
    assert set(corpus.code_set.codes) <= set(corpus.code_set.descriptions)
    assert not corpus.published


def test_mimic3_full(directory):
    corpus = load_dataset("mimic3-full", directory, splits_dir=directory / "lists")
    assert corpus.code_set.codes == ("038.9", "40.19", "E834.2")
    assert corpus["test"][0]["codes"] == ["V45.81"]


def test_notes_that_span_blocks_stay_whole(directory, write, monkeypatch):
    monkeypatch.setattr(mimic, "_BLOCK_BYTES", 1000)
    texts = [f"{index}\n" + format_note(9, 11, "a row in a note") * 3 for index in range(200)]
    write("NOTEEVENTS.csv", NOTES_HEADER + "".join(format_note(1, 11, text.replace('"', '""')) for text in texts))
    assert load_dataset("mimic3-50", directory, splits_dir=directory / "lists")["train"][0]["text"] == " ".join(texts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NOTES_HEADER + "1,SECRET\n", "damaged"),
        (NOTES_HEADER, "no discharge summary"),
        ("ROW_ID,SECRET\n", "no column HADM_ID"),
    ],
)
def test_a_bad_table_is_refused_without_quoting_it(directory, write, content, message):
    write("NOTEEVENTS.csv", content)
    with pytest.raises(InputError, match=message) as caught:
        load_dataset("mimic3-50", directory, splits_dir=directory / "lists")
    assert "SECRET" not in str(caught.value)


def test_a_download_that_was_cut_short_is_refused(directory):
    path = directory / "NOTEEVENTS.csv.gz"
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cut short"):
        load_dataset("mimic3-50", directory, splits_dir=directory / "lists")


def test_the_lists_are_downloaded_and_checked(directory, monkeypatch):
    lists = directory / "lists"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=lists))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mimic3, "LISTS_URL", f"http://127.0.0.1:{server.server_port}")
    try:
        with pytest.raises(InputError, match=r"checksum.*--splits_dir"):
            load_dataset("mimic3-50", directory)
        for name in mimic3.CHECKSUMS:
            content = (lists / f"{name}_hadm_ids.csv").read_bytes()
            monkeypatch.setitem(mimic3.CHECKSUMS, name, hashlib.sha256(content).hexdigest())
        assert load_dataset("mimic3-50", directory)["test"]["id"][:] == ["33"]
        (lists / "dev_50_hadm_ids.csv").unlink()
        with pytest.raises(InputError, match=r"Could not download.*--splits_dir"):
            load_dataset("mimic3-50", directory)
    finally:
        server.shutdown()
        server.server_close()


def test_mimic4_splits_by_patient_and_keeps_one_version(write, tmp_path):
    summaries = "".join(f'{admission // 3},{admission},"note\n{admission}"\n' for admission in range(300))
    write("note/discharge.csv.gz", gzip.compress(f"subject_id,hadm_id,text\n{summaries}".encode()))
    header = "hadm_id,icd_code,icd_version\n"
    write(
        "hosp/diagnoses_icd.csv",
        header + "".join(f"{admission},E8342  ,{10 if admission % 3 else 9}\n" for admission in range(300)),
    )
    write("hosp/procedures_icd.csv", header + "".join(f"{admission},B020ZZZ,10\n" for admission in range(1, 300, 3)))
    new, old = load_dataset("mimic4-icd10", tmp_path), load_dataset("mimic4-icd9", tmp_path)
    assert (new.code_set.codes, old.code_set.codes) == (("E83.42", "B020ZZZ"), ("E834.2",))
    assert (sum(new.num_rows.values()), sum(old.num_rows.values())) == (200, 100)
    assert set(new["test"]["group"]) == set(old["test"]["group"])
    assert validate_corpus(new) == []


@pytest.mark.parametrize("size", ["50", "full"])
def test_the_real_demo_tables_and_lists_with_added_notes(corpora_dir, tmp_path, size):
    directory = shutil.copytree(corpora_dir / "mimic3_demo", tmp_path / "demo", copy_function=shutil.copyfile)
    lists = corpora_dir / "mimic3_splits"
    with (directory / "DIAGNOSES_ICD.csv").open() as table:
        rows = list(csv.DictReader(table))
    admissions = {row["hadm_id"]: row["subject_id"] for row in rows}
    with (directory / "NOTEEVENTS.csv").open("a") as table:
        table.writelines(
            format_note(patient, admission, f"Note of admission {admission}")
            for admission, patient in admissions.items()
        )

    corpus = load_dataset(f"mimic3-{size}", directory, splits_dir=lists)
    listed = (lists / f"train_{size}_hadm_ids.csv").read_bytes()
    assert hashlib.sha256(listed).hexdigest() == mimic3.CHECKSUMS[f"train_{size}"]
    assert corpus["train"]["id"][:] == [admission for admission in listed.decode().split() if admission in admissions]
    assert (lists / "ALL_CODES_50.txt").read_text().split() == mimic3.CODES_50
    # A retired code, such as 36.05, may have no description.
    assert {code for code in corpus.code_set.codes if is_billable(code, "icd9")} <= set(corpus.code_set.descriptions)
    for record in corpus["train"]:
        diagnoses = {row["icd9_code"] for row in rows if row["hadm_id"] == record["id"]}
        assert {code.replace(".", "") for code in record["all_codes"] if code[2] != "."} == diagnoses


def test_mimic4_follows_the_lists_in_splits_dir(write, tmp_path):
    write("discharge.csv", "subject_id,hadm_id,text\n" + "".join(f"1,{number},note\n" for number in range(5)))
    header = "hadm_id,icd_code,icd_version\n"
    write("diagnoses_icd.csv", header + "".join(f"{number},I10,10\n" for number in range(5)))
    write("procedures_icd.csv", header)
    for prefix, content in (("train", "hadm_id\n3\n0\n"), ("dev", "1\n"), ("test", "2\n")):
        write(f"lists/{prefix}_full_hadm_ids.csv", content)
    corpus = load_dataset("mimic4-icd10", tmp_path, splits_dir=tmp_path / "lists")
    assert [split["id"][:] for split in corpus.values()] == [["3", "0"], ["1"], ["2"]]
    with pytest.raises(InputError, match=r"one train_\*hadm_ids.csv, got 0"):
        load_dataset("mimic4-icd10", tmp_path, splits_dir=tmp_path)
