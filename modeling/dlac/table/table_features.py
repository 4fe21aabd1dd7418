"""The features of a mention. They mean the same for every code, so one small network scores them all."""

import math
from collections import Counter, defaultdict
from functools import lru_cache

import numpy as np

from ...context.detector import NoteContext
from .code_ranges import CodeRanges
from .code_table import TERM_SOURCES, CodeTable
from .sentence_matching import Match, Sentence
from .table_mentions import DIAGNOSIS_SECTIONS, FLAGS, Mention

SECTION_GROUPS = {
    "assessment": ("assessment",),
    "discharge_diagnoses": ("discharge_diagnoses", "secondary_diagnoses"),
    "admission_diagnoses": ("admission_diagnoses",),
    "plan": ("plan",),
    "course": ("hospital_course", "complications"),
    "complaint": ("chief_complaint",),
    "present_illness": ("history_of_present_illness",),
    "past_history": ("past_medical_history",),
    "problem_list": ("problem_list",),
    "social": ("social_history", "family_history"),
    "findings": ("physical_exam", "review_of_systems", "discharge_condition"),
    "results": ("results", "procedures", "consultations"),
    "orders": ("medications", "instructions", "allergies", "return_precautions", "differential_diagnosis"),
    "none": (None,),
}
CODE_CLASSES = (
    "symptom",
    "abnormal_finding",
    "injury",
    "external_cause",
    "status",
    "history",
    "family_history",
    "drug_therapy",
    "encounter",
    "obstetric",
    "perinatal",
    "congenital",
    "chronic",
    "neoplasm",
    "vague",
)
CUE_CLASSES = ("diagnosis_cues", "reason_cues", "cause_cues", "treatment_cues", "complaint_cues", "duration_cues")
LOCAL_FEATURES = (
    *("is_synonym", "is_title"),
    *("matched_weight", "missing_weight", "is_partial", "is_single_word", "gap", "is_residual_term"),
    *(
        "sentence_coverage",
        "sentence_length",
        "starts_sentence",
        "is_first_in_sentence",
        "starts_line",
        "is_label",
        "follows_label",
    ),
    *("content_before", "content_after", "number_after", "is_first_line_of_section"),
    *CUE_CLASSES,
)
FEATURES = (
    *LOCAL_FEATURES,
    *(
        "is_possible",
        "is_historical",
        "is_subsumed",
        "position",
        "rank_in_section",
        "is_first_diagnosis",
        "repeat_count",
        "in_diagnoses",
    ),
    *(f"section_{group}" for group in SECTION_GROUPS),
    *(f"code_{name}" for name in CODE_CLASSES),
    *("code_is_common", "code_lacks_context", "is_past_and_acute"),
    *(
        "is_listed_diagnosis",
        "is_inpatient_chronic",
        "is_outpatient_background",
        "is_background_symptom",
        "is_brief_note",
    ),
    *("rank_in_note", "is_unlisted_reason", "code_is_item", "is_outpatient_non_item"),
    *("is_inpatient", "has_diagnosis_section", "note_length", "disease_count", "listed_disease_count", "has_injury"),
)
_SECTION_INDICES = {section: index for index, sections in enumerate(SECTION_GROUPS.values()) for section in sections}
_STARTS_LINE, _STARTS_SENTENCE, _COVERAGE, _FOLLOWS_LABEL = map(
    LOCAL_FEATURES.index, ("starts_line", "starts_sentence", "sentence_coverage", "follows_label")
)
_MIN_ITEM_COVERAGE = 0.25
_BRIEF_NOTE_LENGTH = 300
_TITLE_SOURCE = TERM_SOURCES.index("title")
_CUE_DISTANCE = 5
_LINE_PREFIX_LENGTH = 8
_SECTION_HEAD_LENGTH = 12


def compute_local_features(sentence: Sentence, match: Match, context: NoteContext, *, is_first: bool) -> list[float]:
    """Return LOCAL_FEATURES: those of the match and its sentence."""
    stems, (first, *_), last = sentence.stems, match.positions, match.positions[-1]
    normalizer = sentence.index.normalizer
    label_end = int(stems[0] == ":")  # what is left of an inline heading
    preceding = stems[max(first - _CUE_DISTANCE, 0) : first]
    following = stems[last + 1] if last + 1 < len(stems) else ","
    word_count = sum(stem not in normalizer.non_content and not stem.isdigit() for stem in stems)
    line_prefix = context.normalized_text[max(sentence.start - _LINE_PREFIX_LENGTH, 0) : sentence.start]
    starts_line = not line_prefix.rpartition("\n")[2].strip(" 0123456789.)•-*#:")
    heading = context.get_heading(sentence.start)
    starts_line = starts_line or (heading is not None and heading.end == sentence.start)
    return [
        match.term.source < _TITLE_SOURCE,
        match.term.source == _TITLE_SOURCE,
        min(match.matched_weight, 25) / 10,
        match.missing_weight / 3,
        match.missing_weight > 0,
        len(match.positions) == 1,
        match.gap,
        match.term.words.is_residual,
        min(len(match.positions) / max(word_count, 1), 1),
        math.log(min(max(word_count, 1), 40)) / 2,
        not any(map(sentence.is_content, range(first))),
        is_first,
        starts_line,
        following == ":",
        ":" in stems[label_end:first],
        first > 0 and sentence.is_content(first - 1),
        following != "," and sentence.is_content(last + 1),
        following.isdigit(),
        heading is not None and sentence.start - heading.end < _SECTION_HEAD_LENGTH,
        *(not normalizer.word_classes[name].isdisjoint(preceding) for name in CUE_CLASSES),
    ]


