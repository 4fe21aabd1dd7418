"""The coder's first stage: raw text in, the network's tensors out. It holds no weights, and can be pickled."""

import copy
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from transformers import PreTrainedTokenizerFast

from ...configuration.configuration_dlac import DlacConfig
from ..context.detector import ContextDetector, NoteContext
from ..context.text_normalization import normalize_text
from ..runtime.encoder_batching import concatenate_ranges
from .constants_dlac import DlacConstants
from .label_index import build_label_index
from .mentions import LeaveOneOutLabels, Mentions, compute_code_frequencies, find_mentions
from .network_inputs import NetworkInputs, NoteFeatures, collate_features
from .ngram_regression import NGRAMS_FILENAME, NgramVectorizer
from .note_segments import MAX_SEGMENT_LENGTH, split_segments
from .readability import ReadabilityChecker
from .term_matcher import TERMS_FILENAME, TermMatcher, extract_description_terms
from .tokenization_dlac import NoteTokenizer, NoteTokens
from .word_context import compute_assertion_features, compute_word_context, dilate_within_sentences, find_ignored_words
from .words import Words, find_sentence_starts, split_phrase, split_words

logger = logging.getLogger("medlabel.pipelines")

_MAX_CHARACTERS_PER_TOKEN = 64  # on average: with `max_length`, later text is not tokenized


