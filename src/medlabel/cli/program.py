"""From arguments to an exit code. Results go to standard output, and all else to standard error."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ..reports.output_file import DISK_FULL_ERRNOS
from ..training import train_icd, train_ner
from .arguments import build_parser

_TRAINERS = {"train-icd": train_icd, "train-ner": train_ner}


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's arguments, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be outside the console's encoding
    try:
        with _log_to_stderr():
            exit_code = _run_command(argv)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        _discard_stdout()
        return 141
    except (OSError, ValueError) as error:
        print(f"error: {_describe_error(error)}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _discard_stdout()
        return 1
    except KeyboardInterrupt:
        return 130
    return exit_code


def _run_command(argv: list[str] | None) -> int:
    # A program that calls `main` with arguments keeps its own garbage collector's state.
    import_context = _exempt_from_collection if argv is None else nullcontext
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in _TRAINERS:
        return _TRAINERS[argv[0]](argv[1:])
    options = build_parser().parse_args(argv or ["--help"])
    module_name, function_name = options.entry_point.split(":")
    with import_context():
        module = importlib.import_module(module_name, __package__)
    return getattr(module, function_name)(options)


@contextmanager
def _exempt_from_collection() -> Iterator[None]:
    """Keep the collector off the libraries' objects: at import and at exit, it took a third of a short job."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _describe_error(error: OSError | ValueError) -> str:
    if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
        return f"The disk is full, so {error.filename or 'the output'} could not be written ({error.strerror})."
    return str(error)


def _discard_stdout() -> None:
    """Python flushes standard output at exit, and would report the same error again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("medlabel"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
