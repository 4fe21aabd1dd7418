"""Builds an untrained coder for a corpus, from a pretrained encoder or from a trained base model."""

import copy
import logging
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from ...configuration.configuration_dlac import DlacConfig
from ...dataset_scripts.corpus import Corpus
from ...dataset_scripts.errors import InputError
from ...modeling.context.context_rules import CATEGORIES
from ...modeling.context.detector import get_default_detector
from ...modeling.dlac.mentions import LeaveOneOutLabels
from ...modeling.dlac.modeling_dlac import DlacModel
from ...modeling.dlac.ngram_regression import NGRAMS_FILENAME
from ...modeling.dlac.processing_dlac import DlacProcessor
from ...modeling.dlac.scoring_dlac import embed_descriptions
from ...modeling.dlac.term_matcher import TERMS_FILENAME, TermMatcher, extract_description_terms
from ...modeling.dlac.word_context import IGNORABLE_CATEGORIES, find_ignored_words
from ..vocabulary import PrivacyRule
from ..word_vectors import read_vectors
from .code_names import get_code_names
from .corpus_index import CorpusIndex, index_corpus
from .description_vectors import compute_description_vectors, train_on_descriptions
from .encoders import find_special_ids, get_max_input_length
from .phrase_privacy import PhraseFilter
from .regression import fit_regression
from .terms import build_terms, extract_cited_terms, find_best_terms, find_coded_categories

logger = logging.getLogger(__name__)

_MIN_SECTION_COUNT = 10  # notes, for a section to become a feature
_PER_CODE_WEIGHTS = ("label_embeddings", "label_embedding_deltas", "topic_weights", "bias", "descriptions", "output")


def build_config(
    corpus: Corpus, encoder_config: PreTrainedConfig, tokenizer: PreTrainedTokenizerFast, settings: dict[str, Any]
) -> DlacConfig:
    """Return the config for the corpus's codes, with `settings` applied.

    Raises:
        InputError: The corpus has no codes, or the chunks are too long for the encoder.
    """
    code_set = corpus.code_set
    assert code_set is not None
    if not code_set.codes:
        raise InputError("The training notes have no codes.")
    counts = Counter(code for codes in corpus["train"]["all_codes"] for code in codes)
    auxiliary = sorted(counts.keys() - set(code_set.codes)) if settings.get("head", "default") == "default" else []
    codes = [*code_set.codes, *auxiliary]
    corpus_settings = {
        "encoder_config": encoder_config,
        "id2label": dict(enumerate(code_set.codes)),
        "label2id": {code: row for row, code in enumerate(code_set.codes)},
        "problem_type": "multi_label_classification" if len(code_set.codes) > 1 else None,
        "auxiliary_codes": auxiliary,
        "code_system": code_set.system,
        "code_release": code_set.release,
        "descriptions": {code: code_set.descriptions[code] for code in codes if code in code_set.descriptions},
        "training_counts": {code: counts[code] for code in codes},
    }
    config = DlacConfig(**corpus_settings | find_special_ids(tokenizer) | settings)
    if config.chunk_length > (max_length := get_max_input_length(encoder_config)):
        raise InputError(f"chunk_length must be <= {max_length} for this encoder, got {config.chunk_length}.")
    return config


def build_paper_model(
    config: DlacConfig, encoder: nn.Module, tokenizer: PreTrainedTokenizerFast, *, embeddings: str | None, seed: int
) -> DlacModel:
    """Return a model with the paper's head, whose description vectors start from word2vec."""
    descriptions = [config.descriptions.get(code, "") for code in config.codes]
    vectors = read_vectors(embeddings) if embeddings else train_on_descriptions(descriptions, config.code_system, seed)
    config.description_size = 2 * vectors.vector_size
    model = create_model(config, encoder, tokenizer)
    description_vectors = torch.from_numpy(compute_description_vectors(descriptions, vectors, seed))
    model.head.get_parameter("descriptions.weight").data = description_vectors
    return model


def create_model(config: DlacConfig, encoder: nn.Module, tokenizer: PreTrainedTokenizerFast) -> DlacModel:
    """Return a model with an untrained head."""
    model = DlacModel(config, encoder)
    model.tokenizer = tokenizer
    return model


