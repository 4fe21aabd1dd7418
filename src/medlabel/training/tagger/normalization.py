"""Builds the character tokenizer and the normalization tables. Neither depends on the training text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np
from opencc import OpenCC
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from ...modeling.context.scripts import Script, detect_script
from ...modeling.fcn_crf import characters
from ...modeling.fcn_crf.characters import NUM_CHARACTERS, PADDING, UNKNOWN

_SURROGATES = range(0xD800, 0xE000)
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff]")
_SPECIAL_CLASSES = {
    "\r": characters.RETURN,
    ".": characters.PERIOD,
    **dict.fromkeys("\n\x85\v\u2028", characters.NEWLINE),
    **dict.fromkeys("\t\f\u2029", characters.DIVIDER),
    **dict.fromkeys(",;", characters.COMMA),
    **dict.fromkeys("。!?", characters.STOP),
}
_CLASS_BY_CATEGORY = {
    "Cc": characters.CONTROL,
    "Cf": characters.CONTROL,
    "Ll": characters.LOWER,
    "Lu": characters.UPPER,
    "Lt": characters.UPPER,
    "Nd": characters.DIGIT,
}


def build_character_tokenizer() -> PreTrainedTokenizerFast:
    """Return a tokenizer with one token for each character, whose id is its code point."""
    vocabulary = {f"<{point:x}>" if point in _SURROGATES else chr(point): point for point in range(NUM_CHARACTERS)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token=UNKNOWN))
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=PADDING,
        unk_token=UNKNOWN,
        split_special_tokens=True,
        model_input_names=["input_ids", "attention_mask"],
    )


def is_chinese(texts: Iterable[str]) -> bool:
    """Return whether Chinese is the script of most of `texts`, weighted by their length."""
    lengths: Counter[Script | None] = Counter()
    for text in texts:
        lengths[detect_script(text)] += len(text)
    return lengths["Chinese"] > lengths["Latin"] + lengths["other"]


@cache
def build_character_tables(*, chinese: bool) -> dict[str, np.ndarray]:
    """Return the lexicon's `normalization_table` and `character_classes`. Unless `chinese`, the class keeps case."""
    base_forms = [UNKNOWN if point in _SURROGATES else _get_base_form(chr(point)) for point in range(NUM_CHARACTERS)]
    simplified = _build_simplification_map()
    normalized = [ord(simplified.get(character) or _fold_case(character)) for character in base_forms]
    classes = np.array([_classify_character(character) for character in base_forms], np.int8)
    if chinese:
        classes[classes == characters.UPPER] = characters.LOWER
    return {"normalization_table": np.array(normalized, np.int32), "character_classes": classes}


def _get_base_form(character: str) -> str:
    """Remove the width variant, or a letter's accents, where that leaves one character."""
    if character.islower() or character.istitle():
        base = "".join(part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part))
    else:
        base = unicodedata.normalize("NFKC", character)
    return base if len(base) == 1 and ord(base) < NUM_CHARACTERS else character


def _fold_case(character: str) -> str:
    return next((form for form in (character.upper().lower(), character.lower()) if len(form) == 1), character)


def _classify_character(character: str) -> int:
    if character in _SPECIAL_CLASSES:
        return _SPECIAL_CLASSES[character]
    if character.isspace():
        return characters.SPACE
    if "\u0300" <= character <= "\u036f" or "\ufe00" <= character <= "\ufe0f":
        return characters.ACCENT
    return _CLASS_BY_CATEGORY.get(unicodedata.category(character), characters.OTHER)


def _get_frequency_rank(character: str) -> bytes:
    """GB 2312 lists the common simplified characters first, then the rare ones, and no others."""
    return character.encode("gb2312", "ignore") or b"\xff"


@cache
def _build_simplification_map() -> dict[str, str]:
    """Map all the characters that OpenCC converts into one another, in any region's script, to one form."""
    han = [character for point in range(NUM_CHARACTERS) if _HAN.match(character := chr(point))]
    parents: dict[str, str] = {}

    def find_root(character: str) -> str:
        while character in parents:
            character = parents[character]
        return character

    for conversion in ("t2s", "tw2s", "hk2s", "s2t", "s2tw", "s2hk"):
        for source, target in zip(han, OpenCC(conversion).convert("\n".join(han)).split("\n"), strict=True):
            traditional, simplified = map(find_root, (source, target) if conversion.endswith("s") else (target, source))
            if traditional != simplified and _HAN.fullmatch(target):
                # The most common form is the root, since pretrained encoders know it.
                root, child = sorted((simplified, traditional), key=_get_frequency_rank)
                parents[child] = root
    return {character: find_root(character) for character in parents}
