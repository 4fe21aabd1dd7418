"""Converts a document of any supported format to text, whether it is a file or embedded in one."""

import re

from ..files import check_text, decode_bytes

_RTF_START = re.compile(r"\s*\{\\rtf")
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html\b)", re.IGNORECASE)

# By preference, for content that comes in several formats.
EXTENSIONS_BY_MEDIA_TYPE = {
    "text/plain": ".txt",
    "text/markdown": ".txt",
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "text/rtf": ".rtf",
    "application/rtf": ".rtf",
    "application/pdf": ".pdf",
}
HTML_EXTENSIONS = (".html", ".htm", ".xhtml")
DOCUMENT_EXTENSIONS = (".txt", ".docx", ".rtf", ".pdf", *HTML_EXTENSIONS)


def convert_document(content: bytes, extension: str, location: str, encoding: str | None) -> str:
    """Return the text of a document, with its line breaks.

    Args:
        content: The document's bytes.
        extension: One of `DOCUMENT_EXTENSIONS`.
        location: The document's file and row, for messages.
        encoding: The encoding of a text format; detected by default.

    Raises:
        InputError: The document is damaged, scanned or over a limit, or the library for its format is not installed.
    """
    # Each library is slow to import, and most are optional.
    if extension == ".docx":
        from .word import convert_docx

        def convert_embedded(part: bytes, media_type: str, part_encoding: str | None) -> str | None:
            part_extension = EXTENSIONS_BY_MEDIA_TYPE.get(media_type)
            return part_extension and convert_document(part, part_extension, location, part_encoding)

        return check_text(convert_docx(content, location, convert_embedded), location)
    if extension == ".pdf":
        from .pdf import convert_pdf

        return check_text(convert_pdf(content, location), location)
    return convert_markup(decode_bytes(content, encoding, location), location, is_html=extension in HTML_EXTENSIONS)


def convert_markup(text: str, location: str, *, is_html: bool = False) -> str:
    """Convert `text` if it is RTF or HTML, which exports also save as `.txt`. Plain text is returned unchanged."""
    if _RTF_START.match(text):
        from .rtf import convert_rtf

        text = convert_rtf(text, location)
    elif is_html or _HTML_START.match(text):
        from .html import convert_html

        text = convert_html(text, location)
    return check_text(text, location)
