"""`medlabel save-starter`."""

import logging
from argparse import Namespace

from ..dataset_scripts.errors import InputError
from ..loading import load_model
from ..reports.output_file import check_output_directory, create_directory_atomic
from ..starters.packing import STARTERS
from .models import silence_transformers

logger = logging.getLogger(__name__)


def save_starter(options: Namespace) -> int:
    """Save a starter with its encoder, tokenizer, code and card, so that it loads with no network."""
    if options.name not in STARTERS:
        raise InputError(f"{options.name} is not a starter ({', '.join(STARTERS)}).")
    options.output_dir.parent.mkdir(parents=True, exist_ok=True)
    check_output_directory(options.output_dir)
    silence_transformers()
    with create_directory_atomic(options.output_dir) as directory:
        load_model(options.name).save_pretrained(directory)
        # A starter is public, and a service often runs under another account.
        for path in (directory, *directory.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
    logger.info("Saved %s. Copy %s to the offline machine, and pass it as --model.", options.name, options.output_dir)
    return 0
