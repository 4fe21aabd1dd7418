"""The base class of both pipelines: validates any stream of texts, batches it by length, and keeps its order."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

import numpy as np
import torch
from huggingface_hub import CommitInfo
from transformers import Pipeline, PreTrainedTokenizerFast

from ..modeling.base import MedlabelPreTrainedModel
from ..modeling.runtime.precision import COMPUTE_MODES, use_compute
from ..modeling.runtime.thread_pool import compute_batch_size, get_worker_count, limit_threads, parallel_map

Prediction = TypeVar("Prediction")  # one code or one entity
Result = TypeVar("Result")

MAX_TEXT_LENGTH = 10_000_000  # characters
_MIN_BATCHES_PER_WINDOW = 16  # a window is the part of the stream that is sorted by length
_BATCHES_PER_WORKER = 4
_MIN_TEXT_COST = 64  # characters: the results of short texts take memory too
_LONG_TEXT_RATIO = 1.25  # to the batch size
# Stock options without effect: every text is read whole, and batches are sized by length.
_IGNORED_OPTIONS = {"batch_size", "num_workers", "truncation", "max_length", "stride", "padding", "local_files_only"}


def _split_windows(texts: Iterable[str], window_size: int) -> Iterator[list[str]]:
    window: list[str] = []
    character_count = 0
    for text in texts:
        window.append(text)
        character_count += max(len(text), _MIN_TEXT_COST)
        if character_count >= window_size:
            yield window
            window, character_count = [], 0
    if window:
        yield window


def _split_batches(lengths: dict[int, int], batch_size: int, max_texts: int) -> Iterator[list[int]]:
    """Yield the keys of `lengths` in runs of about `batch_size` characters and at most `max_texts` texts."""
    midpoints = np.cumsum([*lengths.values()]) - np.array([*lengths.values()]) / 2
    for indices in np.split([*lengths], np.flatnonzero(np.diff(midpoints // batch_size)) + 1):
        if len(indices):
            yield from (batch.tolist() for batch in np.array_split(indices, math.ceil(len(indices) / max_texts)))


def _drop_ignored_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _IGNORED_OPTIONS}


class MedlabelPipeline(Pipeline, Generic[Prediction]):
    """Subclasses implement `preprocess`, `_forward` and `postprocess` for a whole batch of texts.

    Args:
        model: A loaded model. Several pipelines can share one.
        tokenizer: Defaults to the model's.
        compute: This pipeline's precision: "fp32", "bf16" or "int8". Defaults to `model.compute`.
        options: `device`, and defaults for the options of a call.
    """

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False
    characters_per_batch = 16_384  # approximate maximum per batch
    texts_per_batch = 16_384

    def __init__(
        self,
        model: MedlabelPreTrainedModel,
        tokenizer: PreTrainedTokenizerFast | None = None,
        *,
        compute: str | None = None,
        **options: Any,
    ) -> None:
        self.compute = model.compute if compute is None else compute
        if self.compute not in (None, *COMPUTE_MODES):
            raise ValueError(f"compute must be 'fp32', 'bf16' or 'int8', got {self.compute!r}.")
        options = _drop_ignored_options(options) | {"task": model.pipeline_entry[0]}
        super().__init__(model.eval(), model.tokenizer if tokenizer is None else tokenizer, **options)

    @overload
    def __call__(self, inputs: str, **options: Any) -> list[Prediction]: ...
    @overload
    def __call__(self, inputs: Sequence[str], **options: Any) -> list[list[Prediction]]: ...
    @overload
    def __call__(self, inputs: Iterable[str], **options: Any) -> Iterable[list[Prediction]]: ...
    def __call__(self, inputs: Any, **options: Any) -> Any:
        """Predict for one text or for many.

        Returns:
            For a string, its predictions. For a list, tuple, array or pandas column, a list with each text's
            predictions. For any other iterable, an iterator over them.

        Raises:
            TypeError: An input is not a string, or an option is unknown.
            ValueError: A text exceeds `MAX_TEXT_LENGTH`, or an option's value is invalid.
        """
        preprocess_params, forward_params, postprocess_params = self._sanitize_parameters(
            **_drop_ignored_options(options)
        )
        predict_batch = partial(
            self.run_single,
            preprocess_params=self._preprocess_params | preprocess_params,
            forward_params=self._forward_params | forward_params,
            postprocess_params=self._postprocess_params | postprocess_params,
        )
        is_iterable = isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")  # KeyDataset has no __iter__
        if isinstance(inputs, str | bytes | Mapping) or not is_iterable:
            return next(self.stream([inputs], predict_batch))
        if hasattr(type(inputs), "columns"):
            raise TypeError("Pass one column of the table: iterating over a table yields its headers.")
        results = self.stream(inputs, predict_batch)
        return list(results) if isinstance(inputs, list | tuple) or hasattr(inputs, "__array__") else results

    def validate_text(self, text: object, name: str = "The text") -> str:
        """Return `text` if this pipeline accepts it. Errors begin with `name`, and never quote the text.

        Raises:
            TypeError: `text` is not a string.
            ValueError: `text` is too long, is not valid Unicode, or is in a script that the model cannot read.
        """
        if not isinstance(text, str):
            raise TypeError(f"{name} is of type {type(text).__name__}, not a string.")
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"{name} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError(f"{name} contains an unpaired surrogate.") from None
        if reason := self.explain_unreadable(text):
            raise ValueError(f"{name} cannot be read by this model: {reason}")
        return text

    def explain_unreadable(self, text: str) -> str | None:
        """Return why the model cannot read `text`, without quoting it, or None. Called once for every text."""
        return None

    def stream(
        self,
        texts: Iterable[object],
        predict_batch: Callable[[list[str]], Iterable[Result]],
        blank: Callable[[], Any] = list,
    ) -> Iterator[Result]:
        """Yield the result of `predict_batch` for each text, or `blank()` for a blank one, in bounded memory."""
        batch_count = max(_MIN_BATCHES_PER_WINDOW, _BATCHES_PER_WORKER * get_worker_count(self.device))
        valid_texts = (self.validate_text(text, f"The text at position {index}") for index, text in enumerate(texts))
        for window in _split_windows(valid_texts, batch_count * self.characters_per_batch):
            # Outside inference mode, because the model caches tensors that training may use later.
            with torch.inference_mode(False), torch.no_grad(), use_compute(self.compute), limit_threads():
                results = self._predict_window(window, predict_batch)
            for index in range(len(window)):
                yield results[index] if index in results else blank()

    def _predict_window(
        self, texts: list[str], predict_batch: Callable[[list[str]], Iterable[Result]]
    ) -> dict[int, Result]:
        def predict_indices(indices: list[int]) -> Iterable[tuple[int, Result]]:
            return zip(indices, predict_batch([texts[index] for index in indices]), strict=True)

        by_length = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
        lengths = {index: len(texts[index]) for index in by_length if texts[index].strip()}
        # A text much longer than a batch would stall one worker, so it runs alone, on every core.
        max_length = _LONG_TEXT_RATIO * compute_batch_size(
            sum(lengths.values()), self.characters_per_batch, self.device
        )
        long_results = [predict_indices([index]) for index, length in lengths.items() if length > max_length]
        short_lengths = {index: length for index, length in lengths.items() if length <= max_length}
        batch_size = compute_batch_size(sum(short_lengths.values()), self.characters_per_batch, self.device)
        batches = list(_split_batches(short_lengths, batch_size, self.texts_per_batch))
        return dict(chain(*long_results, *parallel_map(predict_indices, batches, self.device)))

    def save_pretrained(self, save_directory: str | Path, **options: Any) -> None:
        """Save the model, which includes the tokenizer and this pipeline's code."""
        self.model.save_pretrained(save_directory, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload the model to a private repository. See `MedlabelPreTrainedModel.push_to_hub`."""
        return self.model.push_to_hub(repo_id, **options)
