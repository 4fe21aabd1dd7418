"""The processor of a code table: reads a note once, and gives its candidate codes with their mentions."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...context.detector import NoteContext
from .code_ranges import CodeRanges
from .code_table import CodeTable
from .coding_rules import select_by_number
from .note_anatomy import NoteAnatomy
from .subsumption import subsume_mentions
from .table_features import FeatureExtractor, compute_local_features
from .table_mentions import FLAGS, Mention, MentionReader

Setting = Literal["inpatient", "outpatient"]
SETTINGS = ("inpatient", "outpatient")
_IGNORABLE_FLAGS = {"denied": "denied", "ruled_out": "ruled_out", "relative": "family", "hypothetical": "hypothetical"}
_STAY_SECTIONS = ("discharge_diagnoses", "secondary_diagnoses", "hospital_course")
_MAX_MENTIONS_PER_CODE = 64  # keeps the memory of a very long note flat


@dataclass(frozen=True)
class Candidates:
    """The codes that one note brings up. `features` has a row for each mention."""

    mentions: list[Mention]
    features: np.ndarray
    codes: dict[str, int]  # each with its leaf
    is_inpatient: bool
    context: NoteContext


class TableProcessor:
    def __init__(self, table: CodeTable) -> None:
        self.table, rules = table, table.coding_rules
        self.reader = MentionReader(table)
        self.extractor = FeatureExtractor(table)
        self._patterns = {name: re.compile(pattern) for name, pattern in rules.get("note_patterns", {}).items()}
        self._history_codes, self._family_history_codes = (
            [(CodeRanges(codes), code) for code, codes in rules.get(name, {}).items()]
            for name in ("history_codes", "family_history_codes")
        )
        self._site_unspecified = CodeRanges(rules.get("site_unspecified", ""))
        self._never_subsumed = CodeRanges(rules.get("never_subsumed", ""))
        self._patterned_qualifiers = [
            (CodeRanges(rule["if"]), re.compile(rule["pattern"]), rule["qualifiers"])
            for rule in rules.get("patterned_qualifiers", ())
        ]
        self._vague_codes = CodeRanges(rules.get("classes", {}).get("vague", ""))
        self._history_words = self.reader.normalizer.word_classes["history_words"]
        self._resolution_words = self.reader.normalizer.word_classes["resolution_words"]
        self._cue_words = self.reader.normalizer.word_classes["cue_words"]
        self._subsequent_stems = set(self.reader.normalizer.stem_phrase("subsequent"))

    def find_candidates(
        self,
        text: str,
        context: NoteContext,
        *,
        setting: Setting | None = None,
        ignored_mentions: Collection[str] = tuple(_IGNORABLE_FLAGS),
        disabled_rules: Collection[str] = (),
    ) -> Candidates:
        """Return the mentions that may support a code, with their features."""
        is_inpatient = self._infer_inpatient(context) if setting is None else setting == "inpatient"
        ignored_flags = sum(FLAGS[flag] for name, flag in _IGNORABLE_FLAGS.items() if name in ignored_mentions)
        if self.table.release and not is_inpatient and "uncertain_diagnoses" not in disabled_rules:
            ignored_flags |= FLAGS["possible"]
        mentions, anatomy = self._read_mentions(text, context, ignored_flags)
        mentions = self._assign_codes(mentions, anatomy, context)
        mentions = self._apply_assertions(mentions, ignored_flags, use_history="history_codes" not in disabled_rules)
        if "most_specific_code" not in disabled_rules:
            subsume_mentions(mentions, self.reader.index, self._never_subsumed, self._vague_codes)
        for mention in mentions:
            self._change_code(mention, self.table.replacements.get(mention.code))
        codes = {mention.code: mention.leaf for mention in mentions}
        topics = {
            topic
            for topic in ("obstetric", "perinatal")
            if any(topic in self.extractor.get_classes(code) for code in codes) and self._has_pattern(topic, context)
        }
        features = self.extractor.compute_features(mentions, context, is_inpatient=is_inpatient, topics=topics)
        return Candidates(mentions, features, codes, is_inpatient, context)

    def _has_pattern(self, name: str, context: NoteContext) -> bool:
        matches = self._patterns[name].finditer(context.normalized_text) if name in self._patterns else ()
        return any(not context.category_flags[match.start()] & ~FLAGS["historical"] for match in matches)

    def _infer_inpatient(self, context: NoteContext) -> bool:
        if context.has_inpatient_heading:
            return True
        return self._has_pattern("inpatient", context) and not self._has_pattern("outpatient", context)

    def _read_mentions(self, text: str, context: NoteContext, ignored_flags: int) -> tuple[list[Mention], NoteAnatomy]:
        reader, mentions = self.reader, []
        anatomy = NoteAnatomy(reader, self._site_unspecified)
        mention_counts: Counter[tuple[int, int, str | None]] = Counter()
        skipped_flags = ignored_flags & ~(FLAGS["family"] if self._family_history_codes else 0)
        for sentence, section in reader.iterate_sentences(text, context):
            anatomy.add_sentence(sentence)
            matches = reader.find_matches(sentence, section, is_only_sentence=len(context.sentence_starts) == 1)
            for match in matches:
                start, end = sentence.get_span(match)
                flags = context.category_flags[start]
                if not match.term.stems.isdisjoint(self._cue_words):  # "screening for colon cancer" is a term
                    flags &= ~(FLAGS["hypothetical"] | FLAGS["possible"])
                if (
                    section in _STAY_SECTIONS
                    and not self._resolution_words.isdisjoint(sentence.stems)
                    and self._history_words.isdisjoint(sentence.stems)
                ):
                    flags &= ~FLAGS["historical"]  # it was treated during this stay
                if flags & skipped_flags:
                    continue
                mention_counts[key := (match.term.node, flags, section)] += 1
                if mention_counts[key] <= _MAX_MENTIONS_PER_CODE:
                    qualifiers = reader.read_qualifiers(sentence, match, matches)
                    features = compute_local_features(sentence, match, context, is_first=match is matches[0])
                    mentions.append(
                        Mention("", match.term.node, start, end, flags, section, match, qualifiers, features)
                    )
        return mentions, anatomy

    def _assign_codes(self, mentions: list[Mention], anatomy: NoteAnatomy, context: NoteContext) -> list[Mention]:
        """Move each mention from its term's node to a billable code, or to one for each side."""
        for condition, pattern, qualifiers_by_minimum in self._patterned_qualifiers:  # weeks give the trimester
            applicable = [mention for mention in mentions if self.table.codes[mention.leaf] in condition]
            if applicable and (match := pattern.search(context.normalized_text)):
                stems = self.reader.normalizer.stem_phrase(select_by_number(match, qualifiers_by_minimum))
                for mention in applicable:
                    mention.qualifiers.update(stems)
        pools: defaultdict[int, set[str]] = defaultdict(set)
        for mention in mentions:
            if not mention.flags & ~FLAGS["historical"]:
                pools[mention.leaf] |= mention.qualifiers & anatomy.classes["shared_qualifiers"]
        pairs = [
            (mention, leaf)
            for mention in mentions
            for leaf in anatomy.find_leaves(mention, pools[mention.leaf] - mention.qualifiers)
        ]
        needs_encounter = any(self.table.codes[leaf] in self.table.extensions for _, leaf in pairs)
        encounter = self._subsequent_stems if needs_encounter and self._has_pattern("subsequent", context) else set()
        complete_code = self.reader.refiner.complete_code
        return [
            replace(mention, leaf=leaf, code=complete_code(leaf, mention.qualifiers | encounter))
            for mention, leaf in pairs
        ]

    def _apply_assertions(self, mentions: list[Mention], ignored_flags: int, *, use_history: bool) -> list[Mention]:
        """Give a relative's or a past condition its history code, and drop what is left of the ignored ones."""
        current_categories = {mention.code[:3] for mention in mentions if not mention.flags}
        kept = []
        for mention in mentions:
            classes, code = self.extractor.get_classes(mention.code), None
            is_past_term = not mention.match.term.stems.isdisjoint(self._history_words)
            if mention.flags & ignored_flags & FLAGS["family"]:
                code = _look_up(self._family_history_codes, mention.code)
                if code is None and "family_history" not in classes:
                    continue
            elif mention.flags & FLAGS["historical"]:
                # A chronic condition in a past history is still current, unless its own words say otherwise.
                has_ended = "chronic" not in classes or not self._history_words.isdisjoint(mention.qualifiers)
                if use_history and has_ended and mention.code[:3] not in current_categories:
                    code = _look_up(self._history_codes, mention.code)
            elif self.table.release and "history" in classes and not is_past_term:
                continue  # an operation that is only planned or discussed
            self._change_code(mention, code)
            kept.append(mention)
        return kept

    def _change_code(self, mention: Mention, code: str | None) -> None:
        if code is not None and (leaf := self.table.find_node(code)) is not None and code in self.table.descriptions:
            mention.code, mention.leaf = code, leaf


def _look_up(table: list[tuple[CodeRanges, str]], code: str) -> str | None:
    return next((value for ranges, value in table if code in ranges), None)
