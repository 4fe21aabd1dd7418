import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    format_table,
    load_codes,
    write_code_rows,
)


@pytest.mark.parametrize(
    "content",
    [
        'id,text,codes\n1,a,"E11.9, I10"\n2,b,\n',
        "id,text,codes\n1,a,e119;i10;I10\n2,b,NULL\n",
        "id,text,ICD-10\n1,a,E11.9 I10\n2,b\n",
        "id,text,codes\n1,a,\"['E11.9', 'I10']\"\n2,b,[]\n",
        'id,text,codes\n1,a,"[""E11.9"", ""I10""]"\n2,b,[]\n',
        "id,text,Code\n1,a,E11.9\n2,b,\n1,a,I10\n",
        "id,text,Code\n1,a,E11.9\n1,,I10\n2,b,\n",
        "text,Code\na,E11.9\na,I10\nb,\n",
        "id,text,dx1,dx2\n1,a,E11.9,I10\n2,b,,\n",
        "id,text,diagnosis,icd10_code\n1,a,some words,E11.9|I10\n2,b,well,\n",
    ],
)
def test_code_notations_give_the_same_codes(write, content):
    corpus = load_dataset(write("notes.csv", content))
    assert corpus["train"]["text"][:] == ["a", "b"]
    assert corpus["train"]["codes"][:] == [["E11.9", "I10"], []]
    assert corpus.code_set.system == "icd10"
    assert not corpus.published


def test_several_columns_may_be_named(write):
    path = write("notes.csv", "text,first,code,second\na,I10,x,R51\n")
    assert load_codes(path, "icd10", codes_column="first,second") == [["I10", "R51"]]


def test_codes_that_fit_both_systems_are_refused(write):
    with pytest.raises(InputError, match="--code_system"):
        load_dataset(write("notes.csv", "text,codes\na,E8342\n"))


def test_other_codes_stay_as_typed(write):
    corpus = load_dataset(write("notes.csv", 'text,labels\na,"fall, at home; 007"\nb,"x1,Y.2"\n'))
    assert corpus.code_set.system == "other"
    assert corpus["train"]["codes"][:] == [["fall, at home", "007"], ["x1", "Y.2"]]


@pytest.mark.parametrize(
    "cell",
    [
        "J45.909 - Asthma, unspecified; I10 - Essential hypertension",
        "J45.909: Asthma, unspecified, I10: Hypertension",
        "J45909 Asthma\nI10 Hypertension",
        "J45.909-Asthma|I10–Hypertension",
        "J45.909 (Asthma, unspecified), I10 (Essential (primary) hypertension)",
        "Asthma, unspecified (J45.909); Essential (primary) hypertension [I10]",
        "Asthma - J45.909, Hypertension: I10",
        "J45.909 - Asthma, B12 low, type 2; I10",
        "J45.909哮喘；I10 高血压",
        '["J45.909 - Asthma, unspecified", "I10 - Hypertension"]',
    ],
)
def test_descriptions_beside_codes_are_dropped(write, cell):
    assert load_codes(write("notes.csv", format_table([("a", cell)], header=("text", "codes"))), None) == [
        ["J45.909", "I10"]
    ]


@pytest.mark.parametrize("cell", ["I10 and E11.9", "B12 deficiency", "250 mg daily", "Asthma (J45.909), left knee"])
def test_words_that_could_hide_a_code_are_refused(write, cell):
    with pytest.raises(InputError, match="holds words"):
        load_codes(write_code_rows(write, [cell]), "icd10")


def test_icd_version_selects_the_rows(write, caplog):
    path = write("notes.csv", "id,text,icd_code,icd_version\n1,a,V4581,9\n2,b,I10,10\n3,c,E8889,ICD-9-CM\n")
    with pytest.raises(InputError, match="--code_system icd9 or --code_system icd10"):
        load_dataset(path)
    assert load_codes(path, "icd9") == [["V45.81"], ["E888.9"]]
    assert load_codes(path, "icd10") == [["I10"]]
    assert "Skipped 2 rows" in caplog.text


def test_icd_version_in_a_codes_file_decides_the_system_and_drops_other_notes(write):
    notes = write("notes.csv", "hadm_id,text\n1,a\n2,b\n")
    header = "hadm_id,icd_code,icd_version\n"
    assert load_codes(notes, None, codes_file=write("codes.csv", header + "1,E8342,9\n")) == [["E834.2"], []]
    both = write("codes.csv", header + "1,E8342,9\n2,E8342,10\n")
    assert load_codes(notes, "icd10", codes_file=both) == [["E83.42"]]
