"""The last step of training: counts the entity prior, and fits the score's weights to validation data."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...dataset_scripts.records import TaggedText
from ...modeling.fcn_crf.entity_prior import EntityPrior, GazetteerMatches, add_type_to_keys
from ...modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from ...modeling.fcn_crf.processing_fcn_crf import FcnCrfProcessor
from ..calibration import fit_logistic_calibration
from ..vocabulary import PrivacyRule, build_vocabulary
from .gold_spans import build_type_mask, pack_learned_spans
from .key_tables import get_group

IDENTITY_WEIGHTS = (1.0, 0.0, 0.0)  # these leave the CRF probability unchanged
L2_PENALTY = (10.0, 0.5, 2.0)  # toward those, so that a few validation texts move the weights little
WEIGHT_BOUNDS = [(0.1, None), (0, None), (None, None)]  # a higher probability or prior never lowers a score


def calibrate_model(
    model: FcnCrfModel, training: Sequence[TaggedText], validation: Sequence[TaggedText], rule: PrivacyRule
) -> None:
    """Set `model.entity_prior` from `training`, and `config.score_weights` from `validation`."""
    keys, frequencies = count_entity_prior(model.processor, training, rule)
    model.config.entity_prior_size = len(keys)
    prior = EntityPrior(model.config).to(model.device)
    prior.set_frequencies(keys, frequencies)

    tokens = model.processor.tokenize([record["text"] for record in validation])
    gold_spans = tokens.align_spans(pack_learned_spans(validation, model.config))
    gold = set(map(tuple, gold_spans.tolist()))
    text_ends = np.cumsum([len(record["text"]) for record in validation])
    type_mask = build_type_mask(validation, model.config.entity_types)
    features, is_correct, token_offset = [np.zeros((0, len(IDENTITY_WEIGHTS)))], [], 0
    for decoder in model.iterate_decoders(tokens):
        spans = decoder.find_candidates()
        spans = spans[type_mask[text_ends.searchsorted(decoder.tokens.starts[spans[:, 0]], "right"), spans[:, 2]]]
        features.append(decoder.compute_score_features(spans, decoder.compute_level_probabilities(spans).sum(0), prior))
        is_correct += [
            (start + token_offset, end + token_offset, label) in gold for start, end, label in spans.tolist()
        ]
        token_offset += len(decoder.tokens.starts)
    weights = fit_logistic_calibration(
        np.concatenate(features),
        np.array(is_correct, bool),
        prior_weights=IDENTITY_WEIGHTS,
        l2_penalty=L2_PENALTY,
        bounds=WEIGHT_BOUNDS,
    )
    model.entity_prior, model.config.score_weights = prior, [round(weight, 3) for weight in weights]


def count_entity_prior(
    processor: FcnCrfProcessor, records: Sequence[TaggedText], rule: PrivacyRule
) -> tuple[np.ndarray, np.ndarray]:
    """Return a key for each gazetteer phrase, context and type, and the fraction of its occurrences so labelled.

    An occurrence counts only for the types that its record is labelled with.
    """
    type_masks = list(map(tuple, build_type_mask(records, processor.config.entity_types).tolist()))
    occurrence_counts: dict[tuple[bool, ...], Counter[int]] = {mask: Counter() for mask in type_masks}
    entity_counts: Counter[tuple[int, int]] = Counter()
    documents = []
    for record, type_mask in zip(records, type_masks, strict=True):
        tokens = processor.tokenize([record["text"]])
        matches = GazetteerMatches(tokens, processor)
        occurrence_counts[type_mask].update(matches.compute_context_keys(matches.spans).tolist())
        matched = set(map(tuple, matches.spans.tolist()))
        spans = np.unique(tokens.align_spans(pack_learned_spans([record], processor.config)), axis=0)
        spans = spans[[(start, end) in matched and type_mask[label] for start, end, label in spans.tolist()]]
        context_keys = matches.compute_context_keys(spans).tolist()
        entity_counts.update(zip(context_keys, spans[:, 2].tolist(), strict=True))
        documents.append((get_group(record), context_keys))
    # The phrases are the gazetteer's, so only the number of groups is left to check.
    gazetteer_keys = {key for key, _ in entity_counts}
    allowed = set(build_vocabulary(documents, rule=rule, get_public_vocabulary=lambda: gazetteer_keys))
    rows = [
        (key, label, count, sum(counts[key] for mask, counts in occurrence_counts.items() if mask[label]))
        for (key, label), count in entity_counts.items()
        if key in allowed
    ]
    keys, type_indices, counts, totals = np.array(rows, np.int64).reshape(-1, 4).T
    return add_type_to_keys(keys, type_indices), counts / (totals + 1)  # smoothed: 1 of 1 proves less than 10 of 10
