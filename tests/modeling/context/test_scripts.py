import pytest

from medlabel.modeling.context.scripts import detect_script


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("She has type 2 diabetes.", "Latin"),
        ("Mr 王小明 has type 2 diabetes and asthma.", "Latin"),
        ("患者HbA1c 7.5%，LDL-C 高", "Chinese"),
        ("糖尿病", "Chinese"),
        ("У пациента диабет, HbA1c 7", "other"),
        (" 120/80\n", None),
    ],
)
def test_the_script_is_that_of_most_of_the_text(text, script):
    assert detect_script(text) == script


def test_a_greek_unit_is_not_a_script():
    assert detect_script("107 ± 3 μ") is None
