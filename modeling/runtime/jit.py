"""Compiles numba kernels, with an on-disk cache where one can be written."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numba

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def compile_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate `function` as a numba kernel that releases the GIL and may reorder floating-point sums."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the home directory is writable: compile in each process
        return numba.njit(function, **options)
