from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from medlabel import DlacConfig
from medlabel.loading import load_model
from medlabel.modeling.dlac.chunking import batch_chunks, plan_chunks
from medlabel.modeling.runtime.encoder_batching import run_encoder


@settings(derandomize=True, deadline=None, database=None)
@given(length=st.integers(1, 3000), chunk_length=st.integers(12, 512), overlap=st.integers(0, 9))
def test_chunk_boundaries_partition_tokens(length, chunk_length, overlap):
    config = DlacConfig(chunk_length=chunk_length, chunk_overlap=overlap, prefix_ids=[1], suffix_ids=[2])
    plan = plan_chunks(length, config)
    assert plan.size + 2 <= chunk_length
    assert (plan.boundaries[0], plan.boundaries[-1]) == (0, length)
    for start, (first, end) in zip(plan.starts, pairwise(plan.boundaries), strict=True):
        assert 0 <= start <= first <= end <= start + plan.size <= length
    assert all(left + plan.size - right >= overlap for left, right in pairwise(plan.starts))


def test_single_chunk_states_equal_stock_encoder(coder_dir):
    model = load_model(coder_dir)
    inputs = model.tokenizer("Treated for asthma during this stay.", return_tensors="pt")
    states = run_encoder(model.encoder, batch_chunks([inputs["input_ids"][0, 1:-1].numpy()], model.config, "cpu"))
    torch.testing.assert_close(states, model.encoder(inputs["input_ids"]).last_hidden_state[0, 1:-1])


def test_overlap_as_long_as_chunk_is_rejected():
    with pytest.raises(Exception, match="chunk_overlap 64"):
        DlacConfig(chunk_length=64, chunk_overlap=64)
