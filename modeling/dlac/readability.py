"""Detects text that a trained coder cannot read, on which its scores would be confident and meaningless."""

import re
from collections import Counter
from collections.abc import Iterable

from ..context.scripts import detect_script
from .tokenization_dlac import NoteTokenizer

_LETTER = re.compile(r"[^\W\d_]")
_SAMPLE_LENGTH = 500  # characters
_MIN_LETTER_COUNT = 3  # fewer are symbols, such as the Greek letters of a unit
_MIN_LATIN_LETTER_COUNT = 30  # fewer are abbreviations, which notes in every script use
_MAX_UNKNOWN_FRACTION = 0.5
_MIN_SCRIPT_FRACTION = 0.01


def find_common_scripts(texts: Iterable[str]) -> list[str]:
    """Return the scripts that at least 1% of `texts` are written in."""
    counts = Counter(filter(None, map(detect_script, texts)))
    return sorted(script for script, count in counts.items() if count >= _MIN_SCRIPT_FRACTION * counts.total())


def has_mostly_unknown_tokens(text: str, tokenizer: NoteTokenizer) -> bool:
    """Return whether most letters at the start of `text` are outside the encoder's vocabulary."""
    sample = text.lstrip()[:_SAMPLE_LENGTH]
    (tokens,) = tokenizer.tokenize_notes([sample])
    unknown_text = "".join(
        sample[start:end] for start, end in tokens.spans[tokens.ids == tokenizer.unknown_id].tolist()
    )
    unknown_count, letter_count = len(_LETTER.findall(unknown_text)), len(_LETTER.findall(sample))
    return unknown_count >= _MIN_LETTER_COUNT and unknown_count > _MAX_UNKNOWN_FRACTION * letter_count


class ReadabilityChecker:
    """Compares a text with what a model was trained on.

    Args:
        tokenizer: The encoder's tokenizer.
        scripts: The scripts of the training notes. Formats 1 and 2 saved none, so those of `terms` stand in.
        terms: The model's terms.
    """

    def __init__(self, tokenizer: NoteTokenizer, scripts: list[str] | None, terms: list[str]) -> None:
        self.tokenizer = tokenizer
        self.scripts = sorted(set(filter(None, map(detect_script, terms)))) if scripts is None else scripts
        self.reads_ascii = not has_mostly_unknown_tokens("patient", tokenizer)

    def explain_unreadable(self, text: str) -> str | None:
        """Return why the model cannot read `text`, without quoting it, or None."""
        script = detect_script(text)
        if script == "Latin" and self.reads_ascii and (not self.scripts or script in self.scripts):
            return None
        letter_count = len(_LETTER.findall(text.lstrip()[:_SAMPLE_LENGTH]))
        if script is None or letter_count < (_MIN_LATIN_LETTER_COUNT if script == "Latin" else _MIN_LETTER_COUNT):
            return None
        if self.scripts and script not in self.scripts:
            return f"its script is {script}, and the training notes' is {' or '.join(self.scripts)}."
        if has_mostly_unknown_tokens(text, self.tokenizer):
            return "most of its letters are outside the encoder's vocabulary."
        return None
