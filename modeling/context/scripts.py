"""Detects the writing system of a text."""

import re
from typing import Literal

Script = Literal["Chinese", "Latin", "other"]

_HAN = re.compile(r"[\u3400-\u9fff]")
_LATIN = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ]")
_LETTER = re.compile(r"[^\W\d_]")
_SAMPLE_LENGTH = 5000
# A Chinese character carries about as much as four letters, and Chinese notes are full of Latin abbreviations.
_HAN_WEIGHT = 4
_MIN_OTHER_LETTER_COUNT = 3  # fewer are symbols, such as the Greek letter of a unit


def detect_script(text: str) -> Script | None:
    """Return the script of most of `text`, or None if it has no words."""
    sample = text.lstrip()[:_SAMPLE_LENGTH]
    if sample.isascii():
        return "Latin" if _LETTER.search(sample) else None
    han_count, latin_count, letter_count = (len(pattern.findall(sample)) for pattern in (_HAN, _LATIN, _LETTER))
    weights: dict[Script, int] = {
        "Chinese": _HAN_WEIGHT * han_count,
        "Latin": latin_count,
        "other": letter_count - han_count - latin_count,
    }
    script = max(weights, key=weights.__getitem__)
    return script if weights[script] >= (_MIN_OTHER_LETTER_COUNT if script == "other" else 1) else None
