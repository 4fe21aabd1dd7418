"""Reads a note against a code table: each mention of a term, with the billable code that it states."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ...context.context_rules import CATEGORIES
from ...context.detector import NoteContext
from .code_refinement import CodeRefiner
from .code_table import CodeTable
from .sentence_matching import Match, Sentence
from .term_index import TermIndex
from .word_normalizer import ABSENT_PREFIX, WordNormalizer

FLAGS = {category: 1 << index for index, category in enumerate(CATEGORIES)}
NEGATION_MASK = FLAGS["denied"] | FLAGS["ruled_out"]
DIAGNOSIS_SECTIONS = frozenset(("assessment", "discharge_diagnoses", "secondary_diagnoses", "admission_diagnoses"))
_MAX_SENTENCE_LENGTH = 1000  # characters: matching is quadratic in a sentence's length
_MAX_PARTIAL_STEM_COUNT = 14
_MAX_QUALIFIER_DISTANCE = 7
_CUT_POINT = re.compile(r".*[\s,、]", re.DOTALL)


@dataclass(slots=True)
class Mention:
    """One statement of a code. Offsets are those of the note."""

    code: str
    leaf: int
    start: int
    end: int
    flags: int  # see FLAGS
    section: str | None
    match: Match
    qualifiers: set[str]
    local_features: list[float]
    is_subsumed: bool = False  # it took the code of a more specific mention


class MentionReader:
    def __init__(self, table: CodeTable) -> None:
        self.table = table
        self.normalizer = WordNormalizer(table.word_rules)
        self.index = TermIndex(table, self.normalizer)
        self.refiner = CodeRefiner(self.index)
        self.sides = self.normalizer.word_classes["sides"]
        self.right, self.left, self.bilateral = self.normalizer.stem_phrase("right left bilateral")

    def iterate_sentences(self, text: str, context: NoteContext) -> Iterator[tuple[Sentence, str | None]]:
        """Yield each sentence with its section. A heading's own words are left out."""
        normalized = context.normalized_text
        if not normalized.isascii():
            normalized = normalized.translate(self.normalizer.character_table)
        headings = {heading.start: heading.end for heading in context.headings}
        starts = sorted({*context.sentence_starts, *headings, *headings.values(), len(text)})
        for start, end in pairwise(starts):
            if start in headings:
                continue
            section = heading.section if (heading := context.get_heading(start)) else None
            while start < end:
                stop = min(end, start + _MAX_SENTENCE_LENGTH)
                if stop < end and (cut := _CUT_POINT.match(normalized, start, stop)):
                    stop = cut.end()
                yield (
                    Sentence(self.index, normalized[start:stop], text[start:stop], start, context.category_flags),
                    section,
                )
                start = stop

    def find_matches(self, sentence: Sentence, section: str | None, *, is_only_sentence: bool) -> list[Match]:
        """Partial matches are tried only where a short sentence must be a diagnosis."""
        is_diagnosis = is_only_sentence or section in DIAGNOSIS_SECTIONS
        is_short = len(sentence.stems) <= _MAX_PARTIAL_STEM_COUNT or not sentence.text.isascii()
        matches = sentence.find_matches(allow_partial=is_diagnosis and is_short, negation_mask=NEGATION_MASK)
        classes, stems = self.normalizer.word_classes, [*sentence.stems, ""]
        return [  # not "stress test" or "intentional weight loss"
            match
            for match in matches
            if stems[match.positions[-1] + 1] not in classes["non_findings"]
            and stems[match.positions[0] - 1] not in classes["non_finding_prefixes"]
        ]

    def read_qualifiers(self, sentence: Sentence, match: Match, matches: list[Match]) -> set[str]:
        """Return the affirmed words of the match's clauses, and of the following clauses that qualify it."""
        classes, stems = self.normalizer.word_classes, sentence.stems
        first, last = match.positions[0], match.positions[-1]
        others = {position for other in matches if other is not match for position in other.positions}
        others.difference_update(match.positions)
        clause = sentence.get_clause(last)
        start = max(sentence.get_clause(first).start, first - _MAX_QUALIFIER_DISTANCE)
        positions = [position for position in range(start, clause.stop) if position not in others]
        is_linked = False
        while clause.stop + 1 < len(stems) and clause.stop <= last + _MAX_QUALIFIER_DISTANCE:
            barrier = stems[clause.stop]
            clause = (
                range(clause.stop + 1, clause.stop + 1)
                if stems[clause.stop + 1] in self.normalizer.barriers
                else sentence.get_clause(clause.stop + 1)
            )
            is_linked = barrier in classes["links"] or (is_linked and barrier in classes["conjunctions"])
            is_new_item = any(not sentence.get_flags(other) & NEGATION_MASK for other in others.intersection(clause))
            if not is_linked and (len(clause) > 5 or is_new_item):
                break
            linked = [other for other in matches if other is not match and other.positions[-1] in clause]
            if not linked:
                positions += clause
            elif any(self._may_qualify(sentence, match, other) for other in linked):
                # The side in "pneumonia with left effusion" is the effusion's.
                positions += [position for position in clause if stems[position] not in self.sides]
        if start > 1 and stems[start - 1] in classes["conjunctions"] and stems[start - 2] in classes["modifiers"]:
            positions.append(start - 2)  # "right and left", "acute and chronic"
        if self.sides.isdisjoint(stems[position] for position in positions):  # "right wrist and elbow pain"
            sharing = (other for other in matches if other.positions[0] < first and other.positions[-1] == last)
            positions += [
                position
                for other in sharing
                for position in sentence.get_clause(other.positions[0])
                if stems[position] in self.sides
            ]
        negation = sentence.get_flags(first) & NEGATION_MASK
        qualifiers = {
            stems[position]
            if sentence.get_flags(position) & NEGATION_MASK == negation
            else ABSENT_PREFIX + stems[position]
            for position in positions
            if position <= last + 2 * _MAX_QUALIFIER_DISTANCE
        }
        if self.right in qualifiers and self.left in qualifiers:
            qualifiers = qualifiers - self.sides | {self.bilateral}
        implied = self.normalizer.implied_words
        return qualifiers.union(*(implied[stem] for stem in qualifiers & implied.keys()))

    def _may_qualify(self, sentence: Sentence, match: Match, other: Match) -> bool:
        """Return whether the category of `match` has codes with the condition that `other` names."""
        names = [sentence.stems[position] for position in other.positions if sentence.is_content(position)]
        return not self.refiner.get_vocabulary(match.term.node).isdisjoint(names[-1:])
