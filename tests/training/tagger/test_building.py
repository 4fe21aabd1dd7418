import copy

import torch

from medlabel.training.tagger.building import resize_model
from medlabel.training.tagger.key_tables import build_key_tables, iterate_documents
from medlabel.training.vocabulary import PrivacyRule
from tests.tiny_tagger import get_trained_model, make_entity


def test_resized_model_has_the_new_keys_and_the_same_emissions_on_old_text():
    base_model = get_trained_model(chinese=False)
    config = copy.deepcopy(base_model.config)
    config.entity_types, config.num_levels = [*config.entity_types, "Gene"], 2
    entities = [make_entity(0, 10, "Gene")]
    records = [{"id": str(index), "text": "Huntingtin repeats", "entities": entities} for index in range(5)]
    tables = build_key_tables(list(iterate_documents(records, config)), config, PrivacyRule.MIN_GROUPS)
    model = resize_model(base_model, config, tables).eval()
    model.compute = base_model.compute

    assert model.config.token_vocab_size == base_model.config.token_vocab_size + 2
    assert model.config.affix_vocab_size > base_model.config.affix_vocab_size
    batch = base_model.tokenizer(["She has breast cancer. We discussed insulin today."], return_tensors="pt")
    before, after = base_model(**batch), model(**batch)
    torch.testing.assert_close(after.logits[..., 0, : before.logits.shape[-1]], before.logits, atol=1e-4, rtol=0)
    assert after.spans.tolist() == before.spans.tolist()
