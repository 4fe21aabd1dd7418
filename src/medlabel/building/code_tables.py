"""Makes a `CodeTable` from an official ICD-10-CM release, or from any table of codes and descriptions."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from ..dataset_scripts.terminology.releases import Release, read_installed_release
from ..dataset_scripts.terminology.synonyms import read_chinese_synonyms, read_synonyms, read_word_equivalents
from ..modeling.dlac.table.code_table import NO_PARENT, CodeTable

_PAST_PROCEDURE = re.compile(r"(?:s/p|history of) (.+)")
_PROCEDURE_STATUS_CODES = ("Z90", "Z95.1", "Z95.5", "Z96.6", "Z98")
_SHARED_RULES = ("classes", "integral_symptoms", "never_principal")  # these hold in every edition of ICD-10
_ASIDE = re.compile(r"[\[(（][^\])）]*[\])）]")
_HAN = re.compile(r"[\u3400-\u9fff]")


def _read_rules(filename: str) -> dict[str, Any]:
    return json.loads((files(__package__) / "data" / filename).read_text(encoding="utf-8"))


def read_word_rules(titles: Iterable[str] = ()) -> dict[str, Any]:
    """Return the word rules, with the traditional form of each Chinese character of `titles`."""
    rules = _read_rules("word_rules.json")
    overridden = {variant for variant, _ in rules["equivalents"]}
    rules["equivalents"] += [pair for pair in read_word_equivalents() if pair[0] not in overridden]
    rules["character_variants"] = ""
    if any(map(_HAN.search, titles)):
        from opencc import OpenCC

        characters = [chr(code_point) for code_point in range(0x4E00, 0xA000)]
        simplified = OpenCC("t2s").convert("\n".join(characters)).split("\n")
        pairs = zip(characters, simplified, strict=True)
        rules["character_variants"] = "".join(old + new for old, new in pairs if old != new and _HAN.fullmatch(new))
    return rules


@cache
def build_installed_table() -> CodeTable:
    """Return the table of the installed ICD-10-CM tabular list."""
    return build_release_table(read_installed_release())


def build_release_table(release: Release, synonyms: Iterable[tuple[str, str]] = ()) -> CodeTable:
    """Return the table of `release`, with the package's synonyms and then the `(term, code)` pairs of `synonyms`."""
    entries = list(release.entries.values())
    nodes = {entry.code: index for index, entry in enumerate(entries)}
    extension_sets: dict[tuple[tuple[str, str], ...], int] = {}
    extensions = {
        entry.code: extension_sets.setdefault(tuple(entry.extensions.items()), len(extension_sets))
        for entry in entries
        if entry.extensions
    }
    package_synonyms = [(term, code) for term, code in read_synonyms() if " without " not in term]
    # A past operation is often listed by its name alone.
    operations = [
        (match[1], code)
        for term, code in package_synonyms
        if code.startswith(_PROCEDURE_STATUS_CODES) and (match := _PAST_PROCEDURE.fullmatch(term))
    ]
    coding_rules = _read_rules("icd10cm_rules.json")
    table = CodeTable(
        system="icd10",
        release=release.name,
        codes=list(nodes),
        titles=[entry.title for entry in entries],
        parents=[NO_PARENT if entry.parent is None else nodes[entry.parent] for entry in entries],
        terms={
            "synonym": [],  # filled below: `find_node` resolves a code with a seventh character
            "inclusion": [[term, nodes[entry.code]] for entry in entries for term in entry.inclusion_terms],
            "index": [[term, nodes[code]] for term, code in release.index_terms],
        },
        word_rules=read_word_rules(),
        coding_rules=coding_rules,
        extension_sets=[dict(pairs) for pairs in extension_sets],
        extensions=extensions,
        companions={entry.code: entry.companions for entry in entries if entry.companions}
        | coding_rules.pop("companions"),
        excludes1={entry.code: entry.excludes1 for entry in entries if entry.excludes1},
    )
    table.terms["synonym"] += [
        [term, node]
        for term, code in (*synonyms, *package_synonyms, *operations)
        if (node := table.find_node(code)) is not None
    ]
    return table


def build_flat_table(
    descriptions: Mapping[str, str], system: str, synonyms: Iterable[tuple[str, str]] = ()
) -> CodeTable:
    """Return a table with no hierarchy. It gets the package's synonyms for the conditions that it names."""
    nodes = {code: index for index, code in enumerate(descriptions)}
    names: dict[str, int] = {}
    for code, description in descriptions.items():
        names.setdefault(description.lower(), nodes[code])
    for code, description in descriptions.items():
        names.setdefault(_ASIDE.sub("", description).lower().removesuffix(", unspecified"), nodes[code])
    terms = [[term, nodes[code]] for term, code in synonyms if code in nodes]
    terms += [
        [term, names[name]] for term, name in read_chinese_synonyms() if name in names and term.lower() not in names
    ]
    # The English synonyms are keyed by ICD-10-CM code. They apply wherever the table names the same condition.
    groups: dict[str, list[str]] = {}
    for term, code in read_synonyms():
        groups.setdefault(code, []).append(term)
    for group in groups.values():
        if (node := names.get(group[0].lower())) is not None:
            terms += [[term, node] for term in group[1:] if term.lower() not in names]
    rules = _read_rules("icd10cm_rules.json")
    return CodeTable(
        system=system,
        release=None,
        codes=list(nodes),
        titles=list(descriptions.values()),
        parents=[NO_PARENT] * len(nodes),
        terms={"synonym": terms},
        word_rules=read_word_rules(descriptions.values()),
        coding_rules={name: rules[name] for name in _SHARED_RULES if system.startswith("icd10")},
    )
