"""Builds the lexicon's vocabularies and gazetteer from the training text, under the corpus's privacy rule."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ...dataset_scripts.records import TaggedText
from ...modeling.fcn_crf.characters import encode_characters
from ...modeling.fcn_crf.lexicon import compute_phrase_keys, compute_token_keys
from ...modeling.fcn_crf.tokens import Tokens, find_tokens
from ..vocabulary import PrivacyRule, build_vocabulary
from .gold_spans import pack_learned_spans
from .normalization import build_character_tables
from .public_keys import read_public_keys

MIN_TOKEN_COUNT, MIN_BIGRAM_COUNT, MIN_AFFIX_COUNT = 2, 3, 5
# Annotators sometimes stop at a line's end, so a phrase that is nearly always a prefix of longer ones is no entity.
MIN_ENTITY_TO_PREFIX_RATIO = 0.05


class KeyTables(NamedTuple):
    """Sorted keys, named as the buffers of `Lexicon`."""

    token_keys: np.ndarray
    bigram_keys: np.ndarray
    affix_keys: np.ndarray
    gazetteer_keys: np.ndarray
    gazetteer_is_entity: np.ndarray


class Document(NamedTuple):
    group: str
    tokens: Tokens
    spans: np.ndarray  # [m, 3] in tokens


def get_group(record: TaggedText) -> str:
    """Return the record's patient or source, or else its id."""
    return record.get("group") or record["id"]


def tokenize_text(text: str, config: FcnCrfConfig) -> Tokens:
    """Tokenize `text` as a model without a gazetteer would."""
    character_ids, text_offsets = encode_characters([text])
    characters, classes = (table[character_ids] for table in build_character_tables(chinese=config.chinese).values())
    return find_tokens(characters, classes, text_offsets, config).split_segments(config.max_piece_length)


def iterate_documents(records: Iterable[TaggedText], config: FcnCrfConfig) -> Iterator[Document]:
    """Tokenize `records`, which may be unlabelled, and skip the blank ones."""
    for record in records:
        if len((tokens := tokenize_text(record["text"], config)).starts):
            yield Document(get_group(record), tokens, tokens.align_spans(pack_learned_spans([record], config)))


def build_key_tables(documents: Sequence[Document], config: FcnCrfConfig, rule: PrivacyRule) -> KeyTables:
    """Return the keys that `rule` allows, and every single character."""

    def select_keys(document_keys: Iterable[np.ndarray], min_count: int = 1) -> np.ndarray:
        vocabulary = build_vocabulary(
            (
                (document.group, keys[keys != 0].tolist())
                for document, keys in zip(documents, document_keys, strict=False)
            ),
            rule=rule,
            min_count=min_count,
            get_public_vocabulary=partial(read_public_keys, tuple(config.affix_lengths)),
        )
        return np.sort(np.array(vocabulary, np.int64))

    token_keys = [compute_token_keys(document.tokens, config.affix_lengths) for document in documents]
    entity_keys = [compute_phrase_keys(tokens, spans[:, 0], spans[:, 1]) for _, tokens, spans in documents]
    character_keys = [
        keys.tokens[np.diff(document.tokens.character_offsets) == 1]
        for document, keys in zip(documents, token_keys, strict=True)
    ]
    return KeyTables(
        np.union1d(select_keys((keys.tokens for keys in token_keys), MIN_TOKEN_COUNT), np.concatenate(character_keys)),
        select_keys((keys.bigrams for keys in token_keys if config.pair_size), MIN_BIGRAM_COUNT),
        select_keys((keys.affixes for keys in token_keys if config.clue_size), MIN_AFFIX_COUNT),
        *_build_gazetteer(documents, entity_keys, select_keys(entity_keys)),
    )


def _build_gazetteer(
    documents: Sequence[Document], entity_keys: list[np.ndarray], allowed_keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the allowed entities with all their prefixes, and a mask of those that are entities."""
    prefixes: dict[int, np.ndarray] = {}
    entity_counts: Counter[int] = Counter()
    for (_, tokens, spans), keys in zip(documents, entity_keys, strict=True):
        entity_counts.update(keys.tolist())
        for key, (start, end, _) in zip(keys.tolist(), spans.tolist(), strict=True):
            if key not in prefixes:
                prefixes[key] = compute_phrase_keys(tokens, np.full(end - start - 1, start), np.arange(start + 1, end))
    table = np.unique(np.concatenate([allowed_keys, *(prefixes[key] for key in allowed_keys.tolist())]))
    prefix_counts = Counter(prefix for key in entity_counts.elements() for prefix in prefixes[key].tolist())
    entities = [key for key in allowed_keys if entity_counts[key] >= MIN_ENTITY_TO_PREFIX_RATIO * prefix_counts[key]]
    return table, np.isin(table, entities)
