"""The syntax of codes in each system: shapes, dots, fillers, daggers and asterisks. No code table is read here."""

import re
import unicodedata

ICD9 = re.compile(r"\d{2,5}|V\d{2,4}|E\d{3,4}")
ICD10_CM = re.compile(r"([A-Z]\d[\dA-Z]|QA\d)[\dA-Z]{0,4}")
# China's national editions extend WHO's codes, and ICD-9-CM's procedures. `E11.201+N08.3*` is one code.
_CHINESE_DIAGNOSIS = r"[A-Z]\d\d\.[\dx]\d\d(x\d{3})?(\*|\+([A-Z]\d\d(\.[\dx]+)?\*)?)?"
_CHINESE_PROCEDURE = r"\d\d\.\d[\dx]\d[\dA-Z]{1,2}(x\d{3})?|\d\d\.\d{3}x\d{4}"
ICD10_CHINESE = re.compile(rf"{_CHINESE_DIAGNOSIS}|{_CHINESE_PROCEDURE}|M\d{{4,5}}/\d")
_WHO_MARKS = "†‡+*! "
# A filler pads a category to four characters, and the NHS writes a dagger as D and an asterisk as A.
_WHO_CODE = re.compile(r"(?P<category>[A-Z]\d\d)\.?(?:[X-][DA]?|(?P<digit>\d)[DA-]?|(?P<subdivision>[\dX]\d))?")


def insert_dot(code: str, system: str, *, procedure: bool) -> str:
    """Return an undotted, upper-case code of `icd9` or `icd10` with its dot. Any other string is unchanged."""
    if system == "icd9" and ICD9.fullmatch(code):
        category_length = 2 if procedure else 4 if code.startswith("E") else 3
    elif system == "icd10" and not procedure and ICD10_CM.fullmatch(code):
        category_length = 3
    else:
        return code
    return f"{code[:category_length]}.{code[category_length:]}" if len(code) > category_length else code


def normalize_who_code(code: str) -> str:
    """Return a WHO ICD-10 code with its dot, and without the marks and fillers that are not part of it."""
    code = unicodedata.normalize("NFKC", code).upper().strip(_WHO_MARKS)
    if (match := _WHO_CODE.fullmatch(code)) is None:
        return code
    suffix = match["digit"] or match["subdivision"]
    return f"{match['category']}.{suffix}" if suffix else match["category"]


def normalize_chinese_code(code: str) -> str:
    """Return a code of China's editions in the official typography: half-width, a lower-case `x`, and `+` for `†`."""
    code = "".join(unicodedata.normalize("NFKC", code).upper().split())
    return re.sub(r"(?<=[\d.])[X×]", "x", code.replace("†", "+"))


def list_ancestors(code: str, system: str) -> list[str]:
    """Return the ancestors of a normalized code, from its parent to its category."""
    category_length = len(code.partition(".")[0]) if "." in code or system == "icd9" else 3
    return [code[:end] for end in range(len(code) - 1, category_length - 1, -1) if code[end - 1] != "."]
