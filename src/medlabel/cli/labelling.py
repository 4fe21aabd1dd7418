"""`medlabel code` and `medlabel tag`: a stream of notes in, their labels out."""

import hashlib
import json
import logging
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict, cast

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from ..dataset_scripts.errors import InputError
from ..dataset_scripts.files import STDIN, get_extension, list_files
from ..dataset_scripts.formats.documents import DOCUMENT_EXTENSIONS
from ..dataset_scripts.formats.registry import TABLE_EXTENSIONS, is_own_output
from ..dataset_scripts.inputs import read_texts
from ..dataset_scripts.records import TextRecord
from ..fingerprints import hash_files, hash_model
from ..labeller import Labeller, Results
from ..reports.rows import LabelledNote
from ..text_chunks import estimate_size, split_into_chunks
from .models import load_pipeline
from .outputs import check_output_options, write_output
from .partial_file import PartialFile

logger = logging.getLogger(__name__)

EXIT_RECORDS_SKIPPED = 3
_PIPELINE_FLAGS = ("threshold", "top_k", "precision", "evidence", "setting", "allow_overlap", "context")
_READER_FLAGS = ("text_column", "id_column", "group_column", "encoding")


class _LabelledChunk(TypedDict):
    outcomes: list[Results | str]  # a string is the reason why the text was refused
    model_names: list[str]


def label_inputs(options: Namespace) -> int:
    """Label every text of `options.inputs` for `options.task`, and return the exit code."""
    check_output_options(options)
    return _LabellingJob(options).run()


class _LabellingJob:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.parameters = {flag: value for flag in _PIPELINE_FLAGS if (value := vars(options).get(flag)) is not None}
        self.labeller = Labeller(options.task, options.model, partial(load_pipeline, options=options))
        self.partial_file: PartialFile | None = None
        self.text_count = self.result_count = self.empty_count = self.skipped_count = 0

    def run(self) -> int:
        options = self.options
        reader_options = {flag: getattr(options, flag) for flag in _READER_FLAGS}
        notes = read_texts(
            options.inputs,
            join_by_id=options.task == "codes",
            with_location=True,
            on_bad_record=self._skip_record,
            **reader_options,
        )
        if options.model:
            self.labeller.get_pipeline(options.model)([], **self.parameters)  # fails before a long input is read
        with logging_redirect_tqdm([logging.getLogger("medlabel")]), _exit_on_sigterm(), ExitStack() as stack:
            if options.output:
                partial_file = PartialFile(options.output, self._compute_fingerprint(), is_strict=options.resume)
                self.partial_file = stack.enter_context(partial_file)
            write_output(self._label_notes(notes), self.labeller, options)
        self._log_summary()
        return EXIT_RECORDS_SKIPPED if self.skipped_count else 0

    def _compute_fingerprint(self) -> dict[str, object]:
        options = self.options
        flags = (*_PIPELINE_FLAGS, *_READER_FLAGS, "device", "compute")
        return {
            "medlabel's version": version("medlabel"),
            "simple-icd-10-cm's version": version("simple-icd-10-cm"),  # icd10-en is built from its code table
            "the model": [hash_model(name) for name in self.labeller.model_names],
            **{f"--{flag}": vars(options).get(flag) for flag in flags},
            "the input": hash_files(_list_input_files(options.inputs)),
        }

    def _label_notes(self, notes: Iterable[TextRecord]) -> Iterator[LabelledNote]:
        are_results_on_terminal = not self.options.output and sys.stdout.isatty()
        with tqdm(unit=" texts", leave=False, disable=are_results_on_terminal or None) as progress:
            for chunk in split_into_chunks(notes, lambda note: estimate_size(note["text"])):
                for note, outcome in zip(chunk, self._get_outcomes(chunk), strict=True):
                    if isinstance(outcome, str):
                        self._skip_record(InputError(f"{note['location']}: {outcome}"))
                        continue
                    self.text_count += 1
                    self.result_count += len(outcome)
                    self.empty_count += not outcome
                    yield cast(LabelledNote, {**note, self.labeller.task: outcome})
                progress.update(len(chunk))
        if self.partial_file:
            self.partial_file.check_exhausted()
        if not self.text_count:
            if self.partial_file:
                self.partial_file.discard()
            raise InputError("The input holds no text that could be read.")

    def _get_outcomes(self, notes: list[TextRecord]) -> list[Results | str]:
        texts = [note["text"] for note in notes]
        if not self.partial_file:
            return self._label_chunk(texts)["outcomes"]
        keys = [(note["id"], note.get("group")) for note in notes]
        digest = hashlib.sha256(json.dumps([keys, texts]).encode()).hexdigest()
        chunk = self.partial_file.get_or_compute(digest, partial(self._label_chunk, texts))
        for name in chunk["model_names"]:  # the review page lists the labels of every model that was used
            self.labeller.get_pipeline(name)
        return chunk["outcomes"]

    def _label_chunk(self, texts: list[str]) -> _LabelledChunk:
        outcomes = self.labeller.label_texts(texts, self.parameters)
        return {
            "outcomes": [str(outcome) if isinstance(outcome, InputError) else outcome for outcome in outcomes],
            "model_names": [] if self.options.model else list(self.labeller.pipelines),
        }

    def _skip_record(self, error: InputError) -> None:
        self.skipped_count += 1
        logger.error("skipped: %s", error)

    def _log_summary(self) -> None:
        result_name = self.labeller.task.capitalize()
        logger.info(
            f"Texts: {self.text_count:,}. {result_name}: {self.result_count:,}. Texts with none: {self.empty_count:,}."
        )
        if self.skipped_count:
            logger.error(f"Bad records skipped: {self.skipped_count:,}.")
        if self.options.output:
            logger.info("Wrote %s.", self.options.output)


def _list_input_files(inputs: list[str]) -> Iterator[Path]:
    """Yield the files that the job reads. Others in an input directory, such as the job's log, may change."""
    for path in map(Path, inputs):
        for file in [] if path == STDIN else list_files(path):
            if file == path or (
                get_extension(file) in DOCUMENT_EXTENSIONS + TABLE_EXTENSIONS and not is_own_output(file)
            ):
                yield file


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Unwind the stack when a scheduler stops the job, so that temporary files go and the partial file is named."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
