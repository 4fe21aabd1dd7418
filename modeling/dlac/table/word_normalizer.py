"""Turns the words of notes and of code titles into the same stems."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ...context.text_normalization import WORD_PADDING, build_character_table

# A number keeps the Chinese measure word after it, as in 2型. A space between Chinese characters is a token.
WORD = re.compile(
    rf"[a-z0-9]+(?:'s?)?[型级期度]?{WORD_PADDING}*|[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|[,:()/、]"
    r"|\s(?<=[\u3400-\u9fff]\s)"
)
CHINESE_START = "\u3400"  # a stem that sorts after it is one Chinese character
ABSENT_PREFIX = "!"
_MARKER_WORD = re.compile(r"[a-z]+|未特指|其他|非重症")
_WITHOUT_CLAUSE = re.compile(r" without ([^,]*)")
_CACHED_WORD_COUNT = 1 << 17
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


class TitleWords(NamedTuple):
    """The stems of a title or term, in order."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    absent: tuple[str, ...]  # those after "without", each marked by ABSENT_PREFIX
    has_link: bool  # it joins two conditions: "with", "due to", "and"
    is_default: bool  # "unspecified", "NOS", "without ..."
    is_residual: bool  # "other", "not elsewhere classified"


class WordNormalizer:
    """Applies a code table's `word_rules`."""

    def __init__(self, rules: Mapping[str, Any]) -> None:
        variants = rules["character_variants"]
        self.character_table = build_character_table(dict(zip(variants[::2], variants[1::2], strict=True)))
        self._suffixes = [(re.compile(pattern), replacement) for pattern, replacement in rules["suffixes"]]
        self._omitted_clause = re.compile(rules["omitted_clause"])
        self._default_words, self._residual_words = (
            frozenset(rules[name].split()) for name in ("default_words", "residual_words")
        )
        self._omission_words = self._default_words.union(self._residual_words, rules["omitted_words"].split())
        self._case_sensitive = frozenset(rules["case_sensitive"].split())
        self.stem_word = lru_cache(_CACHED_WORD_COUNT)(self._stem_word)

        # Keyed by first stem; the longest variant comes first.
        self._replacements: dict[str, list[tuple[list[str], list[str]]]] = {}
        pairs = [[self._stem_phrase(phrase) for phrase in pair] for pair in rules["equivalents"]]
        pairs.sort(key=lambda pair: -len(pair[0]))
        for variant, canonical in pairs:
            self._replacements.setdefault(variant[0], []).append((variant, canonical))
        self._numbered = frozenset(map(self.stem_word, rules["numbered"].split()))
        self._rewritten = frozenset(self._replacements) | self._numbered
        for _, canonical in pairs:  # a canonical phrase may itself have a variant in it
            canonical[:] = self._rewrite(list(canonical))[0]
        self._case_sensitive_stems = frozenset(map(self.stem_word, self._case_sensitive))

        self.word_classes = {name: frozenset(self.stem_phrase(words)) for name, words in rules["word_classes"].items()}
        classes = self.word_classes
        self.barriers = classes["links"] | classes["conjunctions"] | classes["separators"] | {" "}
        self.non_content = self.barriers | classes["stop_words"]
        self.non_names = self.non_content | classes["modifiers"]
        self.implied_words = {
            self.stem_phrase(word)[-1]: frozenset(self.stem_phrase(implied))
            for word, implied in rules["implied"].items()
        }

    def _stem_word(self, word: str) -> str:
        word = word.rstrip(WORD_PADDING)
        for pattern, replacement in self._suffixes:
            word = pattern.sub(replacement, word)
        return " " if word.isspace() else word

    def _stem_phrase(self, phrase: str) -> list[str]:
        return [self.stem_word(word) for word in WORD.findall(phrase.translate(self.character_table))]

    def stem_phrase(self, phrase: str) -> list[str]:
        """Return the stems of a phrase of the rules, without regard to case."""
        return [stem for word in phrase.split() for stem in self._rewrite(self._stem_phrase(word))[0]]

    def stem_text(self, normalized: str, original: str) -> tuple[list[str], list[tuple[int, int]] | None]:
        """Return the stems of a sentence and, unless they are one to a word, each one's first and last word index."""
        stems = list(map(self.stem_word, WORD.findall(normalized)))
        if not self._case_sensitive_stems.isdisjoint(stems):
            # "ALL" is a leukemia only in capitals, and only where its neighbours are not in capitals too.
            is_all_capitals = len(stems) > 3 and original.isupper()
            for index, word in enumerate(WORD.finditer(normalized)):
                is_abbreviation = original[word.start() : word.end()].isupper() and not is_all_capitals
                if stems[index] in self._case_sensitive_stems and not (
                    is_abbreviation and word[0] in self._case_sensitive
                ):
                    stems[index] += "'"
        return self._rewrite(stems)

    def _rewrite(self, stems: list[str]) -> tuple[list[str], list[tuple[int, int]] | None]:
        if self._rewritten.isdisjoint(stems):
            return stems, None
        rewritten: list[str] = []
        word_ranges: list[tuple[int, int]] = []
        end = 0
        for index, stem in enumerate(stems):
            if index < end:
                continue
            if stem not in self._rewritten:
                rewritten.append(stem)
                word_ranges.append((index, index))
                continue
            replacement, end = [stem], index + 1
            for variant, canonical in self._replacements.get(stem, ()):
                if len(variant) == 1 or stems[index : index + len(variant)] == variant:
                    replacement, end = canonical, index + len(variant)
                    break
            if stem in self._numbered:  # "type 2" is one token, so that no other 2 can match it
                if len(replacement) > 1:
                    replacement = ["".join(replacement)]
                elif end == index + 1 < len(stems) and stems[end][0].isdigit():
                    replacement, end = [stem + stems[end]], end + 1
            rewritten += replacement
            word_ranges += [(index, end - 1)] * len(replacement)
        return rewritten, word_ranges

    def parse_title(self, title: str, *, is_verbatim: bool = False) -> TitleWords:
        """Return the stems of a title. Unless `is_verbatim`, its asides and qualifiers are not required."""
        optional: list[str] = []
        if not is_verbatim and (asides := _ASIDE.findall(title := title.replace("（", "(").replace("）", ")"))):
            aside = " ".join(asides)
            optional = self.stem_text(aside.translate(self.character_table), aside)[0]
            title = _ASIDE.sub("", title).rstrip()
        normalized = title.translate(self.character_table)
        is_default = is_residual = False
        absent: tuple[str, ...] = ()
        words = _MARKER_WORD.findall(normalized)
        if not is_verbatim and not self._omission_words.isdisjoint(words):
            is_residual = not self._residual_words.isdisjoint(words)
            is_default = not self._default_words.isdisjoint(words) and "elsewhere" not in words
            if clause := _WITHOUT_CLAUSE.search(normalized):
                absent = tuple(ABSENT_PREFIX + stem for stem in self.stem_text(clause[1], clause[1])[0])
            normalized = self._omitted_clause.sub(lambda match: " " * len(match[0]), normalized)
        stems = self.stem_text(normalized, title)[0]
        content = [stem for stem in stems if stem not in self.non_content]
        optional_class = self.word_classes["optional"]
        required = content if is_verbatim else [stem for stem in content if stem not in optional_class]
        if len(required) < len(content):
            optional += [stem for stem in content if stem in optional_class]
        return TitleWords(
            tuple(dict.fromkeys(required or content)),
            tuple(stem for stem in optional if stem not in self.non_content and stem not in required)
            if optional
            else (),
            absent,
            not self.barriers.isdisjoint(stem for stem in stems if stem != ","),
            is_default,
            is_residual,
        )
