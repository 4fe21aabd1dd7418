"""Fits the data of a code table to a hospital's labels: its codes, its terms, and which rules it follows."""

import copy
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...configuration.configuration_dlac import DlacConfig
from ...dataset_scripts.records import CodedNote
from ...evaluation.f1 import compute_f1
from ...modeling.context.detector import NoteContext
from ...modeling.dlac.table.code_table import NO_PARENT, CodeTable
from ...modeling.dlac.table.coding_rules import RULES
from ...modeling.dlac.table.table_head import TableHead
from ...modeling.dlac.table.table_processor import Candidates
from ...modeling.dlac.table.table_scoring import TableScorer, get_min_logit
from ..vocabulary import PrivacyRule, build_vocabulary

logger = logging.getLogger(__name__)

MAX_RULE_NOTE_COUNT = 300
_MIN_RULE_ERROR_COUNT = 3  # a rule stays unless disabling it corrects this many more codes than it spoils
_MIN_REPLACEMENT_COUNT = 2
_MAX_TERM_LENGTH = 80  # characters


def select_disabled_rules(
    scorer: TableScorer,
    head: TableHead,
    config: DlacConfig,
    records: Sequence[CodedNote],
    contexts: Sequence[NoteContext],
) -> list[str]:
    """Return the coding rules without which the table agrees better with `records`."""
    if not scorer.table.coding_rules:
        return []
    config = copy.copy(config)
    candidate_rules = RULES[:3]  # the others do not change the candidates
    cache: dict[tuple[str, ...], list[Candidates]] = {}

    def evaluate(disabled_rules: list[str]) -> tuple[float, int]:
        config.disabled_rules = disabled_rules
        key = tuple(rule for rule in disabled_rules if rule in candidate_rules)
        if key not in cache:
            cache[key] = [
                scorer.find_candidates(record["text"], context, config)
                for record, context in zip(records, contexts, strict=True)
            ]
        correct_count = predicted_count = gold_count = 0
        for record, scores in zip(records, scorer.score_candidates(cache[key], head, config), strict=True):
            predicted = {code for code, score in scores.items() if score.logit >= get_min_logit(config)}
            correct_count += len(predicted.intersection(record["codes"]))
            predicted_count, gold_count = predicted_count + len(predicted), gold_count + len(record["codes"])
        return compute_f1(correct_count, predicted_count, gold_count), predicted_count + gold_count - 2 * correct_count

    disabled = list(config.disabled_rules)
    best_f1, best_error_count = evaluate(disabled)
    for rule in RULES:
        if rule not in disabled:
            f1, error_count = evaluate([*disabled, rule])
            if f1 > best_f1 and error_count <= best_error_count - _MIN_RULE_ERROR_COUNT:
                disabled, best_f1, best_error_count = [*disabled, rule], f1, error_count
                logger.info("The labels do not follow the coding rule %s, so it is disabled.", rule)
    return disabled


def extend_table(
    table: CodeTable,
    records: Sequence[CodedNote],
    candidates: Sequence[Candidates],
    descriptions: Mapping[str, str],
    privacy_rule: PrivacyRule,
) -> CodeTable:
    """Return `table` with the codes of `records` that it lacks, their evidence as terms, and their code choices."""
    new_codes = sorted({code for record in records for code in record["codes"]} - table.descriptions.keys())
    extended = replace(
        table,
        codes=table.codes + new_codes,
        titles=table.titles + [descriptions.get(code, "") for code in new_codes],
        parents=table.parents + [NO_PARENT] * len(new_codes),
        terms=dict(table.terms),
        replacements=table.replacements | _find_replacements(records, candidates),
    )
    cited = [
        (
            record.get("group") or record["id"],
            [
                (" ".join(record["text"][span["start"] : span["end"]].lower().split()), span["code"])
                for span in record["evidence"]
                if span["code"] not in note.codes and span["end"] - span["start"] <= _MAX_TERM_LENGTH
            ],
        )
        for record, note in zip(records, candidates, strict=True)
    ]
    learned = [
        [term, node]
        for term, code in build_vocabulary(cited, rule=privacy_rule)
        if (node := extended.find_node(code)) is not None
    ]
    if not (new_codes or learned) and extended.replacements == table.replacements:
        return table
    extended.terms["learned"] = learned + table.terms.get("learned", [])
    return extended


def _find_replacements(records: Sequence[CodedNote], candidates: Sequence[Candidates]) -> dict[str, str]:
    """Find the candidates that the labels mostly replace with another code of the same category."""
    candidate_counts: Counter[str] = Counter()
    replacement_counts: Counter[tuple[str, str]] = Counter()
    for record, note in zip(records, candidates, strict=True):
        missed = [code for code in record["codes"] if code not in note.codes]
        candidate_counts.update(list(note.codes))
        replacement_counts.update(
            (candidate, code)
            for candidate in note.codes
            if candidate not in record["codes"]
            for code in missed
            if code[:3] == candidate[:3]
        )
    return {
        candidate: code
        for (candidate, code), count in reversed(replacement_counts.most_common())
        if count >= _MIN_REPLACEMENT_COUNT and 3 * count > 2 * candidate_counts[candidate]
    }
