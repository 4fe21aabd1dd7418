"""The recipe for a few corrected notes: it adapts a coder that has only a code table, and adds no encoder."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import pad

from ...building.table_targets import Example, build_example, collate_examples
from ...configuration.configuration_dlac import DlacConfig
from ...dataset_scripts.errors import InputError
from ...dataset_scripts.records import CodedNote
from ...evaluation.coding import find_best_threshold, score_codes
from ...evaluation.f1 import compute_f1
from ...modeling.dlac.modeling_dlac import DlacModel
from ...modeling.dlac.table.table_head import TableHead
from ...modeling.dlac.table.table_logits import build_dense_logits
from ...modeling.dlac.table.table_processor import Candidates
from ..task import Task
from .table_adaptation import MAX_RULE_NOTE_COUNT, extend_table, select_disabled_rules
from .task import BOOTSTRAP_RESAMPLES, MIN_CODES_FOR_RETUNING
from .thresholds import fit_precision_thresholds

# On the distance from the base model's weights, in units of one candidate's loss.
L2_PENALTIES = {"linear": 60.0, "interactions": 600.0, "code_bias": 0.5}
_BATCH_SIZE, _STEP_COUNT, _LEARNING_RATE = 64, 120, 0.03
_SCORING_BATCH_SIZE = 64
_CALIBRATED_THRESHOLD = 0.4  # for calibrated scores, the best threshold is about half of the best F1


def read_candidates(model: DlacModel, texts: Sequence[str]) -> list[Candidates]:
    return model.find_candidates(texts, list(map(model.context_detector.analyze, texts)))


def iterate_table_scores(model: DlacModel, notes: Sequence[Candidates]) -> Iterator[np.ndarray]:
    """Yield each note's scores for every code of `id2label`, from the table alone."""
    for start in range(0, len(notes), _SCORING_BATCH_SIZE):
        scores = model.score_table((), notes[start : start + _SCORING_BATCH_SIZE])
        yield from build_dense_logits(scores, model.config.label2id).sigmoid().numpy()


class TableTask(Task):
    """A prediction is a note's `Candidates`, since the coding rules depend on the tuned threshold."""

    record_type = "coded"
    base_model: DlacModel

    def build_model(self) -> DlacModel:
        model, records = copy.deepcopy(self.base_model), self.corpus["train"].to_list()
        config, code_set = model.config, self.corpus.code_set
        assert code_set is not None and model.table_head is not None
        if code_set.system != config.code_system:
            raise InputError(f"The model's codes are {config.code_system}: pass --code_system {config.code_system}.")
        settings = self.options.parse_config_overrides(DlacConfig)
        if not config.training_counts:
            config.threshold = _CALIBRATED_THRESHOLD
        config.update(settings)
        contexts = [model.context_detector.analyze(record["text"]) for record in records]
        if "disabled_rules" not in settings:
            config.disabled_rules = select_disabled_rules(
                model.table_scorer,
                model.table_head,
                config,
                records[:MAX_RULE_NOTE_COUNT],
                contexts[:MAX_RULE_NOTE_COUNT],
            )
        candidates = model.find_candidates([record["text"] for record in records], contexts)
        table = extend_table(model.table_scorer.table, records, candidates, code_set.descriptions, self.privacy_rule)
        head, weights = TableHead(len(table.codes)), model.table_head.state_dict()
        head.load_state_dict(
            weights | {"code_bias": pad(weights["code_bias"], (0, len(table.codes) - len(weights["code_bias"])))}
        )
        if table.release:
            new_codes = table.descriptions.keys() - config.label2id.keys()
            config.unbillable_codes = sorted(new_codes.union(config.unbillable_codes or ()))
        model.attach_table(table, head)
        config.training_counts = dict(
            Counter(config.training_counts) + Counter(code for record in records for code in record["codes"])
        )
        self.base_model_card = model.card
        self._add_penalties(head, min(_BATCH_SIZE / len(records), 1))
        return model

    def _add_penalties(self, head: TableHead, batch_fraction: float) -> None:
        """Keep the weights near the base model's, so that a few notes cannot undo what it has learned."""
        self.hooks = []
        for name, parameter in head.named_parameters():
            initial, scale = parameter.detach().clone(), 2 * batch_fraction * L2_PENALTIES[name.partition(".")[0]]

            def add_penalty(parameter: Tensor, initial: Tensor = initial, scale: float = scale) -> None:
                assert parameter.grad is not None
                parameter.grad += scale * (parameter.detach() - initial.to(parameter.device))

            self.hooks.append(parameter.register_post_accumulate_grad_hook(add_penalty))

    def on_train_end(self, model: DlacModel) -> None:
        for hook in self.hooks:
            hook.remove()

    def get_labels(self, model: DlacModel) -> list[str]:
        return list(model.config.label2id)

    def build_examples(self, model: DlacModel) -> list[Example]:
        records, rules = self.corpus["train"].to_list(), model.table_scorer.rules
        return [
            build_example(
                note, record["codes"], record.get("principal"), rules, disabled_rules=model.config.disabled_rules
            )
            for record, note in zip(
                records, read_candidates(model, [record["text"] for record in records]), strict=True
            )
        ]

    def build_collator(self, model: DlacModel) -> Callable[[list[Example]], dict[str, Any]]:
        return lambda examples: {"table_inputs": [tensor for part in collate_examples(examples) for tensor in part]}

    def get_training_defaults(self) -> dict[str, Any]:
        return {
            "per_device_train_batch_size": _BATCH_SIZE,
            "num_train_epochs": math.ceil(_STEP_COUNT / math.ceil(len(self.corpus["train"]) / _BATCH_SIZE)),
            "learning_rate": _LEARNING_RATE,
            "max_grad_norm": 0,
            # The run takes seconds, and a validation set of a few notes cannot choose an epoch.
            "eval_strategy": "no",
            "save_strategy": "no",
        }

    def predict(self, model: DlacModel, texts: list[str]) -> list[Candidates]:
        return read_candidates(model, texts)

    def tune_thresholds(self, model: DlacModel, records: list[CodedNote], predictions: list[Candidates]) -> float:
        def score_pairs() -> tuple[np.ndarray, np.ndarray]:
            notes = zip(records, model.score_table((), predictions), strict=True)
            pairs = [
                (score.logit, code in record["codes"]) for record, scores in notes for code, score in scores.items()
            ]
            logits, gold = np.array(pairs, dtype=np.float32).reshape(-1, 2).T
            return expit(logits)[None], gold.astype(bool)[None]

        config, gold_count = model.config, sum(len(record["codes"]) for record in records)
        if gold_count >= MIN_CODES_FOR_RETUNING:
            config.threshold = find_best_threshold(*score_pairs())
        scores, gold = score_pairs()
        config.precision_thresholds = fit_precision_thresholds(scores, gold)
        is_returned = scores >= config.threshold
        return compute_f1((is_returned & gold).sum(), is_returned.sum(), gold_count)

    def compute_metrics(
        self, model: DlacModel, records: list[CodedNote], predictions: list[Candidates]
    ) -> dict[str, Any]:
        return score_codes(
            records,
            iterate_table_scores(model, predictions),
            self.get_labels(model),
            threshold=model.config.threshold,
            training_counts=model.config.training_counts,
            resamples=BOOTSTRAP_RESAMPLES,
        )
