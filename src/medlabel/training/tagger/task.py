"""The tagger's recipe, as the shared training run calls it."""

import copy
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from transformers import Trainer, TrainingArguments

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ...dataset_scripts.corpus import Corpus
from ...dataset_scripts.errors import InputError
from ...dataset_scripts.records import TaggedText
from ...evaluation.f1 import compute_f1
from ...evaluation.tagging import score_entities, to_span, to_spans
from ...loading import load_model
from ...modeling.fcn_crf.lexicon import KEY_TABLE_SIZES
from ...modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from ...pipelines.pipeline_tagging import TaggingPipeline
from ...pipelines.results import Entity
from ..arguments import RunOptions
from ..task import Task
from ..word_vectors import read_vectors
from .adversarial import iterate_adversarial_passes
from .augmentation import AugmentationRates, Augmenter
from .building import build_model, resize_model
from .calibration import calibrate_model
from .collator import AugmentingCollator
from .examples import Segment, iterate_segments
from .gold_spans import MIN_OVERLAP_FRACTION, compute_overlap_fraction, count_levels, pack_spans
from .initial_embeddings import add_pretrained_characters, init_from_vectors, init_from_word2vec
from .key_tables import Document, build_key_tables, iterate_documents
from .normalization import is_chinese
from .presets import (
    BIGRAM_LEARNING_RATE_SCALE,
    CHINESE_SEGMENT_LENGTH,
    ENCODER,
    ENCODER_LEARNING_RATE_SCALE,
    PRESETS,
    Recipe,
    interpolate_by_size,
)

logger = logging.getLogger(__name__)

THRESHOLDS = (0.45, 0.4, 0.5, 0.35, 0.3)  # the first of equally good ones is chosen
MIN_STEP_COUNT = 400  # a very small corpus gets more epochs and smaller batches, to reach it
_DERIVED_FIELDS = {
    "entity_types",
    "encoder_config",
    "encoder_tokenizer_bytes",
    "entity_prior_size",
    *KEY_TABLE_SIZES.values(),
}
_WARM_START_FIELDS = {
    "threshold",
    "score_weights",
    "allow_overlap",
    "chinese_spaces",
    "max_piece_length",
    "dropout",
    "input_dropout",
    "feature_dropout",
}


