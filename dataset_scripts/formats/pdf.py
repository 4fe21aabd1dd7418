"""The text layer of a PDF document. No page is recognized optically."""

import io
import logging
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import limits
from ..errors import InputError, require_documents_extra
from ..files import replace_errors

_LIGATURES = {code_point: unicodedata.normalize("NFKC", chr(code_point)) for code_point in range(0xFB00, 0xFB07)}
# A scanner or a fax machine may stamp a line of real text on each page image.
_MAX_STAMP_LENGTH = 120
_MIN_SCAN_PIXELS = 500_000


def convert_pdf(content: bytes, location: str) -> str:
    """Return the text of all pages, and then the values of any form fields.

    Raises:
        InputError: A page is scanned, the document is damaged or over a limit, or pypdf is not installed.
    """
    with require_documents_extra(location, "PDF"):
        import pypdf

    with replace_errors(location, "a PDF document"), _silence_logger("pypdf"):
        try:
            reader = pypdf.PdfReader(io.BytesIO(content))
            pages = list(_read_pages(reader, len(content), location))
            fields = [f"{name}: {value}" for name, value in (reader.get_form_text_fields() or {}).items() if value]
        except pypdf.errors.LimitReachedError:
            raise InputError(f"{location}: a stream in it expands past the limit of the PDF library.") from None
    return "\n".join([*pages, *fields]).translate(_LIGATURES)


def _read_pages(reader: Any, stored_bytes: int, location: str) -> Iterator[str]:
    if len(reader.pages) > limits.MAX_PDF_PAGES:
        raise InputError(f"{location} is over the limit of {limits.MAX_PDF_PAGES:,} pages.")
    expanded_bytes = text_length = stamped_page_count = 0
    for number, page in enumerate(reader.pages, 1):
        contents = page.get_contents()
        operators = b"" if contents is None else contents.get_data()
        if len(operators) > limits.MAX_PDF_PAGE_BYTES:
            raise InputError(f"{location}: page {number} is over the limit of {limits.MAX_PDF_PAGE_BYTES // 10**6} MB.")
        limits.check_expansion(expanded_bytes := expanded_bytes + len(operators), stored_bytes, location)
        text = page.extract_text().strip()
        limits.check_text_length(text_length := text_length + len(text), location)
        is_scan = len(text) <= _MAX_STAMP_LENGTH and b"Do" in operators and _has_large_image(page)
        stamped_page_count += is_scan
        # One image with a caption may be a figure.
        if (is_scan and not text) or stamped_page_count == len(reader.pages):
            raise InputError(f"{location}: page {number} is a scanned image with no text layer; run OCR on it first.")
        yield text
    if not text_length:
        raise InputError(f"{location} has no text layer, as if it were scanned; run OCR on it first.")


def _has_large_image(owner: Any, depth: int = 0) -> bool:
    """Look at the images of a page, and at those of the forms that it draws."""
    resources = owner["/Resources"] if "/Resources" in owner else {}
    for reference in (resources["/XObject"] if "/XObject" in resources else {}).values():
        drawing = reference.get_object()
        if drawing.get("/Subtype") == "/Image" and drawing["/Width"] * drawing["/Height"] >= _MIN_SCAN_PIXELS:
            return True
        if depth == 0 and _has_large_image(drawing, 1):
            return True
    return False


@contextmanager
def _silence_logger(name: str) -> Iterator[None]:
    """pypdf's warnings quote the document."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
