import numpy as np
import pytest
import torch
from transformers import AutoModel

from medlabel.modeling.runtime.encoder_batching import batch_sequences, run_encoder


@pytest.mark.parametrize("device_type", ["cpu", "cuda"])
def test_batched_states_equal_those_of_each_sequence_alone(tiny_encoder, device_type):
    encoder = AutoModel.from_pretrained(tiny_encoder)
    generator = np.random.default_rng(0)
    sequences = [generator.integers(5, 100, length) for length in [3, 70, 8, 17, 8, *[64] * 40]]
    expected = [encoder(torch.tensor(sequence)[None]).last_hidden_state[0] for sequence in sequences]
    options = {"pad_token_id": 0, "max_width": 70, "device_type": device_type}

    torch.testing.assert_close(run_encoder(encoder, batch_sequences(sequences, **options)), torch.cat(expected))
    output_ranges = np.array([(1, len(sequence) - 1) for sequence in sequences])
    inner_states = run_encoder(encoder, batch_sequences(sequences, output_ranges=output_ranges, **options))
    torch.testing.assert_close(inner_states, torch.cat([states[1:-1] for states in expected]))
