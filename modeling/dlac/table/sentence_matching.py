"""Finds where one sentence states the terms of a code table."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from .metastases import separate_metastases
from .term_index import FALLBACK_SOURCE, Term, TermIndex
from .word_normalizer import CHINESE_START, WORD

MAX_GAP = 3.2
_CONTENT_GAP, _MODIFIER_GAP, _STOP_WORD_GAP, _BARRIER_GAP = 1.0, 0.2, 0.15, 0.5
_GAP_PENALTY, _MISSING_PENALTY, _SOURCE_PENALTY = 2.0, 1.5, 0.3
_RESIDUAL_PENALTY = 3.0  # more than a side weighs: "left hip bursitis" is not "other bursitis, left hip"
_MAX_CLAUSE_SPAN = 2


class Match(NamedTuple):
    term: Term
    positions: list[int]  # of the matched stems, ascending
    gap: float
    matched_weight: float
    missing_weight: float

    @property
    def priority(self) -> float:
        penalty = _GAP_PENALTY * self.gap + _MISSING_PENALTY * self.missing_weight
        penalty += _RESIDUAL_PENALTY * self.term.is_residual_title
        return self.matched_weight - penalty - _SOURCE_PENALTY * self.term.source


class Sentence:
    """The stems of one sentence. A clause is a run of them between barriers, such as commas and "with".

    Args:
        text: The normalized sentence, which is at offset `start` of the note.
        flags: The note's assertion flags, by character.
    """

    def __init__(self, index: TermIndex, text: str, original: str, start: int, flags: bytearray) -> None:
        self.index, self.text, self.start, self.flags = index, text, start, flags
        stems, self._word_ranges = index.normalizer.stem_text(text, original)
        self.stems = list(map(index.correct_spelling, stems))
        if not index.normalizer.word_classes["spread_words"].isdisjoint(self.stems):
            word_ranges = self._word_ranges or [(position, position) for position in range(len(stems))]
            self.stems, self._word_ranges = separate_metastases(index, self.stems, word_ranges)
        # Set by `find_matches`: most sentences state no term, and need neither.
        self.spans: list[tuple[int, int]] = []  # of each stem, in the sentence
        self.barrier_positions: list[int] = []

    def _locate_stems(self) -> None:
        words = [word.span() for word in WORD.finditer(self.text)]
        self.spans = (
            words
            if self._word_ranges is None
            else [(words[first][0], words[last][1]) for first, last in self._word_ranges]
        )
        barriers = self.index.normalizer.barriers
        self.barrier_positions = [position for position, stem in enumerate(self.stems) if stem in barriers]

    def get_span(self, match: Match) -> tuple[int, int]:
        """Return the offsets of `match` in the note."""
        return self.start + self.spans[match.positions[0]][0], self.start + self.spans[match.positions[-1]][1]

    def get_clause(self, position: int) -> range:
        start = 0
        for barrier in self.barrier_positions:
            if barrier > position:
                return range(start, barrier)
            start = barrier + 1
        return range(start, len(self.stems))

    def get_flags(self, position: int) -> int:
        return self.flags[self.start + self.spans[position][0]]

    def is_content(self, position: int) -> bool:
        """Return whether the stem names something, unlike a function word, a number or a modifier."""
        stem = self.stems[position]
        return not (stem in self.index.normalizer.non_names or stem.isdigit())

    def find_matches(self, *, allow_partial: bool, negation_mask: int) -> list[Match]:
        """Return the best match of each stretch of words, in order."""
        terms = self.index.find_terms(set(self.stems), allow_partial=allow_partial)
        if not terms:
            return []
        self._locate_stems()
        occurrences: dict[str, list[int]] = {}
        for position, stem in enumerate(self.stems):
            occurrences.setdefault(stem, []).append(position)
        matches = [match for term in terms for match in self._locate(term, occurrences, negation_mask)]
        local = [match for match in matches if not match.missing_weight and self._is_in_one_clause(match)]
        matches = [match for match in matches if self._is_in_one_clause(match) or not self._splits_term(match, local)]
        selected: list[Match] = []
        for match in sorted(matches, key=lambda match: (match.term.source == FALLBACK_SOURCE, -match.priority)):
            if not any(self._has_conflict(match, other) for other in selected):
                selected.append(match)
        return sorted(selected, key=lambda match: match.positions)

    def _locate(self, term: Term, occurrences: dict[str, list[int]], negation_mask: int) -> Iterator[Match]:
        weights = self.index.weights
        present = [stem for stem in term.words.required if stem in occurrences]
        matched_weight = sum(map(weights.__getitem__, present))
        if len(term.stems) == 1:
            for position in occurrences[present[0]]:
                # One Chinese character is a diagnosis only where it stands alone.
                if present[0] < CHINESE_START or len(self.get_clause(position)) == 1:
                    yield Match(term, [position], 0.0, matched_weight, 0.0)
            return
        missing_weight = sum(weights[stem] for stem in term.words.required if stem not in occurrences)
        anchor_stem = max(present, key=weights.__getitem__)
        for anchor in occurrences[anchor_stem]:
            is_chinese = anchor_stem > CHINESE_START
            ordered = _find_in_order(present, occurrences, anchor_stem, anchor) if is_chinese else None
            positions = ordered or sorted(self._find_nearest(occurrences[stem], anchor) for stem in present)
            gap = self._measure_gap(term, positions)
            if is_chinese and ordered is None:  # Chinese terms mostly keep their order
                gap += 2 * _CONTENT_GAP
            if gap > MAX_GAP:
                continue
            # "Cystitis without hematuria" does not state "cystitis with hematuria".
            if gap and len({self.get_flags(position) & negation_mask for position in positions}) > 1:
                continue
            yield Match(term, positions, gap, matched_weight, missing_weight)

    def _find_nearest(self, positions: list[int], anchor: int) -> int:
        if len(positions) == 1:
            return positions[0]
        clause = self.get_clause(anchor)
        return min(positions, key=lambda position: (position not in clause, abs(position - anchor)))

    def _measure_gap(self, term: Term, positions: list[int]) -> float:
        if positions[-1] - positions[0] < len(positions):
            return 0.0
        normalizer, gap = self.index.normalizer, 0.0
        barriers = []
        for position in range(positions[0] + 1, positions[-1]):
            stem = self.stems[position]
            if stem in term.stems or stem in term.words.optional:
                continue
            if stem in normalizer.barriers:
                barriers.append(position)
            elif stem in normalizer.non_content:
                gap += _STOP_WORD_GAP
            else:
                gap += _CONTENT_GAP if self.is_content(position) else _MODIFIER_GAP
            if gap > MAX_GAP:
                return gap
        if barriers and not self._may_cross(term, positions, barriers):
            return 2 * MAX_GAP
        return gap + len(barriers) * (_STOP_WORD_GAP if term.words.has_link else _BARRIER_GAP)

    def _may_cross(self, term: Term, positions: list[int], barriers: list[int]) -> bool:
        """Return whether words in different clauses can be one term."""
        classes = self.index.normalizer.word_classes
        stems = {self.stems[position] for position in barriers}
        if " " in stems or len(barriers) > _MAX_CLAUSE_SPAN + term.words.has_link:
            return False

        def has_other_content(start: int, end: int) -> bool:
            return any(
                self.is_content(position) and self.stems[position] not in term.stems for position in range(start, end)
            )

        before, after = has_other_content(positions[0], barriers[0]), has_other_content(barriers[-1], positions[-1])
        if stems <= classes["links"] and term.words.has_link:
            return True
        if has_other_content(positions[-1], min(self.get_clause(positions[-1]).stop, positions[-1] + 2)):
            return False  # "back pain and knee swelling"
        if stems <= classes["links"]:
            return not (before or after)
        if stems.isdisjoint(classes["conjunctions"]):
            if term.words.has_link and stems.isdisjoint(classes["links"]):
                return False
            return not (before or after or has_other_content(barriers[0], barriers[-1]))  # "fracture, femur"
        first_part = frozenset(self.stems[position] for position in positions if position < barriers[0])
        if after and self.index.get_term(first_part):
            return False  # "gout and frozen shoulder"
        last_term = self.index.get_term(
            frozenset(self.stems[position] for position in positions if position > barriers[-1])
        )
        if before and last_term and not self.index.is_symptom(last_term):
            return False  # "kidney stones and hypertension", unlike "knee pain and swelling"
        return not (before and after) and (before or after or term.words.has_link)  # "neck and back pain"

    def _is_in_one_clause(self, match: Match) -> bool:
        return not match.gap or match.positions[-1] in self.get_clause(match.positions[0])

    def _splits_term(self, match: Match, local_matches: list[Match]) -> bool:
        """Return whether `match` takes a part of one clause's term for another clause's diagnosis.

        "Heart failure with acute kidney injury" does not state acute heart failure.
        """
        positions = set(match.positions)
        first, last = (self.get_clause(match.positions[end]) for end in (0, -1))
        overlapping = [
            other
            for other in local_matches
            if not positions.isdisjoint(other.positions) and not self.index.may_overlap(match.term, other.term)
        ]

        def is_split(clause: range) -> bool:
            return any(
                self.is_content(position) and self.stems[position] not in match.term.stems
                for other in overlapping
                if other.positions[0] in clause
                for position in other.positions
            )

        def has_diagnosis(clause: range) -> bool:
            return any(
                other.positions[0] in clause and (len(other.positions) > 1 or not self.index.is_symptom(other.term))
                for other in overlapping
            )

        # "Ankle sprain and fracture" shares a site with a bare word. "GI bleed and cough" does not share its noun.
        shares_site = sum(map(self.is_content, last)) <= 1 and not any(
            other.positions[0] in first and len(other.positions) > 1 and other.positions[-1] in positions
            for other in overlapping
        )
        return (is_split(last) and has_diagnosis(first)) or (
            is_split(first) and has_diagnosis(last) and not shares_site
        )

    def _has_conflict(self, match: Match, selected: Match) -> bool:
        """Two terms share a word only through a conjunction, as in "knee pain and swelling", or by a coding note."""
        shared = set(match.positions).intersection(selected.positions)
        if not shared or self.index.may_overlap(selected.term, match.term):
            return False
        if not match.missing_weight and match.term.words.has_link and self.index.may_overlap(match.term, selected.term):
            return False
        new_positions = [
            position for position in match.positions if position not in shared and self.is_content(position)
        ]
        clauses = {self.get_clause(position) for position in selected.positions}
        return (
            not new_positions
            or bool(match.missing_weight)
            or any(self.get_clause(position) in clauses for position in new_positions)
        )


def _find_in_order(
    stems: list[str], occurrences: dict[str, list[int]], anchor_stem: str, anchor: int
) -> list[int] | None:
    """Return the nearest positions around `anchor` at which `stems` occur in their own order, if there are any."""
    positions, index = [anchor], stems.index(anchor_stem)
    for stem in reversed(stems[:index]):
        if not (count := bisect_left(occurrences[stem], positions[0])):
            return None
        positions.insert(0, occurrences[stem][count - 1])
    for stem in stems[index + 1 :]:
        if (count := bisect_left(occurrences[stem], positions[-1])) == len(occurrences[stem]):
            return None
        positions.append(occurrences[stem][count])
    return positions if positions[-1] - positions[0] <= len(stems) + 2 * MAX_GAP else None
