"""Limits on input, far above real use. A file that exceeds one is refused before it exhausts memory."""

import io
from collections.abc import Iterable

from .errors import InputError

MAX_TEXT_LENGTH = 10_000_000
# JSON may escape each character of a text as six.
MAX_RECORD_LENGTH = 64_000_000
MAX_JSON_DEPTH = 100
MAX_HTML_DEPTH = 256
# A Word, RTF, HTML or PDF file, with its images.
MAX_DOCUMENT_BYTES = 100_000_000
MAX_PDF_PAGES = 10_000
# Of a page's drawing operators, which excludes its images.
MAX_PDF_PAGE_BYTES = 10_000_000
# A compressed file may expand to the larger of these two.
MAX_EXPANDED_BYTES = 256_000_000
MAX_EXPANSION_RATIO = 100


def check_text_length(length: int, location: str) -> None:
    """Raise `InputError` if a text of `length` characters is over the limit."""
    if length > MAX_TEXT_LENGTH:
        raise InputError(f"{location}: the text is over the limit of {MAX_TEXT_LENGTH:,} characters.")


def check_document_size(byte_count: int, location: str) -> None:
    """Raise `InputError` if a document of `byte_count` bytes is over the limit."""
    if byte_count > MAX_DOCUMENT_BYTES:
        raise InputError(f"{location}: the document is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB.")


def check_expansion(expanded_bytes: int, stored_bytes: int, location: str) -> None:
    """Raise `InputError` if a file of `stored_bytes` may not expand to `expanded_bytes`."""
    if expanded_bytes > max(MAX_EXPANDED_BYTES, MAX_EXPANSION_RATIO * stored_bytes):
        raise InputError(
            f"{location}: it expands past the limit of {MAX_EXPANDED_BYTES // 10**6} MB"
            f" or {MAX_EXPANSION_RATIO} times its size, whichever is more."
        )


def join_within_record_limit(lines: Iterable[str], location: str) -> str:
    """Concatenate the lines of a document that is parsed whole, or raise `InputError` if it is over the limit."""
    buffer = io.StringIO(newline="")
    for line in lines:
        buffer.write(line)
        if buffer.tell() > MAX_RECORD_LENGTH:
            raise record_too_long_error(location)
    return buffer.getvalue()


def record_too_long_error(location: str) -> InputError:
    return InputError(f"{location}: the record is over the limit of {MAX_RECORD_LENGTH:,} characters.")


def build_json_depth_error(location: str) -> InputError:
    return InputError(f"{location}: the JSON is nested past the limit of {MAX_JSON_DEPTH} levels.")
