"""Runs a code table's three stages: candidates from the text, the head's scores, and the coding rules."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ....configuration.configuration_dlac import IGNORABLE_MENTIONS, DlacConfig
from ...context.detector import NoteContext
from ...runtime.garbage_collection import pause_garbage_collection
from .code_table import NO_PARENT, CodeTable
from .coding_rules import CodingRules, ScoredCode
from .table_head import TableHead, TableScores
from .table_processor import Candidates, Setting, TableProcessor

NON_CANDIDATE_LOGIT = -20.0
NoteScores = dict[str, ScoredCode]
_MAX_PRINCIPAL_LOGIT = 30.0


class TableBatch(NamedTuple):
    """The arguments of `TableHead.forward`."""

    features: Tensor
    pair_indices: Tensor
    pair_nodes: Tensor


class TableTargets(NamedTuple):
    """One entry for each pair of a note and a candidate code."""

    labels: Tensor
    weights: Tensor
    is_principal: Tensor
    note_indices: Tensor


def get_min_logit(config: DlacConfig) -> float:
    """Return the logit of the model's threshold."""
    threshold = min(max(config.threshold, 1e-4), 1 - 1e-4)
    return math.log(threshold / (1 - threshold))


def collate_candidates(notes: Sequence[Candidates]) -> TableBatch:
    """Return one batch. Its pairs are in the order of the notes, and of each note's `codes`."""
    pair_indices: list[int] = []
    pair_nodes: list[int] = []
    for note in notes:
        pairs = {code: len(pair_nodes) + index for index, code in enumerate(note.codes)}
        pair_indices += [pairs[mention.code] for mention in note.mentions]
        pair_nodes += note.codes.values()
    features = torch.from_numpy(np.concatenate([note.features for note in notes]))
    return TableBatch(features, *(torch.tensor(values, dtype=torch.long) for values in (pair_indices, pair_nodes)))


def compute_table_loss(scores: TableScores, targets: TableTargets) -> Tensor:
    """Return the summed loss of the codes, and of the principal diagnosis as a softmax over a note's gold codes."""
    loss = binary_cross_entropy_with_logits(scores.logits, targets.labels, targets.weights, reduction="sum")
    odds = scores.principal_logits.clamp(-_MAX_PRINCIPAL_LOGIT, _MAX_PRINCIPAL_LOGIT).exp() * targets.labels
    notes, is_principal = targets.note_indices, targets.is_principal
    totals = odds.new_zeros(int(notes.max()) + 1 if len(notes) else 0).index_add(0, notes, odds)
    probabilities = odds[is_principal] / totals[notes[is_principal]]
    return loss - (targets.weights[is_principal] * probabilities.log()).sum()


class TableScorer:
    """Everything that is compiled from one code table. It holds no weights and no settings.

    Args:
        table: The table.
        has_biases: False if its nodes are not those of the head's `code_bias`.
    """

    def __init__(self, table: CodeTable, *, has_biases: bool = True) -> None:
        self.has_biases = has_biases
        self.table, self.processor, self.rules = table, TableProcessor(table), CodingRules(table)

    def find_candidates(
        self, text: str, context: NoteContext, config: DlacConfig, setting: Setting | None = None
    ) -> Candidates:
        ignored = [*(IGNORABLE_MENTIONS if config.ignored_mentions is None else config.ignored_mentions)]
        ignored += ["hypothetical"] * (config.ignore_hypothetical is not False)
        return self.processor.find_candidates(
            text, context, setting=setting, ignored_mentions=ignored, disabled_rules=config.disabled_rules
        )

    @torch.no_grad()
    def score_candidates(self, notes: Sequence[Candidates], head: TableHead, config: DlacConfig) -> list[NoteScores]:
        """Return each note's candidate codes with their calibrated logits and evidence, after the coding rules."""
        features, pair_indices, pair_nodes = (tensor.to(head.code_bias.device) for tensor in collate_candidates(notes))
        scores = head(features, pair_indices, pair_nodes if self.has_biases else torch.full_like(pair_nodes, -1))
        logits = scores.logits + config.table_shift
        logit_values, principal_logits, attributions = (iter(tensor.tolist()) for tensor in (logits, *scores[1:]))
        results = []
        for note in notes:
            scored = {code: ScoredCode(next(logit_values), next(principal_logits)) for code in note.codes}
            for mention in note.mentions:
                scored[mention.code].evidence.append((next(attributions), mention.start, mention.end, mention.flags))
            self.rules.apply(
                scored,
                note.context,
                is_inpatient=note.is_inpatient,
                min_logit=get_min_logit(config),
                disabled_rules=config.disabled_rules,
            )
            results.append(scored)
        return results

    def build_new_code_scorer(self, descriptions: Mapping[str, str]) -> "TableScorer":
        """Return a scorer of those `descriptions` that this table lacks, found from their words alone."""
        known = self.table.descriptions
        new = {code: text for code, text in descriptions.items() if known.get(code) != text}
        table = CodeTable(
            self.table.system, None, list(new), list(new.values()), [NO_PARENT] * len(new), {}, self.table.word_rules
        )
        return TableScorer(table, has_biases=False)


@lru_cache(maxsize=2)
@pause_garbage_collection()
def load_table_scorer(content: bytes) -> TableScorer:
    """Return the scorer of a saved table. Models with the same table share it: compiling takes seconds."""
    return TableScorer(CodeTable.from_bytes(content))


def select_codes(scores: NoteScores, new_scores: NoteScores, codes: Collection[str]) -> NoteScores:
    """Return the scores of `codes`: the higher of the table's own and that from the caller's description."""
    selected = {code: score for code, score in scores.items() if code in codes}
    return selected | {
        code: score for code, score in new_scores.items() if code not in selected or score.logit > selected[code].logit
    }
