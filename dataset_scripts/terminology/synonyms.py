"""Clinical synonyms, abbreviations and word equivalents that official code descriptions omit.

The tables in `data/` are model-labelled. Each line is `key<TAB>value|value`, with the most usual value first.
"""

from importlib.resources import files


def read_synonyms(language: str = "en") -> list[tuple[str, str]]:
    """Read the terms that clinicians write for ICD-10-CM codes.

    A term maps to its default code, which may still need a side or a seventh character to be billable.
    Abbreviations keep their usual capitalization.

    Args:
        language: The language of the terms. Only `"en"` has a table keyed by code.

    Returns:
        `(term, code)` pairs, with the most usual term of each code first.

    Raises:
        ValueError: If `language` is not `"en"`.
    """
    if language != "en":
        raise ValueError(f"language must be 'en', got {language!r}. For Chinese, call read_chinese_synonyms().")
    return _read_pairs("synonyms_en.tsv")


def read_word_equivalents() -> list[tuple[str, str]]:
    """Read the English words and short phrases that have the same meaning inside a diagnosis.

    Returns:
        `(variant, canonical)` pairs, where `canonical` is the usual wording of the ICD-10-CM tabular list.
        Each variant has one canonical form, and no canonical form is itself a variant.
    """
    return _read_pairs("word_equivalents_en.tsv")


def read_chinese_synonyms() -> list[tuple[str, str]]:
    """Read the abbreviations and colloquial names of Chinese diagnoses.

    The table is keyed by name, so it applies to any edition. An edition may list a synonym as a name of its own,
    or lack the full name; the edition's own entry takes precedence.

    Returns:
        `(synonym, full_name)` pairs.
    """
    return _read_pairs("synonyms_zh.tsv")


def _read_pairs(file_name: str) -> list[tuple[str, str]]:
    """Return one `(value, key)` pair for each value of the table `file_name`, in file order."""
    lines = (files(__package__) / "data" / file_name).read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return [(value, key) for key, values in rows for value in values.split("|")]
