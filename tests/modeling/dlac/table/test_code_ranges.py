import pytest

from medlabel.modeling.dlac.table.code_ranges import CodeRanges


@pytest.mark.parametrize(
    ("code", "expected"),
    [("I50.9", True), ("I51.0", False), ("N18.1", True), ("N18.32", True), ("N18.5", False), ("T88.7XXA", True)],
)
def test_prefixes_and_ranges_include_subcodes(code, expected):
    assert (code in CodeRanges("I50 N18.1-N18.4 S00-T88")) is expected
