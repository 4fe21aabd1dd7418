import pytest
import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments

from medlabel.training.tagger.augmentation import AugmentationRates, Augmenter
from medlabel.training.tagger.collator import AugmentingCollator, TaggingCollator
from tests.tiny_tagger import build_untrained_model, make_entity, make_records

RECORDS = [
    {"text": "空腹血糖高", "entities": [make_entity(2, 5, "Disease"), make_entity(0, 4, "Test")]},
    {"text": "😀癌", "entities": [make_entity(1, 2, "Disease")]},
]


def test_flat_labels_are_padded_and_keep_the_longer_of_overlapping_entities():
    model = build_untrained_model()
    batch = TaggingCollator(model)(RECORDS)
    assert batch.pop("labels").tolist() == [[9, 10, 10, 11, 0], [0, 4, -100, -100, -100]]
    expected = model.tokenizer([record["text"] for record in RECORDS], padding=True)
    assert {name: tensor.tolist() for name, tensor in batch.items()} == dict(expected)


def test_nested_labels_have_a_column_for_each_level():
    labels = TaggingCollator(build_untrained_model(nested=True))(RECORDS)["labels"]
    assert labels[0].T.tolist() == [[9, 10, 10, 11, 0], [0, 0, 1, 2, 3]]


def test_processed_batch_gives_the_loss_of_the_padded_one():
    model = build_untrained_model(nested=True, chinese_spaces=False)
    records = [record | {"labelled_types": ["Disease", "Class"]} for record in make_records(nested=True, count=8)]
    collators = TaggingCollator(model), AugmentingCollator(model, Augmenter(model.config, records, AugmentationRates()))
    torch.testing.assert_close(*(model(**collator(records)).loss for collator in collators))


@pytest.mark.parametrize(
    ("entity", "message"),
    [(make_entity(0, 1, "Gene"), "no entity type 'Gene'"), (make_entity(1, 5, "Drug"), "outside its text")],
)
def test_invalid_entity_is_rejected(entity, message):
    with pytest.raises(ValueError, match=message):
        TaggingCollator(build_untrained_model())([{"text": "血糖", "entities": [entity]}, *RECORDS])


def test_stock_trainer_trains_and_evaluates(tmp_path):
    model, dataset = build_untrained_model(), Dataset.from_list(make_records(count=40))
    arguments = TrainingArguments(
        tmp_path, learning_rate=1e-2, remove_unused_columns=False, save_strategy="no", use_cpu=True
    )
    trainer = Trainer(model, arguments, TaggingCollator(model), train_dataset=dataset, eval_dataset=dataset)
    initial_loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < initial_loss / 2
