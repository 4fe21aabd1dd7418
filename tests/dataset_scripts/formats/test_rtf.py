import pytest

from medlabel.dataset_scripts import limits
from medlabel.dataset_scripts.errors import InputError
from tests.dataset_scripts.helpers import (
    read_document,
)

HEADER = (
    r"{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0\fswiss\fcharset0 Arial;}{\f1\fnil\fcharset2 Wingdings;}"
    r"{\f2\fnil\fcharset134 SimSun;}{\f3\froman\fcharset2\fprq2{\*\panose 05050102}Symbol;}}{\*\generator Editor;}"
)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{\\b History}\\par\r\nNeumon\\'eda\\line 38 \\u176?C", "History\nNeumonía\n38 °C"),
        (r"{\f2 \'b7\'a2\'c8\'c8}", "发热"),
        (r"a {\strike gout}{\v gout}{\deleted g\'f3ut\u8212?}b", "a b"),
        (r"a \strike gout\strike0 b \v gout\plain c", "a b c"),
        (r"50 {\f3 m}g {\f3\'b3} {\f3\u-3987\'6d}g", "50 µg ≥ µg"),
        (r'50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f3\fs24}}g', "50 µg"),
        (r"{\f1\'a8} gout {\f1\'fe} rash", "☐ gout ☒ rash"),
        (r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres25\ffdefres0}}}{\fldrslt}} gout", "☐ gout"),
        (r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres1\ffdefres0}}}{\fldrslt}} gout", "☒ gout"),
        (r"10{\super 9}/L {\pict\pngblip 89504e47}\{low\}", "10⁹/L {low}"),
    ],
)
@pytest.mark.parametrize("name", ["a.rtf", "a.txt"])
def test_text_is_read_as_it_is_displayed(write, name, body, expected):
    assert read_document(write(name, HEADER + body + "}")) == expected


def test_plain_text_named_rtf_keeps_its_lines(write):
    assert read_document(write("a.rtf", "Fever\nCough")) == "Fever\nCough"


def test_pictures_do_not_count_toward_the_length_limit(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_LENGTH", 1000)
    picture = r"{\pict\pngblip " + ("0a" * 64 + "\r\n") * 100 + "ff}"
    assert read_document(write("a.rtf", f"{HEADER}Fever{picture}ish}}")) == "Feverish"
    with pytest.raises(InputError, match="over the limit"):
        read_document(write("a.rtf", HEADER + "fever " * 200 + "}"))
