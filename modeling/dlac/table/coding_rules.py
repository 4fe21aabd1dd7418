"""Applies a code system's guidelines, which are data of the code table, to the scored codes of one note."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from ...context.detector import NoteContext
from .code_ranges import CodeRanges
from .code_table import CodeTable

# Training on a hospital's labels disables those that do not help there.
RULES = (
    "most_specific_code",
    "uncertain_diagnoses",
    "history_codes",
    "combination_codes",
    "integral_symptoms",
    "excludes1",
    "additional_codes",
)
SUPPRESSED_LOGIT = -12.0
_Explanations = list[tuple[CodeRanges, CodeRanges]]  # codes, and the codes that make them unnecessary
_COMBINATION_MARGIN = 0.7  # a doubtful code must not replace a sure one by a combination code
_SURE_LOGIT = 1.5  # below it, doubt about a code also counts against it as the principal one


@dataclass(slots=True)
class ScoredCode:
    """`evidence` holds `(attribution, start, end, assertion flags)`."""

    logit: float
    principal_logit: float
    evidence: list[tuple[float, int, int, int]] = field(default_factory=list)


class _PatternedCode(NamedTuple):
    """A code that follows from another code and a pattern in the note, such as a body mass index."""

    condition: CodeRanges
    pattern: re.Pattern[str]
    codes_by_minimum: list[tuple[int, str]]  # chosen by the number that the pattern captures
    replaced: CodeRanges
    is_principal: bool  # it names the reason for an admission
    if_principal: bool  # `condition` must hold for the code that would be the principal one


class CodingRules:
    def __init__(self, table: CodeTable) -> None:
        self.table, rules = table, table.coding_rules
        self._combinations = [
            ([CodeRanges(codes) for codes in rule["requires"]], rule["code"], CodeRanges(rule["replaces"]))
            for rule in rules.get("combinations", ())
        ]
        self._category_changes = [
            (rule["from"], rule["to"], CodeRanges(rule["if"])) for rule in rules.get("category_changes", ())
        ]
        self._redundant, self._symptoms = (
            [(CodeRanges(codes), CodeRanges(causes)) for codes, causes in rules.get(name, {}).items()]
            for name in ("redundant_codes", "integral_symptoms")
        )
        self._dependent = [
            (CodeRanges(codes), CodeRanges(causes)) for codes, causes in rules.get("dependent_codes", {}).items()
        ]
        self._patterned = [
            _PatternedCode(
                CodeRanges(rule["if"]),
                re.compile(rule["pattern"]),
                rule["codes"],
                CodeRanges(rule.get("replaces", "")),
                rule.get("is_principal", False),
                rule.get("if_principal", False),
            )
            for rule in rules.get("patterned_codes", ())
        ]
        self._symptom_codes = CodeRanges(rules.get("classes", {}).get("symptom", ""))
        self._never_principal = CodeRanges(rules.get("never_principal", ""))
        self._code_first = [
            (CodeRanges(codes), CodeRanges(first)) for codes, first in rules.get("code_first", {}).items()
        ]
        self._get_excludes1 = lru_cache(None)(lambda code: CodeRanges(table.get_excludes1(code)))
        # Each code's own rules are looked up once, so that a note does not walk through them all.
        self._find_requirements = lru_cache(None)(
            lambda code: {
                ranges for requirements, *_ in self._combinations for ranges in requirements if code in ranges
            }
        )
        self._find_symptom_rules, self._find_redundancy_rules = map(
            _index_explanations, (self._symptoms, self._redundant)
        )

    def apply(
        self,
        scores: dict[str, ScoredCode],
        context: NoteContext,
        *,
        is_inpatient: bool,
        min_logit: float,
        disabled_rules: Collection[str] = (),
    ) -> None:
        """Change `scores` in place. Only codes that reach `min_logit` trigger a rule."""
        accepted = {code: score for code, score in scores.items() if score.logit >= min_logit}
        if not accepted or not self.table.coding_rules:
            return
        if "combination_codes" not in disabled_rules:
            self._combine(accepted, min_logit + _COMBINATION_MARGIN)
        if "additional_codes" not in disabled_rules:
            self._add_patterned_codes(accepted, context, is_inpatient)
            for codes, causes in self._dependent:
                if not any(code in causes for code in accepted):
                    accepted = {code: score for code, score in accepted.items() if code not in codes}
        if "integral_symptoms" not in disabled_rules:
            _remove_explained(accepted, self._find_symptom_rules)
        if "excludes1" not in disabled_rules:
            _remove_explained(accepted, self._find_redundancy_rules)
            self._apply_excludes1(accepted)
        for code, score in scores.items():
            if score.logit >= min_logit and code not in accepted:
                scores[code] = replace(score, logit=SUPPRESSED_LOGIT)
        scores.update(accepted)

    def find_parts(self, codes: Collection[str]) -> list[CodeRanges]:
        """Return the ranges of codes that the combination codes among `codes` replace."""
        return [replaced for _, code, replaced in self._combinations if code in codes]

    def select_principal(self, scores: dict[str, ScoredCode]) -> str | None:
        """Return the principal or first-listed diagnosis among `scores`."""
        eligible = [code for code in scores if code not in self._never_principal]
        principal = max(
            eligible, key=lambda code: scores[code].principal_logit + min(scores[code].logit, _SURE_LOGIT), default=None
        )
        for codes, first_codes in self._code_first:
            if principal is not None and principal in codes:
                principal = next((code for code in eligible if code in first_codes), principal)
        return principal

    def _combine(self, accepted: dict[str, ScoredCode], min_logit: float) -> None:
        satisfied = set().union(*map(self._find_requirements, accepted))
        for requirements, combined_code, replaced in self._combinations:
            if satisfied.issuperset(requirements) and combined_code in self.table.descriptions:
                parts = [next(accepted[code] for code in accepted if code in ranges) for ranges in requirements]
                if len(parts) > 1 and min(part.logit for part in parts) < min_logit:
                    continue
                accepted.setdefault(combined_code, _merge_scores(parts))
                for code in [code for code in accepted if code in replaced and code != combined_code]:
                    _absorb(accepted[combined_code], accepted.pop(code))
                satisfied = set().union(*map(self._find_requirements, accepted))
        for old_prefix, new_prefix, condition in self._category_changes:
            if any(code in condition for code in accepted):
                for code in [code for code in accepted if code.startswith(old_prefix)]:
                    if (changed := new_prefix + code.removeprefix(old_prefix)) in self.table.descriptions:
                        accepted.setdefault(changed, accepted.pop(code))

    def _add_patterned_codes(self, accepted: dict[str, ScoredCode], context: NoteContext, is_inpatient: bool) -> None:
        for condition, pattern, codes_by_minimum, replaced, is_principal, if_principal in self._patterned:
            if is_principal and not is_inpatient:
                continue
            cause = next((code for code in accepted if code in condition), None)
            if cause is None or (if_principal and (self.select_principal(accepted) or "") not in condition):
                continue
            matches = (
                match
                for match in pattern.finditer(context.normalized_text)
                if not context.category_flags[match.start()]
            )
            if match := next(matches, None):
                code = select_by_number(match, codes_by_minimum)
                if code in self.table.descriptions:
                    score = accepted.pop(cause) if cause in replaced else accepted[cause]
                    accepted[code] = ScoredCode(
                        score.logit, math.inf if is_principal else score.principal_logit, [(1.0, *match.span(), 0)]
                    )

    def _apply_excludes1(self, accepted: dict[str, ScoredCode]) -> None:
        def rank(code: str) -> tuple[bool, bool, float]:
            is_unspecified = "unspecified" in self.table.descriptions.get(code, "")
            return code not in self._symptom_codes, not is_unspecified, accepted[code].logit

        # The code that carries the note gives way; of two that exclude each other, the less specific one does.
        for code in sorted(accepted, key=rank):
            is_diagnosis, is_specific, _ = rank(code)
            for other in filter(self._get_excludes1(code).__contains__, accepted):
                # Unrelated conditions may be coded together in spite of the note: the guidelines' own exception.
                is_related = other[0] == code[0] or not is_diagnosis or (not is_specific and rank(other)[1])
                if other != code and is_related and rank(other)[0] >= is_diagnosis:
                    del accepted[code]
                    break


def select_by_number(match: re.Match[str], values_by_minimum: list[tuple[int, str]]) -> str:
    """Return the value of the highest minimum that the number captured by `match` reaches. No number is 0."""
    number = int(next(filter(None, match.groups()), 0))
    return next((value for minimum, value in reversed(values_by_minimum) if number >= minimum), "")


def _merge_scores(parts: list[ScoredCode]) -> ScoredCode:
    evidence = [
        (attribution / len(parts), start, end, flags)
        for part in parts
        for attribution, start, end, flags in part.evidence
    ]
    return ScoredCode(min(part.logit for part in parts), parts[0].principal_logit, evidence)


def _absorb(score: ScoredCode, replaced: ScoredCode) -> None:
    """A code that replaces the first-listed one takes its rank."""
    score.principal_logit = max(score.principal_logit, replaced.principal_logit)


def _index_explanations(explanations: _Explanations) -> Callable[[str], _Explanations]:
    return lru_cache(None)(lambda code: [(codes, causes) for codes, causes in explanations if code in codes])


def _remove_explained(accepted: dict[str, ScoredCode], find_explanations: Callable[[str], _Explanations]) -> None:
    for code in list(accepted):
        for codes, causes in find_explanations(code):
            if cause := next((other for other in accepted if other in causes and other not in codes), None):
                _absorb(accepted[cause], accepted.pop(code))
                break