class DlacProcessor:
    """Reads each note once: tokens with offsets, words, assertions, sections, term mentions and n-grams.

    Args:
        config: The model's config. `ignored_mentions` and `ignore_hypothetical` are read at each call.
        tokenizer: The encoder's tokenizer.
        context_detector: Finds sentences, sections and assertion scopes.
        data_files: The model's data files, which hold its terms and n-grams.
    """

    def __init__(
        self,
        config: DlacConfig,
        tokenizer: PreTrainedTokenizerFast,
        context_detector: ContextDetector,
        data_files: Mapping[str, bytes],
    ) -> None:
        self.config, self.constants = config, DlacConstants(**config.constants)
        self.tokenizer, self.context_detector = NoteTokenizer(tokenizer), context_detector
        self.matcher = TermMatcher.from_bytes(data_files.get(TERMS_FILENAME, b""), self.constants)
        self.vectorizer = NgramVectorizer.from_bytes(data_files[NGRAMS_FILENAME]) if config.regression_codes else None
        self.label_index = build_label_index(config, {})

    def __call__(
        self, texts: Sequence[str], contexts: Sequence[NoteContext] | None = None, *, device_type: str = "cpu"
    ) -> Iterable[NetworkInputs]:
        """Return the network's inputs: one batch, or if a note is very long a lazy batch for each segment.

        Args:
            texts: The notes.
            contexts: The result of `context_detector.analyze` for each, if the caller has it.
            device_type: The network's device type, for which the encoder's batches are sized.
        """
        if self.config.max_length is not None or max(map(len, texts)) <= MAX_SEGMENT_LENGTH:
            features = self.extract_features(texts, contexts)
            if truncated_count := features["is_truncated"].sum():
                message = "This model reads %d tokens: %d of %d notes were truncated."
                logger.warning(message, self.config.max_length, truncated_count, len(texts))
            return [self.collate([features], device_type)]
        return self._iterate_segments(texts, contexts or map(self.context_detector.analyze, texts), device_type)

    def _iterate_segments(
        self, texts: Sequence[str], contexts: Iterable[NoteContext], device_type: str
    ) -> Iterator[NetworkInputs]:
        for note_index, (text, context) in enumerate(zip(texts, contexts, strict=True)):
            for offset, segment, segment_context in split_segments(text, context) if text else [(0, text, context)]:
                features = self.extract_features([segment], [segment_context])
                features |= {name: spans + offset for name, spans in features.items() if name.endswith("_spans")}
                inputs = self.collate([features], device_type)
                inputs["note_indices"] += note_index
                yield inputs

    def process_token_ids(self, rows: Sequence[list[int]], *, device_type: str = "cpu") -> list[NetworkInputs]:
        """Return the network's inputs for callers that have only ids. Line breaks, and so layout, are lost."""
        prefix, suffix = self.config.prefix_ids, self.config.suffix_ids
        rows = [row[len(prefix) :] if row[: len(prefix)] == prefix else row for row in rows]
        rows = [row[: -len(suffix)] if suffix and row[-len(suffix) :] == suffix else row for row in rows]
        texts, tokens = zip(*map(self.tokenizer.restore_text, rows), strict=True)
        return [self.collate([self.extract_features(texts, tokens=tokens)], device_type)]

    def collate(self, batches: Sequence[NoteFeatures], device_type: str = "cpu") -> NetworkInputs:
        """Return the network's input for several results of `extract_features`."""
        return collate_features(batches, self.config, self.label_index, device_type)

    def add_codes(self, new_codes: Mapping[str, str]) -> Self:
        """Return a copy that also matches the descriptions of codes that the model was not trained on."""
        processor = copy.copy(self)
        processor.label_index = build_label_index(self.config, new_codes)
        pairs = [
            (term, processor.label_index.rows[code])
            for code, description in new_codes.items()
            for term in extract_description_terms([self.normalize_phrase(description)])
        ]
        processor.matcher = self.matcher.add_described_terms(pairs) if pairs else self.matcher
        return processor

    @cached_property
    def readability_checker(self) -> ReadabilityChecker:
        return ReadabilityChecker(self.tokenizer, self.config.scripts, self.matcher.terms)

    def normalize_phrase(self, text: str) -> str:
        """Return a description or an evidence span, normalized as this model normalizes notes."""
        is_normalized = self.constants.uses_normalized_text
        return normalize_text(text, self.context_detector.character_table) if is_normalized else text

    def split_words(self, texts: Sequence[str], contexts: Sequence[NoteContext]) -> Words:
        """Return the words of a batch of notes."""
        if self.constants.uses_normalized_text:
            normalized_texts = [context.normalized_text for context in contexts]
            return split_words(normalized_texts, [context.sentence_starts for context in contexts])
        return split_words(texts, list(map(find_sentence_starts, texts)))

    def tokenize_descriptions(self, descriptions: Sequence[str]) -> list[np.ndarray]:
        """Return the token ids of each description."""
        if not self.config.static_embedding_size:
            return [tokens.ids for tokens in self.tokenizer.tokenize_notes(descriptions)]
        phrases = (self.tokenizer.tokenize_words(split_phrase(self.normalize_phrase(text))) for text in descriptions)
        return [np.fromiter(chain.from_iterable(phrase), np.int64) for phrase in phrases]

    def extract_features(
        self,
        texts: Sequence[str],
        contexts: Sequence[NoteContext] | None = None,
        *,
        tokens: Sequence[NoteTokens] | None = None,
        held_out: Sequence[LeaveOneOutLabels | None] | None = None,
    ) -> NoteFeatures:
        """Return the arrays of a batch of notes, for `collate`.

        Args:
            texts: The notes.
            contexts: Their contexts, if the caller has them.
            tokens: Their tokens, if the caller has them.
            held_out: For each note that the terms were counted on, what it added to the counts.
        """
        if self.config.head != "default":
            return self._extract_tokens(texts, tokens)
        contexts = contexts or list(map(self.context_detector.analyze, texts))
        words = self.split_words(texts, contexts)
        if self.config.static_embedding_size:
            features = self._extract_word_tokens(words)
        else:
            features = self._extract_tokens(texts, tokens)
        words, word_tokens = _align_words(words, features)
        context = compute_word_context(words, contexts, self.constants)
        assertions = compute_assertion_features(context.strengths, self.constants)
        is_ignored = find_ignored_words(context.strengths, self.config)
        held_out = held_out or [None] * len(texts)
        features["code_frequencies"] = compute_code_frequencies(self.label_index.term_counts, held_out)

        word_features = {
            "token_assertions": assertions,
            "token_section_ids": context.section_ids.astype(np.int16),
            "token_is_word": ~context.is_heading,
            "token_is_ignored": dilate_within_sentences(
                is_ignored, words.sentence_indices, self.constants.ignored_window
            ),
        }
        features |= _project_onto_tokens(word_features, word_tokens, len(features["token_spans"]))
        if not self.config.static_embedding_size:
            features["token_is_word"] &= features["token_ids"] != self.tokenizer.unknown_id

        mentions = find_mentions(
            self.matcher,
            words,
            is_heading=context.is_heading,
            code_frequencies=features["code_frequencies"],
            note_count=self.config.term_note_count,
            held_out=held_out,
        )
        note_indices = words.note_indices[mentions.anchors]
        token_offsets = features["token_counts"].cumsum() - features["token_counts"]
        positions = _locate_mentions(mentions, words, word_tokens, self.constants.mention_window)
        is_family_history = self.label_index.is_family_history[mentions.codes].astype(np.int64)
        features |= {
            "mention_counts": np.bincount(note_indices, minlength=len(texts)),
            "mention_codes": mentions.codes.astype(np.int32),
            "mention_positions": (positions - token_offsets[note_indices, None]).astype(np.int32),
            "mention_features": np.concatenate([mentions.features, assertions[mentions.assertion_positions]], 1),
            "mention_is_ignored": is_ignored[mentions.assertion_positions, is_family_history],
        }
        if self.vectorizer is not None:
            features |= self.vectorizer.extract_features(words, ~(context.is_heading | is_ignored[:, 0]))
        return features

    def _extract_tokens(self, texts: Sequence[str], notes: Sequence[NoteTokens] | None) -> NoteFeatures:
        max_length = self.config.max_length
        max_count = None if max_length is None else max_length - self.config.special_token_count
        max_characters = None if max_length is None else max_length * _MAX_CHARACTERS_PER_TOKEN
        notes = notes or self.tokenizer.tokenize_notes([text[:max_characters] for text in texts])
        counts = np.array([len(note.ids) for note in notes])
        # An empty note gets one padding token, so that every row has a hidden state.
        padding = NoteTokens(np.array([self.config.encoder_config.pad_token_id or 0]), np.zeros((1, 2), np.int64))
        notes = [note if len(note.ids) else padding for note in notes]
        return {
            "is_empty": counts == 0,
            "is_truncated": counts > counts.clip(0, max_count),
            "token_counts": counts.clip(1, max_count),
            "token_ids": np.concatenate([note.ids[:max_count] for note in notes], dtype=np.int32),
            "token_spans": np.concatenate([note.spans[:max_count] for note in notes], dtype=np.int32),
        }

    def _extract_word_tokens(self, words: Words) -> NoteFeatures:
        """With static embeddings a token is a word, and `token_ids` holds the subwords of each."""
        subwords = self.tokenizer.tokenize_words(words.vocabulary)
        lengths = np.fromiter(map(len, subwords), np.int64, len(subwords))
        positions = concatenate_ranges((lengths.cumsum() - lengths)[words.ids], lengths[words.ids])[0]
        spans = np.stack([words.starts, words.ends], 1) - words.note_offsets[words.note_indices, None]
        counts = np.bincount(words.note_indices, minlength=len(words.note_offsets))
        padding_positions = counts.cumsum()[counts == 0]
        return {
            "is_empty": counts == 0,
            "is_truncated": np.zeros(len(counts), bool),
            "token_counts": counts.clip(1),
            "token_ids": np.fromiter(chain.from_iterable(subwords), np.int32)[positions],
            "subword_counts": np.insert(lengths[words.ids], padding_positions, 0).astype(np.int32),
            "token_spans": np.insert(spans, padding_positions, 0, axis=0).astype(np.int32),
        }


