"""Character ids and classes. A character's id is its code point."""

from collections.abc import Sequence

import numpy as np

NUM_CHARACTERS = 0x10000
PADDING, UNKNOWN = "\0", "\ufffd"  # every code point past the Basic Multilingual Plane is unknown

# Character classes. Those from LOWER on are visible. Saved models store these values.
CONTROL, ACCENT, SPACE, RETURN, NEWLINE, DIVIDER, LOWER, UPPER, DIGIT, OTHER, PERIOD, COMMA, STOP = range(13)
FIRST_HAN, LAST_HAN = 0x3400, 0x9FFF


def encode_characters(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the tokenizer's ids for the concatenated `texts`, and the offsets [b + 1] that split them again."""
    code_points = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    text_offsets = np.cumsum([0, *map(len, texts)])
    return np.where(code_points < NUM_CHARACTERS, code_points, ord(UNKNOWN)), text_offsets
