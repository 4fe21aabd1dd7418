"""Tiny models, trained once on the synthetic examples."""

import os
from pathlib import Path

import pytest
import torch

from tests.tiny import make_encoder, train_tiny


@pytest.fixture(scope="session")
def corpora_dir():
    """The real corpora, one per directory, where MEDLABEL_DATA names them."""
    directory = os.environ.get("MEDLABEL_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("MEDLABEL_DATA does not name a directory of corpora")
    return Path(directory)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def coder_dir(tmp_path_factory, tiny_encoder):
    """Limited to its training codes: the default, with the whole code table, takes seconds to load."""
    return train_tiny("coder", tmp_path_factory.mktemp("models") / "my-coder", tiny_encoder, "--min_code_count", 1)


@pytest.fixture(scope="session")
def tagger_dir(tmp_path_factory):
    return train_tiny("tagger", tmp_path_factory.mktemp("models") / "my-tagger")


@pytest.fixture(params=["coder", "tagger"])
def kind(request):
    return request.param


@pytest.fixture
def model_dir(request, kind):
    return request.getfixturevalue(f"{kind}_dir")


@pytest.fixture
def threads():
    """Sets torch's number of threads, for this test alone."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
