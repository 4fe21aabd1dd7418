"""Loads the model that a command names."""

from argparse import Namespace

import torch
from transformers.utils import logging

from ..dataset_scripts.errors import InputError
from ..loading import load
from ..pipelines.pipeline_base import MedlabelPipeline


def load_pipeline(name: str, options: Namespace) -> MedlabelPipeline:
    """Return the pipeline of the model `name`, on `options.device` and in the precision `options.compute`.

    Raises:
        InputError: The device does not exist, or `name` is not a model.
    """
    try:
        torch.empty(0, device=options.device)
    except (RuntimeError, AssertionError):  # a build of torch without CUDA asserts
        raise InputError(f"--device {options.device} is not a device of this machine.") from None
    silence_transformers()
    return load(name, device=options.device, compute=options.compute)


def silence_transformers() -> None:
    """Turn off the library's warnings and progress bars."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
