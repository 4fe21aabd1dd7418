"""JointLAAT and TransICD in the shared training run, on word2vec vectors of the training notes."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedConfig, PreTrainedModel

from medlabel.evaluation.coding import align_with_gold, find_best_threshold, score_codes
from medlabel.training.task import Record, Task
from medlabel.training.vocabulary import build_vocabulary
from medlabel.training.word_vectors import train_vectors

from .joint_laat import JointLaat
from .transicd import TransIcd

PADDING, UNKNOWN = 0, 1
_BATCH_SIZE = 8
_WORD2VEC_TOKEN_COUNT = 8_000_000  # over all its epochs: a small corpus needs many


def split_words(text: str) -> list[str]:
    """Both papers' cleaning, which is DLAC's too."""
    return [word for word in re.findall(r"\w+", text.lower()) if not word.isnumeric()]


class WordCoder(PreTrainedModel):
    accepts_loss_kwargs = False  # the loss is a mean

    def __init__(self, network: nn.Module, words: list[str], vectors: Tensor) -> None:
        super().__init__(PreTrainedConfig(words=words, threshold=0.5))
        self.ids = {word: index for index, word in enumerate(words, start=UNKNOWN + 1)}
        self.vectors = nn.Embedding.from_pretrained(nn.functional.pad(vectors, (0, 0, UNKNOWN + 1, 0)), freeze=False)
        self.network: Any = network

    def encode(self, texts: Sequence[str]) -> Tensor:
        notes = [[self.ids.get(word, UNKNOWN) for word in split_words(text)] or [UNKNOWN] for text in texts]
        rows = [torch.tensor(note[: self.network.max_words]) for note in notes]
        return pad_sequence(rows, batch_first=True, padding_value=PADDING)

    def forward(self, input_ids: Tensor, labels: Tensor | None = None) -> dict[str, Tensor]:
        loss, logits = self.network(self.vectors(input_ids), input_ids != PADDING, labels)
        return {"loss": loss, "logits": logits}


class WordCoderTask(Task):
    record_type = "coded"
    network_class: ClassVar[Any]
    patience = 5

    def build_model(self) -> Any:
        assert self.corpus.code_set is not None
        self.codes = list(self.corpus.code_set.codes)
        self.records = self.corpus["train"].select_columns(["text", "codes", "group"]).to_list()
        notes = [split_words(record["text"]) for record in self.records]
        groups = (record["group"] for record in self.records)
        words = build_vocabulary(zip(groups, notes, strict=True), rule=self.privacy_rule, min_count=2)
        notes += [split_words(record["text"]) for record in self.corpus.get("unlabelled", ())]
        size, epochs = self.network_class.word_size, int(np.clip(_WORD2VEC_TOKEN_COUNT // sum(map(len, notes)), 5, 30))
        vectors = torch.from_numpy(train_vectors(notes, size=size, seed=self.seed, epochs=epochs)[words])
        counts = {code: sum(code in record["codes"] for record in self.records) for code in self.codes}
        return WordCoder(self.network_class(counts), words, self.scale_vectors(vectors - vectors.mean(0)))

    def scale_vectors(self, vectors: Tensor) -> Tensor:
        return vectors / vectors.std()

    def get_labels(self, model: Any) -> list[str]:
        return self.codes

    def build_examples(self, model: Any) -> Sequence[Record]:
        return self.records

    def build_collator(self, model: Any) -> Any:
        return lambda records: {
            "input_ids": model.encode([record["text"] for record in records]),
            "labels": torch.tensor([[float(code in record["codes"]) for code in self.codes] for record in records]),
        }

    def get_training_defaults(self) -> dict[str, Any]:
        schedule = {"num_train_epochs": 50, "learning_rate": 1e-3, "lr_scheduler_type": "constant"}
        return schedule | {"per_device_train_batch_size": _BATCH_SIZE}

    @torch.no_grad()
    def predict(self, model: Any, texts: list[str]) -> list[Any]:
        return [model(model.encode([text]).to(model.device))["logits"][0].sigmoid().cpu().numpy() for text in texts]

    def tune_thresholds(self, model: Any, records: list[Record], predictions: list[Any]) -> float:
        scores = np.stack(predictions)
        model.config.threshold = find_best_threshold(*align_with_gold(records, scores, self.codes)[:2])
        return score_codes(records, scores, self.codes, threshold=model.config.threshold)["micro_f1"]

    def compute_metrics(self, model: Any, records: list[Record], predictions: list[Any]) -> dict[str, Any]:
        scores = np.stack(predictions)
        return score_codes(records, scores, self.codes, threshold=model.config.threshold, resamples=1000)


class JointLaatTask(WordCoderTask):
    network_class = JointLaat


class TransIcdTask(WordCoderTask):
    network_class = TransIcd

    def scale_vectors(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)  # the network multiplies them by the root of their size
