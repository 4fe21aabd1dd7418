"""Selects the output format of `medlabel code` and `medlabel tag`, and writes it."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import cast

from ..dataset_scripts.errors import InputError
from ..labeller import Labeller
from ..reports import fhir
from ..reports.output_file import check_output, check_output_directory, create_directory_atomic, open_atomic
from ..reports.parquet import write_parquet
from ..reports.pre_annotations import PredictedText, format_brat, format_doccano, format_label_studio
from ..reports.review_page import render_review_page
from ..reports.rows import LabelledNote, render_csv, render_jsonl
from .arguments import FORMATS_BY_EXTENSION


def check_output_options(options: Namespace) -> None:
    """Check the output flags before any work is done.

    Raises:
        InputError: The flags conflict, or `--output` cannot be written.
    """
    output_format = _get_output_format(options)
    if not options.output:
        if options.resume:
            raise InputError("--resume needs --output.")
        if output_format in ("parquet", "brat"):
            raise InputError(f"--output_format {output_format} needs --output.")
    elif output_format == "brat":
        check_output_directory(options.output)
    else:
        check_output(options.output, [*options.inputs, *filter(None, [options.model])])


def write_output(notes: Iterable[LabelledNote], labeller: Labeller, options: Namespace) -> None:
    """Write `notes` to `--output` atomically, or stream them to standard output."""
    output_format = _get_output_format(options)
    if output_format == "brat":
        _write_brat(options.output, notes)
        return
    with open_atomic(options.output) if options.output else nullcontext(sys.stdout.buffer) as file:
        if output_format == "parquet":
            write_parquet(file, notes, labeller.task)
        else:  # UTF-8, whatever the locale
            file.writelines(part.encode() for part in _render_text(output_format, notes, labeller, options))
        file.flush()


def _get_output_format(options: Namespace) -> str:
    if options.output_format or not options.output:
        return options.output_format or "jsonl"
    formats = FORMATS_BY_EXTENSION[options.task]
    if (extension := options.output.suffix.lower()) not in formats:
        raise InputError(f"--output {options.output} must end in {' or '.join(formats)}, or have an --output_format.")
    return formats[extension]


def _as_tagged_texts(notes: Iterable[LabelledNote]) -> Iterable[PredictedText]:
    """Only `tag` offers the pre-annotation formats, so every note has entities."""
    return cast(Iterable[PredictedText], notes)


def _write_brat(output_directory: Path, notes: Iterable[LabelledNote]) -> None:
    with create_directory_atomic(output_directory) as directory:
        for name, content in format_brat(_as_tagged_texts(notes)):
            (directory / name).touch(0o600)
            (directory / name).write_bytes(content.encode())


def _render_text(
    output_format: str, notes: Iterable[LabelledNote], labeller: Labeller, options: Namespace
) -> Iterator[str]:
    match output_format:
        case "csv":
            return render_csv(notes, labeller.task)
        case "html":
            return render_review_page(notes, labeller.task, labeller.pipelines.values)
        case "fhir" | "fhir-bundle":
            code_system = labeller.get_pipeline(labeller.model_names[0]).model.config.code_system
            conditions = fhir.build_conditions(notes, code_system, options.fhir_system)
            return fhir.render_ndjson(conditions) if output_format == "fhir" else fhir.render_bundle(conditions)
        case "label-studio":
            return format_label_studio(_as_tagged_texts(notes))
        case "doccano":
            return format_doccano(_as_tagged_texts(notes))
        case _:
            return render_jsonl(notes, labeller.task)
