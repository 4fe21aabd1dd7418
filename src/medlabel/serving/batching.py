"""Merges concurrent requests into batches, which one thread runs in turn."""

import asyncio
import logging
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..dataset_scripts.errors import InputError
from ..labeller import Labeller, Results
from ..text_chunks import estimate_size, split_into_chunks

logger = logging.getLogger(__name__)


class PredictionError(Exception):
    """The model failed on a request. The cause is not chained, since its message could hold text."""


@dataclass(eq=False)
class _WorkItem:
    labeller: Labeller
    parameters: Mapping[str, object]
    texts: list[str]
    future: asyncio.Future[list[Results | InputError]]


class Batcher:
    """A batch is whatever arrived while the previous one ran, so a lone request never waits for a timer."""

    def __init__(self) -> None:
        self._queue: list[_WorkItem] = []
        self._consumer: asyncio.Task[None] | None = None
        self._executor = ThreadPoolExecutor(1, "medlabel-batcher")

    async def label_texts(
        self, labeller: Labeller, texts: list[str], parameters: Mapping[str, object]
    ) -> list[Results | InputError]:
        """Return the results of each text, or the error that refuses it.

        Raises:
            PredictionError: The model failed on these texts.
        """
        outcomes = []
        # A large request queues one chunk at a time, so that it does not block the others.
        for chunk in split_into_chunks(texts, estimate_size):
            item = _WorkItem(labeller, parameters, chunk, asyncio.get_running_loop().create_future())
            self._queue.append(item)
            if self._consumer is None or self._consumer.done():
                self._consumer = asyncio.create_task(self._consume_queue())
            outcomes += await item.future
        return outcomes

    async def _consume_queue(self) -> None:
        while self._queue:
            oldest = self._queue[0]
            compatible_items = (
                item
                for item in self._queue
                if item.labeller is oldest.labeller and item.parameters == oldest.parameters
            )
            batch = next(split_into_chunks(compatible_items, lambda item: sum(map(estimate_size, item.texts))))
            batched_items = set(batch)
            self._queue = [item for item in self._queue if item not in batched_items]
            await self._run_batch(batch)

    async def _run_batch(self, batch: list[_WorkItem]) -> None:
        texts = [text for item in batch for text in item.texts]
        try:
            outcomes = await asyncio.get_running_loop().run_in_executor(
                self._executor, batch[0].labeller.label_texts, texts, batch[0].parameters
            )
        except Exception as error:
            if len(batch) > 1:  # only the request that causes the error may fail
                for item in batch:
                    await self._run_batch([item])
                return
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
            if not batch[0].future.cancelled():
                batch[0].future.set_exception(PredictionError(type(error).__name__))
            return
        start = 0
        for item in batch:
            if not item.future.cancelled():
                item.future.set_result(outcomes[start : start + len(item.texts)])
            start += len(item.texts)
