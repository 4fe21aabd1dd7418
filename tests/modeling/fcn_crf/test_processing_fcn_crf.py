import pickle

import numpy as np
import torch

from medlabel.modeling.fcn_crf.processing_fcn_crf import find_phrase_interiors
from tests.tiny_tagger import build_untrained_model


def test_phrase_interior_excludes_the_token_where_two_other_phrases_meet():
    phrases = np.array([[0, 2], [0, 3], [2, 3], [5, 6]])
    assert np.flatnonzero(find_phrase_interiors(phrases, 6)).tolist() == [1]


def test_inputs_take_few_shapes():
    processor = build_untrained_model().processor
    inputs = [
        processor.make_inputs(processor.tokenize(["".join(map(chr, range(0x4E00, 0x4E00 + length)))]))
        for length in range(1, 65)
    ]
    assert {len(tensors["token_ids"]) for tensors in inputs} == {32, 64}
    assert {len(groups["offsets"]) for tensors in inputs for groups in tensors["row_groups"]} == {32, 64}


def test_pickled_processor_gives_the_same_inputs():
    processor = build_untrained_model().processor
    expected, actual = (
        instance.make_inputs(instance.tokenize(["患者有高血压"]))
        for instance in (processor, pickle.loads(pickle.dumps(processor)))
    )
    assert expected["token_ids"].count_nonzero() == 6
    torch.testing.assert_close(actual, expected)


def test_loading_weights_replaces_the_tables():
    model = build_untrained_model()
    assert len(model.processor.tokenize(["血压"]).starts) == 2
    state_dict = model.state_dict() | {"lexicon.character_classes": torch.zeros(0x10000, dtype=torch.int8)}
    model.load_state_dict(state_dict, assign=True)
    assert len(model.processor.tokenize(["血压"]).starts) == 0
