import pytest

from medlabel.dataset_scripts import limits
from medlabel.dataset_scripts.errors import InputError
from tests.dataset_scripts.helpers import (
    build_pdf,
    read_document,
)


@pytest.mark.parametrize("password", [None, ""])
def test_lines_and_pages_are_read_in_order(write, password):
    content = build_pdf("HISTORY\nHas gout.", "", "[scan]\nFigure 1", password=password)
    assert read_document(write("a.pdf", content)) == "HISTORY\nHas gout.\n\nFigure 1"


@pytest.mark.parametrize(
    "pages", [["[scan]"], ["Cover letter", "[scan]"], ["[scan]\nFax page 1", "[scan]\nFax page 2"], [""]]
)
def test_a_scanned_document_or_page_is_refused(write, pages):
    with pytest.raises(InputError, match=r"no text layer.*OCR"):
        read_document(write("a.pdf", build_pdf(*pages)))


@pytest.mark.parametrize("content", [b"SECRET", build_pdf("SECRET")[:300], build_pdf("SECRET", password="1")])
def test_an_unreadable_file_is_refused_without_quoting_it(write, caplog, content):
    with pytest.raises(InputError, match="damaged, protected by a password"):
        read_document(write("a.pdf", content))
    assert caplog.text == ""


@pytest.mark.parametrize("limit", ["MAX_PDF_PAGES", "MAX_PDF_PAGE_BYTES", "MAX_DOCUMENT_BYTES", "MAX_TEXT_LENGTH"])
def test_each_limit_applies(write, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="over the limit"):
        read_document(write("a.pdf", build_pdf("one", "two")))
