"""The coder's tokenizer. As in LUKE and LayoutLM it returns more than ids: the model also needs the raw text."""

import re
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer
from transformers import BatchEncoding, PreTrainedTokenizerFast

from .words import UNSPACED

TEXT_PADDING = -1
# The spaces that decoding inserts around punctuation and between Chinese characters.
_INSERTED_SPACE = re.compile(rf" (?=[.,;:!?)'’])|(?<=['’(]) |(?<=\d\.) (?=\d)|(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
_MAX_CACHE_SIZE = 1 << 17


class DlacTokenizer(PreTrainedTokenizerFast):
    """The encoder's tokenizer, which adds `code_points`: each text's characters, padded with `TEXT_PADDING`."""

    # No __init__: for a subclass that has one, transformers rebuilds the backend and drops its normalizer.

    def save_pretrained(self, *args: Any, **options: Any) -> Any:
        self.init_kwargs["auto_map"] = {"AutoTokenizer": [None, "tokenization_dlac.DlacTokenizer"]}
        return super().save_pretrained(*args, **options)

    def __call__(self, text: Any = None, *args: Any, return_tensors: str | None = None, **options: Any) -> Any:
        encoded = super().__call__(text, *args, return_tensors=return_tensors, **options)
        texts = [text] if isinstance(text, str) else text
        is_plain_text = not args and not options.get("text_pair") and not options.get("is_split_into_words")
        if not is_plain_text or texts is None or len(texts) != len(encoded.encodings):
            return encoded
        rows = list(map(_get_code_points, texts, encoded.encodings))
        if return_tensors is None and isinstance(text, str):
            encoded["code_points"] = rows[0].tolist()
        elif return_tensors is None and not options.get("padding"):
            encoded["code_points"] = [row.tolist() for row in rows]
        else:
            encoded["code_points"] = _pad_code_points(rows, return_tensors)
        return encoded

    def pad(self, encoded_inputs: Any, *args: Any, return_tensors: str | None = None, **options: Any) -> Any:
        if isinstance(encoded_inputs, list | tuple):
            encoded_inputs = {name: [example[name] for example in encoded_inputs] for name in encoded_inputs[0]}
        columns = dict(encoded_inputs)
        is_batch = "code_points" in columns and not np.isscalar(next(iter(columns["input_ids"]), 0))
        rows = columns.pop("code_points") if is_batch else None
        padded = super().pad(columns, *args, return_tensors=return_tensors, **options)
        if rows is not None:
            padded["code_points"] = _pad_code_points(rows, return_tensors)
        return padded


def _get_code_points(text: str, encoding: Encoding) -> np.ndarray:
    if encoding.overflowing:  # truncated
        spans = [
            span for span, special in zip(encoding.offsets, encoding.special_tokens_mask, strict=True) if not special
        ]
        text = text[spans[0][0] : spans[-1][1]] if spans else ""
    return np.frombuffer(text.encode("utf-32-le"), "<i4")


def _pad_code_points(rows: Sequence[Any], return_tensors: str | None) -> Any:
    table = np.full((len(rows), max(map(len, rows))), TEXT_PADDING, np.int32)
    for padded_row, row in zip(table, rows, strict=True):
        padded_row[: len(row)] = row
    return table.tolist() if return_tensors is None else BatchEncoding({"": table}, tensor_type=return_tensors)[""]


def decode_code_points(code_points: np.ndarray) -> list[str]:
    """Return the texts of `DlacTokenizer`'s `code_points`."""
    return [row[row != TEXT_PADDING].astype("<i4").tobytes().decode("utf-32-le") for row in code_points]


class NoteTokens(NamedTuple):
    ids: np.ndarray  # without special tokens
    spans: np.ndarray  # [tokens, 2], half-open character offsets


class NoteTokenizer:
    """A thread-safe view of a tokenizer, whose own padding and truncation change from call to call."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        source = tokenizer.backend_tokenizer
        self.backend = Tokenizer(source.model)
        self.backend.normalizer, self.backend.pre_tokenizer = source.normalizer, source.pre_tokenizer
        self.backend.decoder = source.decoder
        self.backend.add_tokens([token for token in source.get_added_tokens_decoder().values() if not token.special])
        self.unknown_id: int | None = tokenizer.unk_token_id
        self._space_id = source.token_to_id("▁")
        self._word_cache: dict[str, list[int]] = {}

    def tokenize_notes(self, texts: Sequence[str]) -> list[NoteTokens]:
        """Return the tokens of each text."""
        notes = []
        for encoding in self.backend.encode_batch(texts, add_special_tokens=False):
            ids = np.array(encoding.ids, np.int64)
            spans = np.fromiter(chain.from_iterable(encoding.offsets), np.int64, 2 * len(ids)).reshape(-1, 2)
            is_space = ids == self._space_id  # SentencePiece gives a lone marker the span of the next letter
            spans[is_space, 1] = spans[is_space, 0]
            notes.append(NoteTokens(ids, spans))
        return notes

    def tokenize_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each word alone."""
        return [self._word_cache.get(word) or self._tokenize_word(word) for word in words]

    def _tokenize_word(self, word: str) -> list[int]:
        if len(self._word_cache) >= _MAX_CACHE_SIZE:
            self._word_cache.clear()
        ids = self._word_cache[word] = self.backend.encode(f" {word}", add_special_tokens=False).ids
        return ids

    def restore_text(self, ids: list[int]) -> tuple[str, NoteTokens]:
        """Return an approximate text for callers that have only ids, and the ids' spans in it."""
        # Decoded after another token, a piece shows whether it starts a word or continues one.
        prefix_ids = self.backend.encode("a", add_special_tokens=False).ids
        prefix = self.backend.decode(prefix_ids)
        pieces = {token: self.backend.decode([*prefix_ids, token]).removeprefix(prefix) for token in set(ids)}
        pieces |= {} if self.unknown_id is None else {self.unknown_id: " "}
        spaced_text = "".join(pieces[token] for token in ids)
        offsets = np.fromiter(accumulate((len(pieces[token]) for token in ids), initial=0), np.int64)
        offsets -= np.searchsorted([match.start() for match in _INSERTED_SPACE.finditer(spaced_text)], offsets)
        spans = np.stack([offsets[:-1], offsets[1:]], 1)
        return _INSERTED_SPACE.sub("", spaced_text), NoteTokens(np.array(ids, np.int64), spans)
