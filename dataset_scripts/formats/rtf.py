"""The visible text of an RTF document. striprtf ignores character formats, so those that change meaning come first."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import require_documents_extra
from ..files import replace_errors
from ..limits import check_text_length
from .symbol_fonts import SUPERSCRIPTS, TICKED_BOX, UNTICKED_BOX, decode_symbols, is_symbol_font

_TOKEN = re.compile(
    r"\\(?P<word>[a-z]{1,32})(?P<number>-?\d{1,10})? ?|\\'(?P<byte>[\da-fA-F]{2})|(?s:\\.)|[{}]|[^\\{}]+"
)
_FONT_DEFINITION = re.compile(r"\\f(\d{1,10}) ?(?:\\[a-z]+\d* ?|\{\\\*[^{}]{0,200}\}){0,20}+([A-Za-z][\w ]{0,40})[;{]")
# Pictures and objects, which striprtf would skip one character at a time.
_HEX_DATA = re.compile(r"(?<![\da-f])(?:(?:[\da-f]{64,}+\s++){4,}|[\da-f]{1000,})", re.IGNORECASE)
_FIELD_START = re.compile(r"(?=\{\\field\b)")
_SYMBOL_WITHOUT_RESULT = re.compile(r'SYMBOL (\d{1,3}) \\\\f "([\w ]+)"[^{}]*\}+\s*\{\\fldrslt(?:\\\w+|\s)*+\}')
_MAX_FIELD_LENGTH = 3000
_HIDING_WORDS = ("v", "strike", "striked", "deleted")


class _Format(NamedTuple):
    hiding_words: frozenset[str] = frozenset()
    symbol_font: str | None = None
    is_superscript: bool = False
    is_font_table: bool = False


def convert_rtf(markup: str, location: str) -> str:
    """Return the text of `markup`, without its hidden, struck-out and deleted passages.

    Raises:
        InputError: The markup is damaged or over the limit, or striprtf is not installed.
    """
    with require_documents_extra(location, "RTF"):
        from striprtf.striprtf import remove_pict_groups, rtf_to_text

    with replace_errors(location, "an RTF document"):
        markup = _HEX_DATA.sub(" ", remove_pict_groups(markup))
        check_text_length(len(markup), location)
        before_fields, *fields = _FIELD_START.split(markup)
        markup = before_fields + "".join(_render_field(field[:_MAX_FIELD_LENGTH]) + field for field in fields)
        return str(rtf_to_text("".join(_apply_formats(markup)))).strip()


def _render_field(field: str) -> str:
    """Return the character of a check box or a symbol: these fields store no result."""
    if match := _SYMBOL_WITHOUT_RESULT.search(field):
        return _escape(decode_symbols(chr(int(match[1])), match[2]))
    if not re.search(r"\\fftype1\b", field):
        return ""
    state = re.search(r"\\ffres([01])\b", field) or re.search(r"\\ffdefres([01])\b", field)
    return TICKED_BOX if state and state[1] == "1" else UNTICKED_BOX


def _apply_formats(markup: str) -> Iterator[str]:
    fonts = {number: name.strip() for number, name in _FONT_DEFINITION.findall(markup) if is_symbol_font(name.strip())}
    stack = [_Format()]
    for token in _TOKEN.finditer(markup):
        if token[0] == "{":
            stack.append(stack[-1])
        elif token[0] == "}":
            del stack[max(len(stack) - 1, 1) :]
        elif token["word"] not in (None, "u"):
            stack[-1] = _update_format(stack[-1], token["word"], token["number"], fonts)
        elif token[0] != "\\*" and not stack[-1].is_font_table:
            yield _format_text(token, stack[-1])
            continue
        yield token[0]


def _update_format(current: _Format, word: str, number: str | None, fonts: dict[str, str]) -> _Format:
    if word in _HIDING_WORDS:
        words = current.hiding_words - {word} if number == "0" else current.hiding_words | {word}
        return current._replace(hiding_words=words)
    if word == "f":
        return current._replace(symbol_font=fonts.get(number or ""))
    if word in ("super", "sub", "nosupersub"):
        return current._replace(is_superscript=word == "super" and number != "0")
    if word == "fonttbl":
        return current._replace(is_font_table=True)
    return _Format() if word == "plain" else current


def _format_text(token: re.Match[str], current: _Format) -> str:
    if current.hiding_words:
        return ""
    if token["word"] == "u":
        character = chr(int(token["number"] or 0) % 0x10000)
        is_private_use = "\uf020" <= character <= "\uf0ff"
        return f"\\u{ord(decode_symbols(character, current.symbol_font or 'Symbol'))} " if is_private_use else token[0]
    if token["byte"] and current.symbol_font:
        return _escape(decode_symbols(chr(int(token["byte"], 16)), current.symbol_font))
    if token[0].startswith("\\"):
        return token[0]
    if current.symbol_font:
        return decode_symbols(token[0], current.symbol_font)
    return token[0].translate(SUPERSCRIPTS) if current.is_superscript else token[0]


def _escape(text: str) -> str:
    """Wrap literal text so that it cannot extend the control word before it."""
    return "".join(f"\\'{ord(character):02x}" if character.isascii() else character for character in text)
