import json

import pytest

from medlabel.dataset_scripts.code_tables import read_code_table, read_descriptions, read_synonyms_table
from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    format_table,
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "c186\tTumour, descending\texact\n"),
        ("b.csv", 'Code,Long title\nC18.6,"Tumour, descending"\n'),
        ("c.json", '{"c18.6": "Tumour, descending"}'),
    ],
)
def test_user_descriptions_override_built_in_ones(write, name, content):
    corpus = load_dataset(write("notes.csv", "text,codes\na,C18.6 I10\n"), descriptions=write(name, content))
    assert corpus.code_set.descriptions == {"C18.6": "Tumour, descending", "I10": "Essential (primary) hypertension"}


CHINESE_DESCRIPTIONS = {"I10.x00x002": "高血压", "E11.201+N08.3*": "2型糖尿病性肾病", "N08.3*": "肾小球疾患,糖尿病"}
CHINESE_ROWS = [list(row) for row in CHINESE_DESCRIPTIONS.items()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", format_table(CHINESE_ROWS, "\t", ("疾病编码", "疾病名称"))),
        ("a.csv", format_table([[*row, "", ""] for row in CHINESE_ROWS], header=("编码表", "", "", ""))),
        ("a.csv", format_table(CHINESE_ROWS, header=("Kode", "Bezeichnung"))),
        ("a.txt", "".join(f"{code} {text}\r\n" for code, text in CHINESE_ROWS)),
        ("a.json", json.dumps([{"code": code, "name": text} for code, text in CHINESE_ROWS], indent=1)),
        ("a.xlsx", [["疾病诊断编码", "疾病诊断名称"], *CHINESE_ROWS]),
        ("a.xlsx", [["", *row, "", "", ""] for row in CHINESE_ROWS]),
        (
            "a.xlsx",
            [
                ["序号", "主要编码", "附加编码", "疾病名称"],
                [1, "I10.x00x002", None, "高血压"],
                [2, "E11.201+", "N08.3*", "2型糖尿病性肾病"],
                [3, None, "N08.3*", "肾小球疾患,糖尿病"],
            ],
        ),
    ],
)
def test_table_layouts_give_the_same_descriptions(write, name, content):
    assert read_code_table(write(name, content)) == (CHINESE_DESCRIPTIONS, "icd10-cn")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "code,term\ni10,HTN\nE119,T2DM\nI10,high BP\nI10,HTN\nI10,\n"),
        ("a.tsv", "Synonym\tICD-10\nHTN\tI10\nT2DM\tE11.9\nhigh BP\tI10\n"),
        ("a.tsv", "I10\tHTN\nE11.9\tT2DM\nI10\thigh BP\n"),
        ("a.json", '{"I10": "HTN", "E11.9": ["T2DM"], "i10": ["high BP"]}'),
    ],
)
def test_a_code_may_have_several_synonyms(write, name, content):
    assert read_synonyms_table(write(name, content), "icd10") == [("HTN", "I10"), ("T2DM", "E11.9"), ("high BP", "I10")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "code,description\n", "holds no code"),
        ("a.json", '{"I10": {"en": "Hypertension"}}', "one JSON object"),
        ("a.txt", "I10 Hypertension\nE119 Diabetes\nR51\n", "line 3: expected a code"),
    ],
)
def test_invalid_tables_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_descriptions(write(name, content), "icd10")


def test_the_real_chs_drg_procedures_are_read_as_typed(corpora_dir):
    path = corpora_dir / "icd10_zh/chs_drg_procedures.txt"
    expected = dict(line.split(maxsplit=1) for line in path.read_text("utf-8").splitlines())
    assert read_code_table(path) == (expected, "icd10-cn")