def _is_diagnosis_item(mention: Mention) -> bool:
    """Return whether the mention is a line of a list of diagnoses, and not part of the reasoning beneath one."""
    features = mention.local_features
    if mention.section not in DIAGNOSIS_SECTIONS or not features[_STARTS_LINE] or features[_FOLLOWS_LABEL]:
        return False
    return bool(features[_STARTS_SENTENCE]) or features[_COVERAGE] >= _MIN_ITEM_COVERAGE


class FeatureExtractor:
    """Adds what the rest of the note and the code table say about each mention."""

    def __init__(self, table: CodeTable) -> None:
        classes = table.coding_rules.get("classes", {})
        self._classes = [CodeRanges(classes.get(name, "")) for name in CODE_CLASSES]
        self._has_rules = bool(classes)
        self._has_synonyms = table.release is not None  # the package's, which mark the common codes
        self._common_categories = {table.codes[node][:5] for _, node in table.terms.get("synonym", ())}
        self.get_classes = lru_cache(None)(self._find_classes)

    def _find_classes(self, code: str) -> frozenset[str]:
        return frozenset(name for name, ranges in zip(CODE_CLASSES, self._classes, strict=True) if code in ranges)

    def compute_features(
        self, mentions: list[Mention], context: NoteContext, *, is_inpatient: bool, topics: set[str]
    ) -> np.ndarray:
        """Return [mentions, FEATURES]. `topics` names the code classes, such as obstetric, that the note is about."""
        length = len(context.normalized_text)
        counts = Counter(mention.code for mention in mentions)
        ranks: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
        for mention in mentions:
            ranks[mention.section].setdefault(mention.code, len(ranks[mention.section]))
        listed = {code for section in DIAGNOSIS_SECTIONS for code in ranks[section]}
        final_diagnoses = ranks["discharge_diagnoses"] or ranks["assessment"] or ranks["admission_diagnoses"]
        first_diagnosis = next(iter(final_diagnoses), None)
        diseases = {code for code in counts if self.get_classes(code) <= {"chronic", "injury", "neoplasm"}}
        current = (
            mention.code for mention in mentions if mention.code in diseases and not mention.flags & FLAGS["historical"]
        )
        disease_ranks = {code: rank for rank, code in enumerate(dict.fromkeys(current))}
        items = {mention.code for mention in mentions if _is_diagnosis_item(mention)}
        note_features = (
            is_inpatient,
            any(heading.section in DIAGNOSIS_SECTIONS for heading in context.headings),
            math.log(min(max(length, 50), 2500) / 500),
            math.log1p(min(len(diseases), 20)) / 2,
            math.log1p(min(len(diseases & listed), 10)) / 2,
            any("injury" in self.get_classes(code) for code in counts),
        )
        rows = []
        for mention in mentions:
            classes, is_historical = self.get_classes(mention.code), bool(mention.flags & FLAGS["historical"])
            is_background = bool(listed) and mention.code not in listed
            sections = [0] * len(SECTION_GROUPS)
            sections[_SECTION_INDICES.get(mention.section, -1)] = 1
            rows.append(
                [
                    *mention.local_features,
                    bool(mention.flags & FLAGS["possible"]),
                    is_historical,
                    mention.is_subsumed,
                    mention.start / length,
                    1 / (1 + ranks[mention.section][mention.code]),
                    mention.section in DIAGNOSIS_SECTIONS and mention.code == first_diagnosis,
                    math.log(min(counts[mention.code], 8)),
                    mention.code in listed,
                    *sections,
                    *(name in classes for name in CODE_CLASSES),
                    not self._has_synonyms or mention.code[:5] in self._common_categories,
                    bool(classes & {"obstetric", "perinatal"} - topics),
                    self._has_rules
                    and is_historical
                    and classes.isdisjoint(("chronic", "status", "history", "drug_therapy")),
                    _is_diagnosis_item(mention),
                    is_inpatient and not classes.isdisjoint(("chronic", "status", "history")),
                    not is_inpatient and is_background,
                    "symptom" in classes and is_background,
                    length < _BRIEF_NOTE_LENGTH,
                    1 / (1 + disease_ranks.get(mention.code, len(disease_ranks))),
                    not listed and "chronic" not in classes and mention.code in diseases,
                    mention.code in items,
                    not is_inpatient and bool(items) and mention.code not in items,
                    *note_features,
                ]
            )
        return np.array(rows, dtype=np.float32).reshape(-1, len(FEATURES))