def build_term_model(
    config: DlacConfig,
    encoder: nn.Module,
    tokenizer: PreTrainedTokenizerFast,
    corpus: Corpus,
    *,
    privacy_rule: PrivacyRule,
    base_model: DlacModel | None,
) -> tuple[DlacModel, list[LeaveOneOutLabels]]:
    """Return a model with the default head, and what each training note added to its term counts.

    It completes `config` with what it finds in the training notes.
    """
    records = corpus["train"].to_list()
    if base_model is None:
        config.constants = _get_recipe_constants(config) | config.constants
    detector = get_default_detector() if base_model is None else base_model.context_detector
    processor = DlacProcessor(config, tokenizer, detector, {})
    index = index_corpus([record["text"] for record in records], [record["group"] for record in records], processor)
    if base_model is None:
        sections = sorted(section for section, count in index.section_counts.items() if count >= _MIN_SECTION_COUNT)
        config.constants = asdict(replace(processor.constants, section_features=tuple(sections)))

    rows = processor.label_index.rows
    note_codes = [[rows[code] for code in record["all_codes"] if code in rows] for record in records]
    labels = _build_label_matrix(note_codes, len(rows))
    citations = [extract_cited_terms(record, rows, processor) for record in records]
    names = [list(map(processor.normalize_phrase, get_code_names(code, config))) for code in rows]
    phrase_filter = PhraseFilter(index, privacy_rule, [code_names[0] for code_names in names])
    matcher = build_terms(
        phrase_filter,
        labels,
        described={(term, row) for row, texts in enumerate(names) for term in extract_description_terms(texts)},
        citations=citations,
        constants=processor.constants,
        inherited=None if base_model is None else _renumber_terms(base_model, rows),
    )
    base_counts = {} if base_model is None else base_model.config.term_counts
    config.term_counts = {
        code: int(count) + base_counts.get(code, 0) for code, count in zip(rows, labels.sum(0), strict=True)
    }
    config.term_note_count = len(records) + (0 if base_model is None else base_model.config.term_note_count)
    _decide_ignored_mentions(config, matcher, index, labels)

    data_files = ({} if base_model is None else base_model.data_files) | {TERMS_FILENAME: matcher.to_bytes()}
    regression_state = _add_regression(config, data_files, phrase_filter, labels, base_model)
    model = create_model(config, encoder, tokenizer).eval()
    model.data_files |= data_files
    if regression_state:
        model.get_submodule("network.regression").load_state_dict(regression_state)
    descriptions = _complete_descriptions(config, matcher)
    model.head.label_embeddings = embed_descriptions(processor, model.get_inference_encoder(), descriptions)
    term_indices = {term: position for position, term in enumerate(matcher.pairs)}
    cited_terms = [[term_indices[term] for term in terms if term in term_indices] for terms in citations]
    return model, list(map(LeaveOneOutLabels, note_codes, cited_terms))


def _get_recipe_constants(config: DlacConfig) -> dict[str, Any]:
    constants = {"uses_normalized_text": True, "assertion_features": [[category] for category in CATEGORIES]}
    return constants | ({"ignored_window": 0, "scores_auxiliary_tokens": False} if config.static_embedding_size else {})


def _build_label_matrix(note_codes: list[list[int]], code_count: int) -> sparse.csr_array:
    columns = np.array([code for codes in note_codes for code in codes], np.int32)
    offsets = np.cumsum([0, *map(len, note_codes)])
    return sparse.csr_array((np.ones(len(columns), np.int32), columns, offsets), shape=(len(note_codes), code_count))


def _decide_ignored_mentions(
    config: DlacConfig, matcher: TermMatcher, index: CorpusIndex, labels: sparse.csr_array
) -> None:
    """Ignore each category that the training notes do not code, unless the config has a setting for it."""
    coded_categories, coded_names = find_coded_categories(matcher, index, labels), []
    if config.ignored_mentions is None:
        coded_names = [name for name, category in IGNORABLE_CATEGORIES.items() if category in coded_categories]
        config.ignored_mentions = [name for name in IGNORABLE_CATEGORIES if name not in coded_names]
    if config.ignore_hypothetical is None:
        config.ignore_hypothetical = "hypothetical" not in coded_categories
        coded_names += [] if config.ignore_hypothetical else ["hypothetical"]
    for name in coded_names:
        logger.warning("The training notes are coded for %s mentions too, so the model will code those.", name)


