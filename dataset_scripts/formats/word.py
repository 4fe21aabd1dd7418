"""The visible text of a Word document with all changes accepted, less headers, footers and comments."""

import io
import re
from collections.abc import Callable, Iterator
from email import message_from_bytes
from typing import Any

import docx
from docx.oxml.ns import qn

from .. import limits
from ..errors import InputError
from ..files import get_unzipped_size, replace_errors
from .symbol_fonts import SUPERSCRIPTS, TICKED_BOX, UNTICKED_BOX, decode_symbols, is_symbol_font

# Word keeps a second copy of each text box, and of each passage that was moved or deleted.
_SKIPPED_TAGS = {
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
    *map(qn, ("w:moveFrom", "w:del", "w:pPr", "w:rPr", "w:rt")),
}
_TEXT_TAGS = (qn("w:t"), qn("m:t"))
_CHARACTERS = {qn("w:tab"): "\t", qn("w:ptab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_HIDING_PROPERTIES = tuple(map(qn, ("w:vanish", "w:strike", "w:dstrike")))
_VALUE = qn("w:val")
_MAX_EMBEDDING_DEPTH = 3

# A run's formatting elements by tag.
_Properties = dict[str, Any]
# From content, media type and encoding to text, or to None for a media type that cannot be read.
_Converter = Callable[[bytes, str, str | None], str | None]


def convert_docx(content: bytes, location: str, convert_embedded: _Converter) -> str:
    """Return one line for each paragraph, in tables, text boxes, form fields and embedded documents too.

    Raises:
        InputError: The document is damaged or over a limit, or embeds a format that cannot be read.
    """
    with replace_errors(location, "a .docx document"):
        return "".join(_WordReader(len(content), location, convert_embedded).read_document(content, 0)).removeprefix(
            "\n"
        )


class _WordReader:
    """Applies the limits to a document and all that it embeds together."""

    def __init__(self, stored_bytes: int, location: str, convert_embedded: _Converter) -> None:
        self.stored_bytes, self.location, self.convert_embedded = stored_bytes, location, convert_embedded
        self.expanded_bytes = 0

    def read_document(self, content: bytes, depth: int) -> Iterator[str]:
        if depth > _MAX_EMBEDDING_DEPTH:
            raise InputError(
                f"{self.location}: documents are embedded past the limit of {_MAX_EMBEDDING_DEPTH} levels."
            )
        stream = io.BytesIO(content)
        self._count_bytes(get_unzipped_size(stream))
        document = docx.Document(stream)
        for item in _read_element(document.element.body, _resolve_styles(document.styles.element), {}):
            if isinstance(item, str):
                yield item
            else:
                yield from self._read_embedded(document.part.related_parts[item.get(qn("r:id"))], depth)

    def _read_embedded(self, part: Any, depth: int) -> Iterator[str]:
        """Report generators often put the whole body in an embedded HTML, RTF or Word part."""
        media_type, content, encoding = part.content_type, part.blob, None
        self._count_bytes(len(content))
        if "wordprocessingml" in media_type:
            yield from self.read_document(content, depth + 1)
            return
        if media_type in ("message/rfc822", "multipart/related"):
            body = next(child for child in message_from_bytes(content).walk() if child.get_content_maintype() == "text")
            media_type, content = body.get_content_type(), body.get_payload(decode=True)
            encoding = body.get_content_charset()
        if (text := self.convert_embedded(content, media_type, encoding)) is None:
            raise InputError(f"{self.location} embeds content that medlabel cannot read: open and save it in Word.")
        yield "\n" + text

    def _count_bytes(self, byte_count: int) -> None:
        self.expanded_bytes += byte_count
        limits.check_expansion(self.expanded_bytes, self.stored_bytes, self.location)


def _resolve_styles(styles: Any) -> dict[str | None, _Properties]:
    """Return the run properties of each style by id, with those that it inherits."""
    elements = {style.get(qn("w:styleId")): style for style in styles.iterchildren(qn("w:style"))}
    resolved: dict[str | None, _Properties] = {}

    def resolve(style_id: str | None) -> _Properties:
        if style_id not in resolved:
            resolved[style_id] = {}  # ends a cycle
            if (style := elements.get(style_id)) is not None:
                resolved[style_id] = resolve(_get_value(style, "w:basedOn")) | _get_properties(style)
        return resolved[style_id]

    return {style_id: resolve(style_id) for style_id in elements}


def _read_element(parent: Any, styles: dict[str | None, _Properties], properties: _Properties) -> Iterator[Any]:
    """Yield the text under `parent`, and the element of each embedded document."""
    for element in parent:
        tag = element.tag
        if tag in _TEXT_TAGS:
            yield _format_text(element.text or "", properties)
        elif tag == qn("w:r"):
            style = styles.get(_get_value(element, "w:rPr/w:rStyle"), {})
            run_properties = properties | style | _get_properties(element)
            if not any(_is_on(run_properties.get(name)) for name in _HIDING_PROPERTIES):
                yield from _read_element(element, styles, run_properties)
        elif tag == qn("w:p"):
            yield "\n"
            yield from _read_element(element, styles, styles.get(_get_value(element, "w:pPr/w:pStyle"), {}))
        elif tag in _CHARACTERS:
            yield _CHARACTERS[tag]
        elif tag == qn("w:sym"):
            yield decode_symbols(chr(int(element.get(qn("w:char")), 16)), element.get(qn("w:font"), "Symbol"))
        elif tag == qn("w:checkBox"):
            state = _find(element, "w:checked")
            yield TICKED_BOX if _is_on(_find(element, "w:default") if state is None else state) else UNTICKED_BOX
        elif tag == qn("w:ddList"):
            choices = [entry.get(_VALUE) for entry in element.iterchildren(qn("w:listEntry"))] or [""]
            yield choices[int(_get_value(element, "w:result") or _get_value(element, "w:default") or 0)]
        elif tag == qn("w:instrText"):
            if match := re.match(r'\s*SYMBOL\s+(\d{1,3})\s.*?\\f\s*"([^"]+)"', element.text or ""):
                yield decode_symbols(chr(int(match[1])), match[2])
        elif tag == qn("w:altChunk"):
            yield element
        elif tag not in _SKIPPED_TAGS and not _is_on(_find(element, "w:sdtPr/w:showingPlcHdr")):
            yield from _read_element(element, styles, properties)


def _format_text(text: str, properties: _Properties) -> str:
    fonts, alignment = properties.get(qn("w:rFonts")), properties.get(qn("w:vertAlign"))
    font = "" if fonts is None else fonts.get(qn("w:ascii")) or fonts.get(qn("w:hAnsi")) or ""
    if is_symbol_font(font):
        return decode_symbols(text, font)
    if alignment is not None and alignment.get(_VALUE) == "superscript":
        return text.translate(SUPERSCRIPTS)
    # Text that was pasted without its font keeps the private-use codes of Symbol.
    return text if text.isascii() else re.sub("[\uf020-\uf0ff]", lambda match: decode_symbols(match[0], "Symbol"), text)


def _get_properties(element: Any) -> _Properties:
    return {child.tag: child for properties in element.iterchildren(qn("w:rPr")) for child in properties}


def _find(element: Any, path: str) -> Any:
    return element.find("/".join(map(qn, path.split("/"))))


def _get_value(element: Any, path: str) -> str | None:
    child = _find(element, path)
    return None if child is None else child.get(_VALUE)


def _is_on(element: Any) -> bool:
    return element is not None and element.get(_VALUE) not in ("0", "false", "off")
