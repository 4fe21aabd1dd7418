import pytest

from medlabel.dataset_scripts.loading import load_dataset


def load_code_set(write, cell, system=None):
    corpus = load_dataset(write("notes.csv", f"text,codes\na,{cell}\n"), code_system=system)
    return corpus.code_set, corpus["train"][0]["codes"]


@pytest.mark.parametrize("requested", [None, "icd10"])
@pytest.mark.parametrize(
    ("cell", "system", "expected"),
    [
        ("B24;I10;E11.9", "icd10-who", "B24 I10 E11.9"),
        ("I10X;A17.0†;G01*;J189", "icd10-who", "I10 A17.0 G01 J18.9"),
        ("A170D G01XA;E11.3+H36.0*;R51.X;E14.-", "icd10-who", "A17.0 G01 E11.3 H36.0 R51 E14"),
        ("I10.x00x002;E11.900;E11.201+N08.3*", "icd10-cn", "I10.x00x002 E11.900 E11.201+N08.3*"),
        ("i10.X00 高血压;E11.201† N08.3*;M81400/3;01.6x00", "icd10-cn", "I10.x00 E11.201+N08.3* M81400/3 01.6x00"),
        ("J45.909;E11.621;F32.A;B24", "icd10", "J45.909 E11.621 F32.A B24"),
        ("M54.5;R05;N18.3;I48.1;R51", "icd10", "M54.5 R05 N18.3 I48.1 R51"),
        ("I10;E11.9;E11.900", "icd10", "I10 E11.9 E11.900"),
    ],
)
def test_the_edition_of_icd10_is_detected(write, requested, cell, system, expected):
    code_set, codes = load_code_set(write, cell, requested)
    assert (code_set.system, codes) == (system, expected.split())


def test_codes_that_are_complete_only_in_who_yield_to_the_option(write):
    cell = "J45.9;I48.9;F17.2;I10"
    assert [load_code_set(write, cell, system)[0].system for system in (None, "icd10")] == ["icd10-who", "icd10"]


def test_each_edition_has_only_its_own_descriptions(write):
    who, chinese, american = (load_code_set(write, cell)[0] for cell in ("B24", "E11.900", "B24;J45.909;F32.A"))
    assert "HIV" in who.descriptions["B24"]
    assert chinese.descriptions == {}
    assert "B24" not in american.descriptions
    assert (who.release, chinese.release) == ("WHO ICD-10 2019", None)
    assert "April 2026" in american.release


def test_numbered_classes_are_not_icd_categories(write):
    assert load_code_set(write, ";".join(f"C{number:02}" for number in range(1, 24)))[0].system == "other"
