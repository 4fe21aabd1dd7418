"""Turns a note's gold codes into training targets for its candidates."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch

from ..modeling.dlac.table.coding_rules import CodingRules, ScoredCode
from ..modeling.dlac.table.table_processor import Candidates
from ..modeling.dlac.table.table_scoring import TableBatch, TableTargets, collate_candidates


class Example(NamedTuple):
    """A note's candidates, and for each one `(label, weight, is_principal)`."""

    candidates: Candidates
    targets: list[tuple[float, float, bool]]


def build_example(
    candidates: Candidates,
    codes: Collection[str],
    principal: str | None,
    rules: CodingRules,
    *,
    disabled_rules: Collection[str] = (),
    weight: float = 1.0,
) -> Example:
    """Label the candidates as the rules need them.

    A part of a gold combination code is positive. A code that a rule removes whatever its score has no weight.
    """
    parts = [] if "combination_codes" in disabled_rules else rules.find_parts(codes)
    targets = []
    for code in candidates.codes:
        if code in codes or any(code in ranges for ranges in parts):
            targets.append((1.0, weight, code == principal))
            continue
        scores = {gold: ScoredCode(2.0, 0.0) for gold in codes} | {code: ScoredCode(1.0, 0.0)}
        rules.apply(
            scores, candidates.context, is_inpatient=candidates.is_inpatient, min_logit=0, disabled_rules=disabled_rules
        )
        targets.append((0.0, weight * (scores[code].logit > 0), False))
    return Example(candidates, targets)


def collate_examples(examples: Sequence[Example]) -> tuple[TableBatch, TableTargets]:
    rows = [(*target, index) for index, example in enumerate(examples) for target in example.targets]
    labels, weights, is_principal, note_indices = torch.tensor(rows, dtype=torch.float32).reshape(-1, 4).T
    batch = collate_candidates([example.candidates for example in examples])
    return batch, TableTargets(labels, weights, is_principal.bool(), note_indices.long())
