"""Notes in, codes with their evidence out."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..modeling.context.scripts import detect_script
from ..modeling.dlac.table.table_logits import build_dense_logits
from ..modeling.dlac.table.table_processor import SETTINGS, Setting
from .code_decoding import decode_codes
from .pipeline_base import MedlabelPipeline
from .results import Code

_OPTIONS = {"top_k", "threshold", "precision", "evidence", "codes", "setting", "function_to_apply"}


class CodingPipeline(MedlabelPipeline[Code]):
    """By default returns the codes that reach the model's tuned threshold, best first.

    Options of a call:
        top_k: The best k codes whatever their score; None gives every code.
        threshold: Replaces the tuned threshold.
        precision: Only codes whose scores had at least this precision on the validation data.
        evidence: The maximum number of phrases for a code (default 3); 0 skips them.
        codes: {code: description}, scored instead of the model's own codes.
        setting: "inpatient" or "outpatient", for the rules of a code table. Default: inferred from each note.
        function_to_apply: "sigmoid" (the default), or "none" to return logits as scores.
    """

    characters_per_batch = 32_768
    texts_per_batch = 48  # each has a table of evidence spans for every code

    @property
    def labels(self) -> list[str]:
        labels = self.model.config.id2label
        return [labels[column] for column in range(len(labels))]

    def score_matrix(self, texts: Iterable[str], codes: Mapping[str, str] | None = None) -> np.ndarray:
        """Return `[texts, codes]`: every score, in the order of `labels`, or of `codes`."""
        config = self.model.config
        code_count = len(codes or config.id2label)

        def score_batch(batch: list[str]) -> np.ndarray:
            output = self.forward(self.preprocess(batch, codes))
            if "table_scores" not in output:
                return output["logits"].sigmoid().numpy()
            columns = {code: column for column, code in enumerate(codes)} if codes else config.label2id
            logits = build_dense_logits(output["table_scores"], columns)
            if "logits" in output:
                logits[:, : config.head_label_count] = output["logits"]
            return logits.sigmoid().numpy()

        rows = self.stream(texts, score_batch, blank=lambda: np.zeros(code_count, dtype=np.float32))
        return np.array(list(rows), dtype=np.float32).reshape(-1, code_count)

    def explain_unreadable(self, text: str) -> str | None:
        config = self.model.config
        if config.head != "table":
            return self.model.processor.readability_checker.explain_unreadable(text)
        script = detect_script(text)
        if script is None or script in config.scripts:
            return None
        return f"its script is {script}, and the code table's is {' or '.join(config.scripts)}."

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        if unknown := options.keys() - _OPTIONS:
            raise TypeError(f"The coder has no option {min(unknown)!r}.")
        options = {name: value for name, value in options.items() if value is not None or name == "top_k"}
        for name, minimum in (("top_k", 1), ("evidence", 0)):
            value = options.get(name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= minimum):
                raise ValueError(f"{name} must be an integer >= {minimum}, got {value!r}.")
        for name in ("threshold", "precision"):
            if not 0 <= options.get(name, 0) <= 1:
                raise ValueError(f"{name} must be between 0 and 1, got {options[name]!r}.")
        if "function_to_apply" in options:
            function = options.pop("function_to_apply")
            function = str(getattr(function, "value", function)).lower()
            if function not in ("sigmoid", "none"):
                raise ValueError(f"function_to_apply must be 'sigmoid' or 'none' for several labels, got {function!r}.")
            options["returns_logits"] = function == "none"
        if "precision" in options:
            if options.keys() & {"threshold", "codes"}:
                raise ValueError("precision sets the threshold for the model's own codes: omit threshold and codes.")
            options["threshold"] = self._get_precision_threshold(options.pop("precision"))
        preprocess_options = {"setting": options.pop("setting")} if "setting" in options else {}
        if preprocess_options.get("setting", SETTINGS[0]) not in SETTINGS:
            raise ValueError(f"setting must be 'inpatient' or 'outpatient', got {preprocess_options['setting']!r}.")
        if (codes := options.pop("codes", None)) is None:
            return preprocess_options, {}, options
        is_described = isinstance(codes, Mapping) and all(
            isinstance(text, str) and text.strip() for pair in codes.items() for text in pair
        )
        if not (codes and is_described):
            raise ValueError("codes must map each code to its description, such as {'J45.909': 'Asthma'}.")
        return preprocess_options | {"codes": dict(codes)}, {}, options

    def _get_precision_threshold(self, precision: float) -> float:
        levels = self.model.config.precision_thresholds
        if self.model.config.head == "table" and not self.model.config.training_counts:
            raise ValueError(
                "precision needs a coder that is calibrated on your notes. Review some, then run "
                "`medlabel train-icd --model_name_or_path MODEL --train_file reviewed.jsonl --output_dir OUT`."
            )
        for level, threshold in levels:
            if level >= precision:
                return threshold
        supported = f"at most {levels[-1][0]:g}" if levels else "no level"
        raise ValueError(f"The validation data cannot support a precision of {precision:g}: it supports {supported}.")

    def preprocess(
        self, texts: list[str], codes: Mapping[str, str] | None = None, setting: Setting | None = None
    ) -> dict[str, Any]:
        model, has_trained_head = self.model, self.model.config.head != "table"
        contexts = list(map(model.context_detector.analyze, texts))
        batch: dict[str, Any] = {"texts": texts, "contexts": contexts, "codes": codes}
        if has_trained_head:
            batch["scored_codes"] = model.get_scored_codes(codes)
            batch["network_inputs"] = batch["scored_codes"].processor(texts, contexts, device_type=self.device.type)
        if model.table_head is not None and not (codes and has_trained_head):
            batch["candidates"] = model.find_candidates(texts, contexts, setting)
        return batch

    def forward(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Replaces the stock method, which would rebuild every container of `batch` to move its tensors."""
        return self._forward(batch)

    def _forward(self, batch: dict[str, Any]) -> dict[str, Any]:
        if "network_inputs" in batch:
            output = self.model.score_batches(batch.pop("network_inputs"), batch["scored_codes"])
            batch |= {name: tensor.cpu() for name, tensor in output.items()}
        if "candidates" in batch:
            batch["table_scores"] = self.model.score_table(batch["texts"], batch.pop("candidates"), batch["codes"])
        return batch

    def postprocess(self, batch: dict[str, Any], threshold: float | None = None, **options: Any) -> list[list[Code]]:
        if threshold is None:
            threshold = 0.0 if "top_k" in options else self.model.config.threshold
        return [
            decode_codes(self.model, batch, row, threshold=threshold, **options) for row in range(len(batch["texts"]))
        ]
