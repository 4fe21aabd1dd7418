"""`medlabel publish`."""

from argparse import Namespace

from ..publishing import publish


def publish_model(options: Namespace) -> int:
    """Upload a model directory, and print its address."""
    print(publish(options.model_directory, options.repo_id, public=options.hub_public))
    return 0
