"""Building MIMIC-III-50 from a generated NOTEEVENTS, against pandas. No real note is involved."""

import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from medlabel.dataset_scripts.corpora.mimic3 import CODES_50
from medlabel.dataset_scripts.corpus import Corpus
from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.terminology.code_systems import list_billable_codes

from .timing import Row, compare

NOTE_BYTES = 10**9
# Of every 100 admissions, about as many as the real lists contain.
LISTED_PERCENTILES = {"train": range(15), "dev": range(15, 18), "test": range(18, 21)}
WORDS = "patient with fever, cough and [**2101-10-20**] pain was given 5 mg of furosemide BP 120/80 stable"

PEAK_MEMORY_SCRIPT = """
import sys
from benchmarks.speed.memory import read_peak_megabytes
from medlabel.dataset_scripts.loading import load_dataset
load_dataset("mimic3-50", sys.argv[1])
print(read_peak_megabytes())
"""


def measure_rows(data_dir: Path, get_model: Callable[[str], Path], note_bytes: int = NOTE_BYTES) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        generate_tables(directory, note_bytes)
        results: dict[str, object] = {}
        yield compare(
            f"Building MIMIC-III-50 from a generated {note_bytes / 10**9:g} GB NOTEEVENTS",
            "pandas read_csv, filter and group",
            ours=lambda: results.update(ours=load_dataset("mimic3-50", directory)),
            theirs=lambda: results.update(theirs=build_with_pandas(directory)),
            amount=(directory / "NOTEEVENTS.csv").stat().st_size / 10**6,
            unit="MB",
            note=measure_peak_memory(directory),
        )
        check_same_corpus(results["ours"], results["theirs"])


def generate_tables(directory: Path, note_bytes: int) -> None:
    """An admission has 35 notes of 1,600 characters and a summary of 9,600; one in eight has an addendum."""
    generator = random.Random(0)
    vocabulary = [*WORDS.split(), '""better""']
    lines = [" ".join(generator.choices(vocabulary, [20] * (len(vocabulary) - 1) + [1], k=10)) for _ in range(5000)]
    short_notes = ["\n".join(generator.choices(lines, k=generator.randint(4, 54))) for _ in range(1000)]
    other_codes = generator.sample(list_billable_codes("icd9"), 3000)

    codes: dict[bool, list[str]] = {False: [], True: []}
    admissions = 0
    with (directory / "NOTEEVENTS.csv").open("w", newline="") as table:
        table.write("ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,STORETIME,CATEGORY,DESCRIPTION,CGID,ISERROR,TEXT\n")
        while table.tell() < note_bytes:
            keys = f"{admissions},{admissions},{100_000 + admissions}"
            notes = [("Discharge summary", "\n\n".join(generator.choices(short_notes, k=6)))]
            notes += [("Discharge summary", generator.choice(short_notes))] * (admissions % 8 == 0)
            notes += [("Nursing/other", text) for text in generator.choices(short_notes, k=35)]
            table.writelines(f'{keys},2101-10-20,,,"{category}","Report",,,"{text}"\n' for category, text in notes)
            for code in generator.sample(CODES_50, 5) + generator.sample(other_codes, 10):
                codes[code[2:3] == "."].append(f'{keys},1,"{code.replace(".", "")}"\n')
            admissions += 1

    for procedure, name in ((False, "DIAGNOSES_ICD.csv"), (True, "PROCEDURES_ICD.csv")):
        (directory / name).write_text("ROW_ID,SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE\n" + "".join(codes[procedure]))
    for split, percentiles in LISTED_PERCENTILES.items():
        listed = (f"{100_000 + number}\n" for number in range(admissions) if number % 100 in percentiles)
        (directory / f"{split}_50_hadm_ids.csv").write_text("".join(listed))


def build_with_pandas(directory: Path) -> pd.DataFrame:
    """The usual script, reading only the columns that it needs."""
    lists = [(directory / f"{split}_50_hadm_ids.csv").read_text().split() for split in LISTED_PERCENTILES]
    listed = [admission for admissions in lists for admission in admissions]
    notes = pd.read_csv(directory / "NOTEEVENTS.csv", usecols=["HADM_ID", "CATEGORY", "TEXT"], dtype=str)
    notes = notes[(notes.CATEGORY == "Discharge summary") & notes.HADM_ID.isin(listed)]

    tables = []
    for name, pattern in (("DIAGNOSES_ICD.csv", r"^(E...|[^E]..)(?=.)"), ("PROCEDURES_ICD.csv", r"^(..)")):
        table = pd.read_csv(directory / name, usecols=["HADM_ID", "ICD9_CODE"], dtype=str)
        table = table[table.HADM_ID.isin(listed)]
        tables.append(table.assign(code=table.ICD9_CODE.str.replace(pattern, r"\1.", regex=True)))
    codes = pd.concat(tables).drop_duplicates(["HADM_ID", "code"])
    codes = codes[codes.code.isin(CODES_50)]
    columns = {"text": notes.groupby("HADM_ID").TEXT.agg(" ".join), "codes": codes.groupby("HADM_ID").code.agg(list)}
    return pd.DataFrame(columns).loc[listed]


def check_same_corpus(corpus: Corpus, frame: pd.DataFrame) -> None:
    notes = [(note["id"], note["text"], note["codes"]) for split in corpus.values() for note in split]
    if notes != list(frame.itertuples(name=None)):
        raise RuntimeError("medlabel and pandas built different corpora.")


def measure_peak_memory(directory: Path) -> str:
    if sys.platform != "linux":
        return ""
    megabytes = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, directory], capture_output=True, check=True
    ).stdout
    return f"peak memory {float(megabytes):.0f} MB, imports included"