def _add_regression(
    config: DlacConfig,
    data_files: dict[str, bytes],
    phrase_filter: PhraseFilter,
    labels: sparse.csr_array,
    base_model: DlacModel | None,
) -> dict[str, torch.Tensor]:
    """Add a regression to `config` and `data_files`, and return its weights, which are empty if there is none."""
    index = phrase_filter.index
    if base_model is not None and base_model.config.term_note_count > index.note_count:  # its own saw more notes
        config.regression_codes, config.ngram_count = base_model.config.regression_codes, base_model.config.ngram_count
        return base_model.get_submodule("network.regression").state_dict() if config.regression_codes else {}
    data_files.pop(NGRAMS_FILENAME, None)
    is_counted = ~index.is_heading & ~find_ignored_words(index.in_scope, config)[:, 0]
    if (regression := fit_regression(phrase_filter, labels[:, : config.head_label_count], is_counted)) is None:
        return {}
    codes = config.codes
    config.regression_codes, config.ngram_count = [codes[row] for row in regression.code_rows], len(regression.weight)
    data_files[NGRAMS_FILENAME] = regression.vectorizer.to_bytes()
    return {"weight": torch.from_numpy(regression.weight), "bias": torch.from_numpy(regression.bias)}


def _complete_descriptions(config: DlacConfig, matcher: TermMatcher) -> list[str]:
    """A code with no description is described by its best term."""
    best_terms = {row: matcher.terms[term] for row, term in find_best_terms(matcher).items()}
    return [config.descriptions.get(code) or best_terms.get(row, "") for row, code in enumerate(config.codes)]


def _renumber_terms(base_model: DlacModel, rows: dict[str, int]) -> TermMatcher:
    matcher, base_codes = copy.copy(base_model.processor.matcher), base_model.config.codes
    matcher.codes = np.array([rows[base_codes[row]] for row in matcher.codes], dtype=np.int64)
    return matcher


def add_base_codes(config: DlacConfig, base_config: DlacConfig, *, are_returned: bool) -> None:
    """Add a base model's codes to `config`, as codes that are returned or as auxiliary ones.

    Raises:
        InputError: The code systems differ.
    """
    if (system := base_config.code_system) != config.code_system:
        is_other_edition = system.startswith("icd10") and config.code_system.startswith("icd10")
        remedy = "omit --model_name_or_path" if is_other_edition else f"pass --code_system {system}"
        raise InputError(f"The model's codes are {system}, and the notes' are {config.code_system}: {remedy}.")
    labels = config.codes[: config.head_label_count]
    if are_returned:
        labels = list(dict.fromkeys(base_config.codes[: base_config.head_label_count] + labels))
    auxiliary = sorted({*config.codes, *base_config.codes} - set(labels))
    config.auxiliary_codes = auxiliary if config.head == "default" else []
    config.id2label, config.label2id = dict(enumerate(labels)), {code: row for row, code in enumerate(labels)}
    config.descriptions = base_config.descriptions | config.descriptions
    config.training_counts = dict(Counter(config.training_counts) + Counter(base_config.training_counts))


def copy_head(model: DlacModel, base_model: DlacModel) -> None:
    """Copy a base model's head. Weights with a row for each code are copied for the codes that both models have."""
    base_rows = {code: row for row, code in enumerate(base_model.config.codes)}
    shared = {row: base_rows[code] for row, code in enumerate(model.config.codes) if code in base_rows}
    base_state = base_model.head.state_dict()
    for name, weight in model.head.state_dict().items():
        if name.split(".")[0] in _PER_CODE_WEIGHTS:
            weight[list(shared)] = base_state[name][list(shared.values())]
        else:
            weight.copy_(base_state[name])
