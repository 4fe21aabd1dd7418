"""The one error that readers raise. It names a file and a row, never a note's text or id."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn


class InputError(ValueError):
    """The user's data or options are invalid. The message is one sentence for the user."""


OnBadRecord = Callable[[InputError], None]


def raise_input_error(error: InputError) -> NoReturn:
    """The strict `OnBadRecord`: training data is read completely or not at all."""
    raise error from None


@contextmanager
def require_documents_extra(location: str, format_name: str) -> Iterator[None]:
    """Turn the failed import of an optional library into an `InputError` that says how to install it."""
    try:
        yield
    except ImportError:
        raise InputError(f'{location}: reading {format_name} needs `pip install "medlabel[documents]"`.') from None
