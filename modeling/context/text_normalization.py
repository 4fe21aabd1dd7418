"""Removes typography, markup and line wrapping from a text. The length never changes, so offsets stay valid."""

import html
import re
import unicodedata
from collections.abc import Mapping

WORD_PADDING = "\x01"  # fills the end of a word that was joined over a line break

_PUNCTUATION = {
    **dict.fromkeys("‐‑‒–—―−﹣\xad", "-"),
    **dict.fromkeys("‘’‛′ʼ`´", "'"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("\r\u200b\ufeff\0" + WORD_PADDING, " "),
    **dict.fromkeys("\v\f\x85\u2028\u2029", "\n"),
    **dict.fromkeys("□◻❏❑", "☐"),
    **dict.fromkeys("☑■◼✓✔√", "☒"),
    **dict.fromkeys("●○◦▪·‣➢►\uf0b7\uf0a7", "•"),
    **dict(zip("【】〔〕", "[]()", strict=True)),
}
_COMPATIBILITY_RANGES = (range(0x530), range(0x1E00, 0x2190), range(0x3000, 0x3001), range(0xFE30, 0xFF5F))
_BLOCK_TAGS = "p|br|div|li|ul|ol|tr|table|h[1-6]|hr|section|title|dt|pre|blockquote"
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|sub|sup|small|mark|td|th|dd|dl|tbody|thead|html|head|body|img|meta"
_TAG = re.compile(rf"</?(?:({_BLOCK_TAGS})|{_INLINE_TAGS})(?:\s+[\w-]+\s*=[^<>]{{0,500}})?\s*/?>")
_ENTITY = re.compile(r"(&#?[a-z0-9]{2,8};)([a-z]{0,40})")
_HYPHENATION = re.compile(r"(?:-(?<=[a-z]{2}-) *\n *)([a-z]{2,40})")
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_SOFT_HYPHEN_WORD = re.compile(r"\xad[\w\xad]{1,60}")


def build_character_table(variants: Mapping[str, str]) -> str:
    """Return a `str.translate` table: lower case, no accents, ASCII punctuation, and `variants` replaced."""
    table = list(map(chr, range(0x10000)))
    for code_points in _COMPATIBILITY_RANGES:
        for code_point in code_points:
            decomposed = unicodedata.normalize("NFKD", table[code_point].lower())
            if all(map(unicodedata.combining, decomposed[1:])):
                table[code_point] = decomposed[0].lower()
    for character, replacement in {**_PUNCTUATION, **variants}.items():
        table[ord(character)] = replacement
    return "".join(table)


def normalize_text(text: str, table: str) -> str:
    """Return `text` translated by `table`, with markup blanked and hyphenated words joined."""
    if "\r" in text:
        text = _LONE_CARRIAGE_RETURN.sub("\n", text)
    soft_hyphens = list(_SOFT_HYPHEN_WORD.finditer(text)) if "\xad" in text else []
    text = text.translate(table)
    if soft_hyphens:
        characters = list(text)
        for match in soft_hyphens:
            joined = text[match.start() : match.end()].replace("-", "")
            characters[match.start() : match.end()] = joined.ljust(len(match[0]), WORD_PADDING)
        text = "".join(characters)
    if "<" in text:
        text = _TAG.sub(lambda match: ("\n" if match[1] else "").ljust(len(match[0])), text)
    if "&" in text:
        text = _ENTITY.sub(lambda match: _decode_entity(match, table), text)
    if "-" in text and "\n" in text:
        text = _HYPHENATION.sub(lambda match: match[1].ljust(len(match[0]), WORD_PADDING), text)
    return text


def _decode_entity(match: re.Match[str], table: str) -> str:
    character = html.unescape(match[1]).translate(table)
    if character.isalpha() or character == "'":  # inside a word
        return (character + match[2]).ljust(len(match[0]), WORD_PADDING)
    return character.ljust(len(match[1])) + match[2]