def _align_words(words: Words, features: NoteFeatures) -> tuple[Words, np.ndarray]:
    """Return the words that have tokens, and `[words, 2]`: the first and the last token of each."""
    starts, ends = features["token_spans"].T + np.repeat(words.note_offsets, features["token_counts"])
    first = np.maximum.accumulate(ends).searchsorted(words.starts, "right")
    last = starts.searchsorted(words.ends) - 1
    has_tokens = first <= last
    return words.select(has_tokens), np.stack([first, last], 1)[has_tokens]


def _project_onto_tokens(word_features: NoteFeatures, word_tokens: np.ndarray, token_count: int) -> NoteFeatures:
    """Give each token the features of its word, or zeros if it is in none."""
    positions, word_indices = concatenate_ranges(word_tokens[:, 0], word_tokens[:, 1] - word_tokens[:, 0] + 1)
    token_words = np.full(token_count, len(word_tokens))
    np.minimum.at(token_words, positions, word_indices)
    return {name: np.insert(values, len(values), 0, axis=0)[token_words] for name, values in word_features.items()}


def _locate_mentions(mentions: Mentions, words: Words, word_tokens: np.ndarray, window: int) -> np.ndarray:
    """Return `[mentions, 5]` token positions: the anchor, both ends, and both ends of the context window."""
    sentences = words.sentence_indices[mentions.anchors]
    window_first = np.maximum(mentions.first - window, words.sentence_indices.searchsorted(sentences))
    window_last = np.minimum(mentions.last + window, words.sentence_indices.searchsorted(sentences, "right") - 1)
    word_positions = np.stack([mentions.anchors, mentions.first, mentions.last, window_first, window_last], 1)
    return word_tokens[word_positions, [0, 0, 1, 0, 1]]
