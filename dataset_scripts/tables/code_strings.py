"""Splits the text of a cell into codes, as people and databases write lists of them."""

import re
import unicodedata

from ..terminology.code_formats import ICD10_CHINESE, normalize_chinese_code
from ..terminology.code_systems import is_known, normalize_code
from .rows import NULL_VALUES

_MIN_CODE_LENGTH = 3
_DECIMAL_COMMA = re.compile(r"\d{1,3},\d\d?")
_PLAIN_CODE = re.compile(r"[A-Z]?\d{2}[\dA-Z]{0,5}(?:\.[\dA-Z]{1,7})?")
_PLAIN_LIST = re.compile(rf"(?:{_PLAIN_CODE.pattern}(?:[;,| ]+|$))++")
_LIST_SEPARATORS = r";；|\n"
_COMMAS = ",，、"
_CODE = r"[A-Z]{0,2}\d[\dA-Z]*(?:\.[\dA-Z]+)?(?:[†+](?:[A-Z][\d.X]+)?)?\*?"
_LEADING_CODE = re.compile(rf"[(\[]?(?P<code>{_CODE})(?P<separator>\s*[-–—:=()\[\]]+\s*|\s+|(?=[^\x00-\x7f†])|$)")
_TRAILING_CODE = re.compile(rf"(?:[(\[]\s*|\s[-–—]\s+|:\s*)(?P<code>{_CODE})\s*[)\]]?$")
_DOTTED_CODE = re.compile(r"\b(?:[A-Z]\d\d|E?\d{3})\.\d[\dA-Z]*")
_WORD = re.compile(r"(?<![\d.A-Z])[^\W\d]{2,}|[^\W\x00-\x7f]")


def split_codes(text: str, system: str, *, is_list_item: bool = False) -> list[str]:
    """Return the codes in a cell. ICD codes are in upper case, and lose any description that is written beside them.

    Args:
        text: The cell's text.
        system: The code system. Labels of `other` stay as typed, and may hold spaces.
        is_list_item: Whether `text` is an item of a JSON or Parquet list, and so a single code.
    """
    if system == "other":
        # In a cell with a stronger separator, a comma is part of a label.
        commas = "" if re.search(f"[{_LIST_SEPARATORS}]", text) else _COMMAS
        return list(filter(None, [text.strip()] if is_list_item else _split_items(text.strip(), commas)))

    text = unicodedata.normalize("NFKC", text).strip().upper()
    if not is_list_item and _DECIMAL_COMMA.fullmatch(text):
        return [text.replace(",", ".")]
    if _PLAIN_LIST.fullmatch(text):  # the usual case, for speed
        return _PLAIN_CODE.findall(text)
    items = [item for item in ([text] if is_list_item else _split_items(text, _COMMAS)) if item not in NULL_VALUES]
    codes = [code for item in items for code in _split_adjacent_codes(item, system)]
    if all(re.search(r"\d", code) and not _WORD.search(code.removeprefix("Q")) for code in codes):
        return codes
    return _strip_descriptions(items, system) or items


def _split_items(text: str, commas: str) -> list[str]:
    if text.startswith(("[", "{")) and text.endswith(("]", "}")):  # a list as Python, NumPy or a database prints it
        text = re.sub(r"['\"]\s+['\"]", ",", text[1:-1])
    return [item.strip().removeprefix("=").strip("'\" ") for item in re.split(f"[{_LIST_SEPARATORS}{commas}]", text)]


def _split_adjacent_codes(item: str, system: str) -> list[str]:
    """Split at spaces and slashes. A dagger-asterisk pair is two codes, except in China's editions."""
    if system == "icd10-cn":
        return re.split(r"\s+|/(?!\d\b)", re.sub(r"\s*([+†])\s*(?=[A-Z][\d.X]+\*)", r"\1", item))
    return [code for code in re.split(r"[\s/]+|(?<=\w[+†*])(?=[A-Z])", item) if code not in ("+", "†", "*")]


def _strip_descriptions(items: list[str], system: str) -> list[str]:
    """Return the codes of `J45.909 - Asthma, unspecified` or `Asthma (J45.909)`, or none if that could lose a code.

    `items` was split at commas too, so an item without a code is the rest of a description.
    """
    is_code_first = _match_code(_LEADING_CODE.match(items[0]), system) is not None
    codes: list[str] = []
    for item in items:
        match = _LEADING_CODE.match(item) if is_code_first else _TRAILING_CODE.search(item)
        words, description = _split_adjacent_codes(item, system), item
        if all(len(word) >= _MIN_CODE_LENGTH and _is_code(word, system) for word in words):
            codes, description = codes + words, ""
        elif match and (code := _match_code(match, system)):
            codes += _split_adjacent_codes(code, system)
            description = item[match.end() :] if is_code_first else item[: match.start()]
        elif item is items[-1] and not is_code_first:
            return []
        if any(word[0].isalpha() or _is_code(word, system) for word in _DOTTED_CODE.findall(description)):
            return []
    return codes


def _match_code(match: re.Match[str] | None, system: str) -> str | None:
    if match is None:
        return None
    code, separator = match["code"], match.groupdict().get("separator")
    # `250 mg` and `10-19 percent` are not codes with descriptions.
    could_be_quantity = code.isdigit() and len(code) <= _MIN_CODE_LENGTH
    if could_be_quantity and separator is not None and not (separator.strip() and " " in separator):
        return None
    has_icd10_shape = "." in code and code[0].isalpha()
    return code if has_icd10_shape or _is_code(code, system) else None


def _is_code(code: str, system: str) -> bool:
    """Any ICD-10 edition counts, as cells are also split before the edition is detected."""
    if system == "icd9":
        return is_known(normalize_code(code, system), system)
    first_code = re.split("[†+]", code)[0]
    return bool(ICD10_CHINESE.fullmatch(normalize_chinese_code(code))) or any(
        is_known(normalize_code(first_code, edition), edition) for edition in ("icd10", "icd10-who", "icd9")
    )
