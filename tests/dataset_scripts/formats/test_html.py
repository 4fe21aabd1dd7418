import pytest

from medlabel.dataset_scripts.errors import InputError
from tests.dataset_scripts.helpers import (
    read_document,
)


@pytest.mark.parametrize("name", ["a.html", "a.HTM", "a.txt"])
def test_headings_lists_and_table_rows_keep_their_lines(write, name):
    markup = """<!DOCTYPE html><html><head><title>Chart</title><style>p {}</style></head><body>
        <h2>Family   history</h2><p>Mother: <b>gout</b> &amp;
        asthma<br>Father: well</p><script>alert(1)</script><!-- draft -->
        <ul><li>Fever<li>Cough</ul><table><tr><td>No<br>rash</td><td>today</td></tr><tr><th>BP<td>120</table>
        <div style="margin-top: 99999em; white-space: pre-wrap">Plan:\nrest</div>"""
    lines = [line for line in read_document(write(name, markup)).split("\n") if line]
    assert lines == [
        *("Family history", "Mother: gout & asthma", "Father: well", "* Fever", "* Cough"),
        *("No", "rash today", "BP 120", "Plan:", "rest"),
    ]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("a <del>gout</del><s>gout</s><span hidden>gout</span> b", "a b"),
        ('a <i style="DISPLAY: none"><b>gout</b></i><i style="text-decoration: line-through">gout</i> b', "a b"),
        ('<input type="checkbox">gout<input type="checkbox" checked>rash', "☐ gout ☒ rash"),
        ('BP<input value="120"><select><option>gout<option selected>rash</select>', "BP 120 rash"),
        ("10<sup>9</sup>/L", "10⁹/L"),
        ("<html><body>one</body></html> <html><title>Chart</title><body>two</body></html>", "one two"),
        ("<font>a" * 300, "a" * 300),
        ("<!-- nothing -->", ""),
        ("", ""),
    ],
    ids=lambda value: value[:20],
)
def test_only_visible_text_is_read(write, markup, expected):
    assert read_document(write("a.html", markup)) == expected


@pytest.mark.parametrize("encoding", ["gb2312", "utf-16", "utf-8"])
def test_the_declared_encoding_is_used(write, encoding):
    markup = f'<?xml version="1.0" encoding="{encoding}"?><html><meta charset="{encoding}"><p>发热</p></html>'
    assert read_document(write("a.html", markup, encoding)) == "发热"


@pytest.mark.parametrize("depth", [260, 100_000])
def test_deep_nesting_is_refused_rather_than_truncated(write, depth):
    assert read_document(write("a.html", "<div>" * 250 + "gout")) == "gout"
    with pytest.raises(InputError, match="limit of 256 levels"):
        read_document(write("a.html", "fever" + "<div>" * depth + "gout"))
