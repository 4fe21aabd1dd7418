"""Turns one note's scores, from the trained head and the code table, into its list of codes."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from ..modeling.dlac.modeling_dlac import DlacModel
from ..modeling.dlac.table.table_scoring import NON_CANDIDATE_LOGIT, NoteScores
from .evidence import build_evidence, build_mention_evidence
from .results import Code, Evidence

_MAX_EXPONENT = 80.0


def decode_codes(
    model: DlacModel,
    batch: Mapping[str, Any],
    row: int,
    *,
    threshold: float,
    top_k: int | None = None,
    evidence: int = 3,
    returns_logits: bool = False,
) -> list[Code]:
    """Return the codes of note `row` of the pipeline's `batch` that reach `threshold`, best first."""
    config, text, context = model.config, batch["texts"][row], batch["contexts"][row]
    table_scores: NoteScores = batch["table_scores"][row] if "table_scores" in batch else {}
    head_columns: dict[str, int] = {}
    logits: dict[str, float] = {}
    if "logits" in batch:
        head_logits, labels = batch["logits"][row], batch["scored_codes"].codes
        columns = np.flatnonzero(head_logits.sigmoid().numpy() >= threshold)
        head_columns = {labels[column]: column for column in columns.tolist()}
        logits = dict(zip(head_columns, head_logits.numpy()[columns].tolist(), strict=True))
    if "table_scores" in batch:
        logits |= {
            code: score.logit
            for code, score in table_scores.items()
            if _sigmoid(score.logit) >= threshold and config.label2id.get(code, math.inf) >= config.head_label_count
        }
        if _sigmoid(NON_CANDIDATE_LOGIT) >= threshold:
            untrained = batch["codes"] or islice(config.id2label.values(), config.head_label_count, None)
            logits |= dict.fromkeys(
                islice((code for code in untrained if code not in logits), top_k), NON_CANDIDATE_LOGIT
            )
    codes = sorted(logits, key=lambda code: -logits[code])[:top_k]

    def get_evidence(code: str) -> list[Evidence]:
        if code in head_columns:
            attributions, spans = (
                batch[name][row, head_columns[code]].tolist() for name in ("attributions", "evidence_spans")
            )
            return build_evidence(text, context, attributions, spans, evidence)
        return (
            build_mention_evidence(text, context, table_scores[code].evidence, evidence) if code in table_scores else []
        )

    table, principal = model.code_table, None
    if table_scores:
        min_score = min(threshold or config.threshold, config.threshold)
        accepted = {
            code: table_scores[code] for code in codes if code in table_scores and _sigmoid(logits[code]) >= min_score
        }
        principal = model.table_scorer.rules.select_principal(accepted)
    descriptions = batch["codes"] or config.descriptions
    table_descriptions = {} if table is None else table.descriptions
    unbillable_codes = set(config.unbillable_codes or ())
    return [
        {
            "label": code,
            "score": logits[code] if returns_logits else _sigmoid(logits[code]),
            "description": descriptions.get(code) or table_descriptions.get(code, ""),
            "principal": code == principal,
            "billable": code not in unbillable_codes
            and (table is None or not table.release or code in config.label2id),
            "evidence": get_evidence(code) if evidence else [],
        }
        for code in codes
    ]


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, _MAX_EXPONENT)))
