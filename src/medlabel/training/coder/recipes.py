"""Chooses a coder's recipe, and keeps the whole code set beside the codes that it is trained on."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...building.code_tables import build_flat_table, build_installed_table
from ...building.coders import build_table_head
from ...dataset_scripts.code_tables import read_descriptions
from ...dataset_scripts.corpus import Corpus
from ...dataset_scripts.records import CodedNote
from ...dataset_scripts.terminology.code_systems import get_description, list_billable_codes
from ...evaluation.coding import score_codes
from ...loading import find_unbillable_codes, load_model
from ...modeling.dlac.modeling_dlac import DlacModel
from ...modeling.dlac.table.code_table import CodeTable
from ..calibration import fit_logistic_calibration
from ..task import Task
from .table_adaptation import MAX_RULE_NOTE_COUNT, select_disabled_rules
from .table_task import TableTask, iterate_table_scores, read_candidates
from .task import BOOTSTRAP_RESAMPLES, CoderTask
from .thresholds import fit_precision_thresholds

MIN_NOTES_FOR_ENCODER = 200  # with fewer, a coder that has only a code table stays without an encoder
_MAX_SHIFT = 8.0
_MIN_PRECISION_SCORE = 0.01


class CoderRecipe(CoderTask):
    """Trains a head on the notes' codes, and then adds a code table for all the others.

    A prediction is the trained head's, with the note's `Candidates` once the table is attached.
    """

    base_model: DlacModel | None = None

    @classmethod
    def create(cls, options: Any, corpus: Corpus, seed: int) -> Task:
        task = cls(options, corpus, seed)
        if options.model_name_or_path is None:
            return task
        base_model = load_model(options.model_name_or_path)
        if isinstance(base_model, DlacModel) and base_model.config.head == "table":
            task.base_model, task.base_model_card = base_model, base_model.card
            asks_for_encoder = options.encoder or options.preset != "default" or task._has_fixed_codes()
            if len(corpus["train"]) < MIN_NOTES_FOR_ENCODER and not asks_for_encoder:
                table_task = TableTask(options, corpus, seed)
                table_task.base_model = base_model
                return table_task
        return task

    def load_base_model(self) -> DlacModel | None:
        if self.base_model is not None and self.base_model.config.head == "table":
            return None
        self.base_model = super().load_base_model()
        return self.base_model

    def _has_fixed_codes(self) -> bool:
        return bool(self.options.dataset or self.options.top_codes or self.options.min_code_count)

    def _build_table(self) -> CodeTable | None:
        options, system = self.options, self.config.code_system
        if self._has_fixed_codes() or self.config.head != "default":
            return None
        if self.base_model is not None and self.base_model.code_table is not None:
            return self.base_model.code_table if self.base_model.config.code_system == system else None
        if options.descriptions:
            return build_flat_table(read_descriptions(options.descriptions, system, options.encoding), system)
        if system == "icd10":
            return build_installed_table()
        descriptions = {code: text for code in list_billable_codes(system) if (text := get_description(code, system))}
        return build_flat_table(descriptions, system) if descriptions else None

    def on_train_end(self, model: DlacModel) -> None:
        super().on_train_end(model)
        config, table = model.config, self._build_table()
        config.unbillable_codes = find_unbillable_codes(config)
        if table is None or table.descriptions.keys() <= set(self.get_labels(model)):
            return
        base = self.base_model if self.base_model is not None and self.base_model.code_table is table else None
        head = build_table_head(table) if base is None or base.table_head is None else copy.deepcopy(base.table_head)
        model.attach_table(table, head)
        if "disabled_rules" not in self.options.parse_config_overrides(type(config)):
            records = [
                *self.corpus["validation"],
                *self.corpus["train"].take(min(len(self.corpus["train"]), MAX_RULE_NOTE_COUNT)),
            ]
            records = records[:MAX_RULE_NOTE_COUNT]
            config.disabled_rules = [] if base is None else base.config.disabled_rules
            contexts = [model.context_detector.analyze(record["text"]) for record in records]
            config.disabled_rules = select_disabled_rules(model.table_scorer, head, config, records, contexts)

    def predict(self, model: DlacModel, texts: list[str]) -> list[Any]:
        predictions = super().predict(model, texts)
        return (
            predictions
            if model.table_head is None
            else list(zip(predictions, read_candidates(model, texts), strict=True))
        )

    def tune_thresholds(self, model: DlacModel, records: list[CodedNote], predictions: list[Any]) -> float:
        if model.table_head is None:
            return super().tune_thresholds(model, records, predictions)
        head_predictions, candidates = zip(*predictions, strict=True)
        f1 = super().tune_thresholds(model, records, list(head_predictions))
        # Where the labels seldom use a code without training notes, the table's scores for such codes fall.
        config, trained_codes = model.config, set(self.get_labels(model))
        config.table_shift = 0.0
        pairs = [
            (score.logit, 1.0, code in record["codes"])
            for record, scores in zip(records, model.score_table((), candidates), strict=True)
            for code, score in scores.items()
            if code not in trained_codes
        ]
        table = np.array(pairs).reshape(-1, 3)
        bounds = [(1.0, 1.0), (-_MAX_SHIFT, 0.0)]
        _, config.table_shift = fit_logistic_calibration(
            table[:, :2], table[:, 2], prior_weights=[1, 0], l2_penalty=1.0, bounds=bounds
        )
        accepted = [
            (row[column], config.id2label[column] in record["codes"])
            for record, row in zip(records, self._iterate_scores(model, predictions), strict=True)
            for column in np.flatnonzero(row >= _MIN_PRECISION_SCORE).tolist()
        ]
        scores, is_correct = np.array(accepted).reshape(-1, 2).T
        config.precision_thresholds = fit_precision_thresholds(scores, is_correct.astype(bool))
        return f1

    def compute_metrics(self, model: DlacModel, records: list[CodedNote], predictions: list[Any]) -> dict[str, Any]:
        if model.table_head is None:
            return super().compute_metrics(model, records, predictions)
        config = model.config
        rows = self._iterate_scores(model, predictions)
        return score_codes(
            records,
            rows,
            list(config.label2id),
            threshold=config.threshold,
            training_counts=config.training_counts,
            resamples=BOOTSTRAP_RESAMPLES,
        )

    def _iterate_scores(self, model: DlacModel, predictions: list[Any]) -> Iterator[np.ndarray]:
        head_predictions, candidates = zip(*predictions, strict=True)
        for head_row, row in zip(
            self.compute_scores(model, list(head_predictions)), iterate_table_scores(model, candidates), strict=True
        ):
            row[: len(head_row)] = head_row
            yield row