class TaggerTask(Task):
    record_type = "tagged"
    model_class: ClassVar[type[FcnCrfModel]] = FcnCrfModel
    patience = 100  # in effect no early stopping: the gain comes late, as the learning rate decays

    def __init__(self, options: RunOptions, corpus: Corpus, seed: int) -> None:
        super().__init__(options, corpus, seed)
        self.recipe: Recipe = PRESETS[options.preset]
        self.records: list[TaggedText] = corpus["train"].to_list()

    def build_model(self) -> FcnCrfModel:
        entity_types = sorted({entity["label"] for record in self.records for entity in record["entities"]})
        if not entity_types:
            raise InputError("The training set has no entities.")
        settings = self.options.parse_config_overrides(self.model_class.config_class)
        if derived := settings.keys() & _DERIVED_FIELDS:
            raise InputError(f"--config_overrides cannot set {min(derived)}: it comes from the training data.")
        if settings.get("score_weights") is not None:
            raise InputError("--config_overrides can set score_weights only to null: they are fitted otherwise.")
        settings = self._choose_nesting(entity_types, settings.get("allow_overlap")) | settings
        is_warm_start = bool(self.options.model_name_or_path)
        model = (self._build_from_base_model if is_warm_start else self._build_new_model)(entity_types, settings)
        self.tunes_threshold = model.config.threshold is not None and "threshold" not in settings
        self.calibrates = model.config.threshold is not None and "score_weights" not in settings
        if model.network.encoder is not None:
            self.recipe = ENCODER
            # Frozen, the subword embeddings cannot reveal which words the notes held.
            model.network.encoder.get_input_embeddings().requires_grad_(False)
        return model

    def _choose_nesting(self, entity_types: list[str], allow_overlap: bool | None) -> dict[str, Any]:
        """Return `allow_overlap` and `num_levels` for the training data. The user's `allow_overlap` decides if set."""
        spans = pack_spans(self.records, entity_types)
        overlap_fraction = compute_overlap_fraction(spans)
        is_nested = overlap_fraction > MIN_OVERLAP_FRACTION if allow_overlap is None else allow_overlap
        level_count = 1 if allow_overlap is False else max(count_levels(spans), 2 if is_nested else 1)
        if overlap_fraction:
            if is_nested:
                outcome = "The model returns nested entities; call it with allow_overlap=False for flat output."
            elif level_count > 1:
                outcome = "The model returns nested entities only when called with allow_overlap=True."
            else:
                outcome = "The model learns the longer of two; --config_overrides allow_overlap=true learns both."
            logger.info("%.1f%% of the training entities overlap another. %s", 100 * overlap_fraction, outcome)
        return {"allow_overlap": is_nested, "num_levels": level_count}

    def _build_new_model(self, entity_types: list[str], settings: dict[str, Any]) -> FcnCrfModel:
        chinese = is_chinese(record["text"] for record in self.records)
        defaults: dict[str, Any] = {"entity_types": entity_types, "chinese": chinese}
        if chinese:
            defaults |= {"whole_words": self.options.preset != "paper", "max_piece_length": CHINESE_SEGMENT_LENGTH}
        vectors = read_vectors(self.options.embeddings) if self.options.embeddings else None
        vector_size = {"unit_size": vectors.vector_size} if vectors else {}
        config = self._create_config(defaults | self.recipe.config | settings | vector_size)
        max_fused_layers = self.recipe.max_chinese_fused_layers if chinese else self.recipe.max_fused_layers
        if max_fused_layers and "fused_layers" not in settings:
            config.fused_layers = min(max_fused_layers, config.num_layers)
        documents = self._tokenize_corpus(config)
        token_count = max(sum(len(document.tokens.starts) for document in documents[: len(self.records)]), 1)
        for name, values in self.recipe.sized_config.items():
            if name not in settings:
                setattr(config, name, round(20 * interpolate_by_size(values, token_count)) / 20)
        tables = build_key_tables(documents, config, self.privacy_rule)
        model = build_model(self.model_class, config, tables, self.options.encoder)
        if vectors:
            init_from_vectors(model, vectors.index_to_key, vectors.vectors)
        else:
            init_from_word2vec(model, "tokens", documents, self.seed)
            if config.chinese and self.recipe.pretrained_characters:
                add_pretrained_characters(model)
        if config.pair_size:
            init_from_word2vec(model, "bigrams", documents, self.seed)
        return model

    def _build_from_base_model(self, entity_types: list[str], settings: dict[str, Any]) -> FcnCrfModel:
        if self.options.encoder or self.options.embeddings:
            raise InputError("--model_name_or_path brings its own vectors: leave out --encoder and --embeddings.")
        if fixed := settings.keys() - _WARM_START_FIELDS - {"num_levels"}:
            raise InputError(f"--config_overrides cannot change {min(fixed)} in a trained model.")
        base_model = load_model(self.options.model_name_or_path)
        if not isinstance(base_model, FcnCrfModel):
            raise InputError(f"--model_name_or_path {self.options.model_name_or_path} is not a tagger.")
        self.base_model_card, base_config = base_model.card, base_model.config
        config = self._create_config(
            base_config.to_dict()
            # The base model may be of an older format. A space is part of a token's shape.
            | {"chinese_spaces": base_config.clue_size > 0, "equal_widths_wrap": False}
            | settings
            | {
                "entity_types": list(dict.fromkeys([*base_config.entity_types, *entity_types])),
                "num_levels": max(base_config.num_levels, settings["num_levels"]),
                "score_weights": None,
                "entity_prior_size": 0,
            }
        )
        tables = build_key_tables(self._tokenize_corpus(config), config, self.privacy_rule)
        return resize_model(base_model, config, tables)

    def _create_config(self, settings: dict[str, Any]) -> FcnCrfConfig:
        return self.model_class.config_class(**copy.deepcopy(settings))

    def _tokenize_corpus(self, config: FcnCrfConfig) -> list[Document]:
        return list(iterate_documents([*self.records, *self.corpus.get("unlabelled", ())], config))

    def get_labels(self, model: FcnCrfModel) -> list[str]:
        return list(model.config.entity_types)

    def build_examples(self, model: FcnCrfModel) -> list[Segment]:
        self.segments = list(iterate_segments(self.records, model.processor))
        self.token_count = sum(segment["token_count"] for segment in self.segments)
        return self.segments

    def build_collator(self, model: FcnCrfModel) -> AugmentingCollator:
        rates = AugmentationRates(swap=self._interpolate(self.recipe.swap_rate), standalone=self.recipe.standalone_rate)
        return AugmentingCollator(model, Augmenter(model.config, self.segments, rates))

    def get_training_defaults(self) -> dict[str, Any]:
        epochs, batch_tokens = self._interpolate(self.recipe.epochs), self._interpolate(self.recipe.batch_tokens)
        epochs = min(max(epochs, MIN_STEP_COUNT * batch_tokens / self.token_count), 2 * epochs)
        batch_tokens = min(batch_tokens, epochs * self.token_count / MIN_STEP_COUNT)
        return {
            "num_train_epochs": round(epochs),
            "per_device_train_batch_size": max(round(batch_tokens * len(self.segments) / self.token_count), 2),
        } | self.recipe.arguments

    def create_optimizer(self, model: FcnCrfModel, arguments: TrainingArguments) -> torch.optim.Optimizer:
        scales = {
            "network.encoder.": ENCODER_LEARNING_RATE_SCALE,
            "network.embeddings.bigrams.": self._interpolate(BIGRAM_LEARNING_RATE_SCALE),
        }
        groups = defaultdict(list)
        for name, weight in model.named_parameters():
            scale = next((scale for prefix, scale in scales.items() if name.startswith(prefix)), 1)
            groups[scale * arguments.learning_rate, arguments.weight_decay * (weight.dim() > 1)].append(weight)
        optimizer_class, settings = Trainer.get_optimizer_cls_and_kwargs(arguments, model)
        return optimizer_class(
            [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
            **settings,
        )

    def iterate_passes(self, model: FcnCrfModel, progress: float) -> Iterator[None]:
        fraction = self._interpolate(self.recipe.adversarial_fraction)
        return iterate_adversarial_passes(model.network.embeddings, progress, fraction)

    def on_train_end(self, model: FcnCrfModel) -> None:
        if self.calibrates:
            calibrate_model(model, self.records, self.corpus["validation"].to_list(), self.privacy_rule)

    def predict(self, model: FcnCrfModel, texts: list[str]) -> list[list[Entity]]:
        tagger = TaggingPipeline(model, device=model.device)
        return tagger(texts, threshold=min(THRESHOLDS) if self.tunes_threshold else None)

    def tune_thresholds(self, model: FcnCrfModel, records: list[TaggedText], predictions: list[list[Entity]]) -> float:
        gold = [to_spans(record["entities"]) for record in records]
        outcomes = [
            (entity["score"], to_span(entity) in gold_spans)
            for gold_spans, entities in zip(gold, _select_predictions(records, predictions), strict=True)
            for entity in entities
        ]
        scores, is_correct = np.array(outcomes).reshape(-1, 2).T

        def compute_f1_at(threshold: float) -> float:
            keep_mask = scores >= threshold
            return compute_f1(is_correct[keep_mask].sum(), keep_mask.sum(), sum(map(len, gold)))

        if not self.tunes_threshold:
            return compute_f1_at(0)
        model.config.threshold = max(THRESHOLDS, key=compute_f1_at)
        return compute_f1_at(model.config.threshold)

    def compute_metrics(
        self, model: FcnCrfModel, records: list[TaggedText], predictions: list[list[Entity]]
    ) -> dict[str, Any]:
        # Only a higher score suppresses a span, so filtering gives the pipeline's result at this threshold.
        predictions = _select_predictions(records, predictions, model.config.threshold or 0)
        return score_entities(records, predictions, training_records=self.records)

    def _interpolate(self, values: tuple[float, float]) -> float:
        return interpolate_by_size(values, self.token_count)


def _select_predictions(
    records: Sequence[TaggedText], predictions: Sequence[list[Entity]], threshold: float = 0
) -> list[list[Entity]]:
    """Keep the entities that reach `threshold`, and whose type their record is labelled with."""
    return [
        [
            entity
            for entity in entities
            if entity["score"] >= threshold
            and ((types := record.get("labelled_types")) is None or entity["entity_group"] in types)
        ]
        for record, entities in zip(records, predictions, strict=True)
    ]
