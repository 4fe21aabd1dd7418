"""A code table's sparse scores as the dense `[notes, codes]` tensors of the `transformers` interface."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from .table_head import TableHead
from .table_processor import Candidates
from .table_scoring import NON_CANDIDATE_LOGIT, NoteScores, collate_candidates


def build_dense_logits(notes: Sequence[NoteScores], columns: Mapping[str, int]) -> Tensor:
    """Return `[notes, columns]`. A code that a note does not bring up has `NON_CANDIDATE_LOGIT`."""
    logits = torch.full((len(notes), len(columns)), NON_CANDIDATE_LOGIT)
    for row, scores in zip(logits.numpy(), notes, strict=True):
        row[[columns[code] for code in scores]] = [score.logit for score in scores.values()]
    return logits


def compute_dense_loss(
    head: TableHead, notes: Sequence[Candidates], labels: Tensor, columns: Mapping[str, int]
) -> Tensor:
    """Return the binary cross-entropy of the candidates against `labels`, per note."""
    logits = head(*(tensor.to(labels.device) for tensor in collate_candidates(notes))).logits
    pairs = [(row, columns.get(code, -1)) for row, note in enumerate(notes) for code in note.codes]
    rows, pair_columns = torch.tensor(pairs, dtype=torch.long, device=labels.device).reshape(-1, 2).T
    targets, weights = labels[rows, pair_columns].float(), (pair_columns >= 0).float()
    return binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum") / len(notes)
