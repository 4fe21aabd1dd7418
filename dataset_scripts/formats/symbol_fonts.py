"""Maps the characters of symbol fonts to Unicode. In the Symbol font, the `m` of `50 mg` is displayed as `µ`."""

UNTICKED_BOX, TICKED_BOX = "☐", "☒"
# Without its format, 10⁹ would read as 109.
SUPERSCRIPTS = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")

# Word stores the character with byte value B in such a font as B, or as this offset plus B.
_PRIVATE_USE_OFFSET = 0xF000


def _map_range(first_byte: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first_byte))


_FONTS = {
    "symbol": {
        **_map_range(0x41, "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥"),
        **_map_range(0x61, "αβχδεφγηιϕκλµνοπθρστυϖωξψζ"),
        **_map_range(0xA2, "′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…"),
        **{0xC6: "∅", 0xD2: "®", 0xD6: "√", 0xD7: "⋅", 0xD8: "¬", 0xDE: "⇒", 0xE2: "®", 0xE4: "™", 0xE5: "∑"},
    },
    "wingdings": {
        **dict.fromkeys((0x6F, 0x70, 0x71, 0x72, 0xA1, 0xA8), UNTICKED_BOX),
        **dict.fromkeys((0x78, 0xFD, 0xFE), TICKED_BOX),
        **dict.fromkeys((0x6C, 0x6E, 0x76, 0x9F, 0xA7, 0xD8), "•"),
        **_map_range(0xDF, "←→↑↓"),
        **_map_range(0xE7, "←→↑↓"),
        **_map_range(0xEF, "←→↑↓"),
        **{0xFB: "✗", 0xFC: "✓"},
    },
    "wingdings 2": {
        **dict.fromkeys((0x2A, 0x30, 0x35, 0x99, 0xA3), UNTICKED_BOX),
        **dict.fromkeys((0x51, 0x52, 0x53, 0x54), TICKED_BOX),
        **{0x4F: "✗", 0x50: "✓"},
    },
}


def is_symbol_font(font: str) -> bool:
    """Return whether `font` displays other characters than those that are stored."""
    return font.lower() in _FONTS


def decode_symbols(text: str, font: str) -> str:
    """Return `text` as `font` displays it. A pictogram that has no mapping becomes U+FFFD."""
    name = font.lower()
    characters = []
    for character in text:
        byte = ord(character) & 0xFF if ord(character) & ~0xFF in (0, _PRIVATE_USE_OFFSET) else None
        if byte is None:
            characters.append(character)
        else:
            is_unchanged = byte <= ord(" ") or (name == "symbol" and byte < 0x7F)
            characters.append(_FONTS.get(name, {}).get(byte, chr(byte) if is_unchanged else "\ufffd"))
    return "".join(characters)
