"""Reads `context_rules.json`, and compiles one language's rules. docs/context.md has the format."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .phrase_patterns import TOKEN, build_pattern, build_trie, expand_phrases
from .text_normalization import build_character_table

RULES_FILENAME = "context_rules.json"
# In order of precedence.
CATEGORIES = ("denied", "ruled_out", "family", "hypothetical", "possible", "historical")
DIRECTIONS = ("forward", "backward", "both", "either", "marker", "self")
EXTENTS = ("item", "list", "sentence")
FALSE_CUE = "none"

_TOP_LEVEL_FIELDS = {
    "section_categories": dict,
    "inpatient_sections": list,
    "languages": dict,
    "character_variants": str,
}
_HEADING_WORD = re.compile(r"[a-z]+|[\u3400-\u9fff]+")
_MAX_HEADING_LENGTH = 70


class Cue(NamedTuple):
    category: str
    inpatient_category: str  # what has resolved during a stay is part of that stay's history
    direction: str
    extent: str
    exceptions: re.Pattern[str] | None  # a match in the clause cancels the cue


def read_default_rules() -> dict[str, Any]:
    """Return the rules that ship with the package."""
    return json.loads(Path(__file__).with_name(RULES_FILENAME).read_text(encoding="utf-8"))


def validate_rules(rules: Any) -> None:
    """Check the parts of `rules` that users edit.

    Raises:
        ValueError: With the field that is wrong.
    """
    try:
        for name, expected_type in _TOP_LEVEL_FIELDS.items():
            if not isinstance(rules[name], expected_type):
                raise ValueError(f"{RULES_FILENAME}: {name} must be a {expected_type.__name__}.")
        if unknown := set(rules["section_categories"].values()) - set(CATEGORIES):
            raise ValueError(f"{RULES_FILENAME}: section_categories has the unknown category {min(unknown)!r}.")
        for language in (rules["languages"][name] for name in ("en", "es", "zh")):
            for cue in language["cues"]:
                fields = {"category": (*CATEGORIES, FALSE_CUE), "direction": DIRECTIONS, "extent": EXTENTS}
                for field, choices in fields.items():
                    if (value := ({"direction": "forward", "extent": "list"} | cue)[field]) not in choices:
                        raise ValueError(
                            f"{RULES_FILENAME}: {field} must be one of {', '.join(choices)}, got {value!r}."
                        )
            for phrases in (*(cue["phrases"] for cue in language["cues"]), *language["sections"].values()):
                if not (isinstance(phrases, list) and all(isinstance(phrase, str) for phrase in phrases)):
                    raise ValueError(f"{RULES_FILENAME}: phrases and headings must be lists of strings.")
                if unknown := set(re.findall(r"\$([a-z_]+)", " ".join(phrases))) - language["lists"].keys():
                    raise ValueError(f"{RULES_FILENAME}: no list is named ${min(unknown)}.")
    except KeyError as error:
        raise ValueError(f"{RULES_FILENAME} lacks the field {error}.") from None
    except (TypeError, AttributeError):
        raise ValueError(f"{RULES_FILENAME} does not have the structure of context rules.") from None


def read_character_table(rules: Mapping[str, Any]) -> str:
    variants = rules["character_variants"]
    return build_character_table(dict(zip(variants[::2], variants[1::2], strict=True)))


class LanguageRules:
    """The rules of `languages`, merged and compiled. Where two define a phrase, the later one wins."""

    def __init__(self, rules: Mapping[str, Any], languages: tuple[str, ...], character_table: str) -> None:
        sources = [rules["languages"][language] for language in languages]

        def expand(phrases: list[str], source: Mapping[str, Any]) -> list[str]:
            return [phrase.translate(character_table) for phrase in expand_phrases(phrases, source["lists"])]

        def collect(field: str) -> list[str]:
            return [phrase for source in sources for phrase in expand(source.get(field, []), source)]

        entries = []
        for source in sources:
            for rule in source["cues"]:
                exceptions = expand(rule.get("exceptions", []), source)
                pattern = re.compile(build_pattern(exceptions)) if exceptions else None
                cue = Cue(
                    rule["category"],
                    rule.get("inpatient_category", rule["category"]),
                    rule.get("direction", "forward"),
                    rule.get("extent", "list"),
                    pattern,
                )
                entries += [(TOKEN.findall(phrase), cue) for phrase in expand(rule["phrases"], source)]
        self.cues = build_trie(entries)
        self.cue_start = re.compile(build_pattern(self.cues))

        contrasts, clause_starts = collect("contrasts"), collect("clause_starts")
        self.contrast = re.compile(build_pattern(contrasts))
        self.subject_change = re.compile(build_pattern(contrasts + collect("patient_words")))
        self.clause_start = re.compile(build_pattern(contrasts + clause_starts + collect("patient_words")))
        self.scope_end = re.compile(f"{self.clause_start.pattern}|{build_pattern(collect('scope_ends'))}")
        self.item_qualifier = re.compile(build_pattern(collect("item_qualifiers")))
        self.list_closer = re.compile(build_pattern(collect("list_closers") + collect("disjunctions")))
        self.item_end = re.compile(build_pattern([",", *collect("item_ends")]))
        self.disjunction = re.compile(build_pattern(collect("disjunctions")))
        self.affirmed_item = re.compile(
            rf",\s*(?:{build_pattern(collect('affirming_prefixes'))}|\d\+|"
            rf"[^,]{{1,40}}?{build_pattern(collect('affirming_suffixes'))})"
        )
        self.section_break = re.compile(build_pattern(collect("section_breaks")))
        self._abbreviations = frozenset(collect("abbreviations"))
        self._species = re.compile(rf"\s*{build_pattern(collect('species'))}")
        self.leading_words = frozenset(collect("leading_words"))
        self.trailing_words = frozenset(collect("trailing_words"))

        self.section_categories: dict[str, str] = rules["section_categories"]
        self.inpatient_sections = frozenset(rules["inpatient_sections"])
        self._heading_fillers = frozenset(collect("heading_fillers"))
        self._sections = {
            self._get_heading_key(heading): section
            for source in sources
            for section, headings in source["sections"].items()
            for heading in expand(headings, source)
        }
        self._sections.pop("", None)

    def is_abbreviation(self, word: str, text: str, offset: int) -> bool:
        """Return whether the period after `word` is part of it. The next word is at `offset` of `text`."""
        return word in self._abbreviations or (len(word) == 1 and bool(self._species.match(text, offset)))

    def get_section(self, heading: str) -> str | None:
        """Return the section that the normalized `heading` names, if it is a known heading."""
        if len(heading) > _MAX_HEADING_LENGTH and len(heading := heading.strip()) > _MAX_HEADING_LENGTH:
            return None
        return self._sections.get(self._get_heading_key(heading))

    def _get_heading_key(self, heading: str) -> str:
        fillers = self._heading_fillers
        return "".join([word for word in _HEADING_WORD.findall(heading) if word not in fillers])
