import pytest

from medlabel.dataset_scripts.terminology.code_systems import (
    get_description,
    get_synonyms,
    is_billable,
    is_known,
    list_billable_codes,
    normalize_code,
)


@pytest.mark.parametrize(
    ("code", "system", "expected"),
    [
        ("E8342", "icd9", "E834.2"),
        ("E8342", "icd10", "E83.42"),
        (" v4581", "icd9", "V45.81"),
        ("0389", "icd9", "038.9"),
        ("250", "icd9", "250"),
        ("3893", "icd9", "38.93"),
        ("i10", "icd10", "I10"),
        ("s2249xa", "icd10", "S22.49XA"),
        ("0dtj4zz", "icd10", "0DTJ4ZZ"),
        ("b020zzz", "icd10", "B020ZZZ"),
        ("e8342", "other", "e8342"),
    ],
)
def test_normalize_code(code, system, expected):
    assert normalize_code(code, system) == expected


@pytest.mark.parametrize("system", ["icd9", "icd10"])
def test_every_code_normalizes_to_itself(system):
    codes = list_billable_codes(system)
    assert len(codes) > 18_000
    assert [code for code in codes if normalize_code(code.lower(), system) != code] == []


def test_the_same_digits_as_a_diagnosis_and_as_a_procedure():
    assert [normalize_code("4019", "icd9", procedure=item) for item in (None, False, True)] == [
        "401.9",
        "401.9",
        "40.19",
    ]


def test_descriptions_of_codes_categories_and_unknown_codes():
    assert get_description("428.0", "icd9") == "Congestive heart failure, unspecified"
    assert get_description("386.00", "icd9") == "Ménière's disease, unspecified"
    assert get_description("780.6", "icd9") == "Fever"
    assert get_description("E11", "icd10") == "Type 2 diabetes mellitus"
    assert get_description("0TTB", "icd10") == "Resection of Bladder"
    assert get_description("I10.7", "icd10") == get_description("I10", "icd10")
    assert (
        get_description("NONSENSE", "icd10")
        is get_description("I10", "icd9")
        is get_description("I10", "other")
        is None
    )
    assert [is_known(code, "icd10") for code in ("I10", "E11", "I10.7", "1")] == [True, True, False, False]


def test_synonyms():
    assert "high blood pressure" in get_synonyms("I10", "icd10")
    assert get_synonyms("0DTJ4ZZ", "icd10") == get_synonyms("401.9", "icd9") == []


def test_every_subdivided_icd9_diagnosis_stays_a_diagnosis():
    parents = {code[:-1] for code in list_billable_codes("icd9") if len(code) == 6 and code[3] == "."}
    assert len(parents) > 1000
    assert [code for code in parents if normalize_code(code.replace(".", ""), "icd9") != code] == []


def test_an_icd9_category_does_not_take_the_meaning_of_one_child():
    assert [get_description(code, "icd9") for code in ("789.5", "585", "410")] == [
        "Ascites",
        "Chronic kidney disease",
        "Acute myocardial infarction",
    ]
    assert "malignant" not in (get_description("511.8", "icd9") or "").lower()


@pytest.mark.parametrize("code", ["B21", "B22", "B23", "B24", "B24.0", "F00", "D91", "V45.81"])
def test_a_code_that_icd10_cm_lacks_takes_no_other_meaning(code):
    assert not is_known(code, "icd10")
    assert get_description(code, "icd10") is None


def test_one_release_decides_what_is_billable_and_retired_codes_are_known():
    assert is_billable("E66.811", "icd10")  # added in October 2024
    assert get_description("E66.811", "icd10") == "Obesity, class 1"
    assert [(is_known(code, "icd10"), is_billable(code, "icd10")) for code in ("E66.8", "T40.7X1A")] == [
        (True, False)
    ] * 2
