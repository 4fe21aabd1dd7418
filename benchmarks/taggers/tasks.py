"""The peers' recipes: the tagger's own, with another model."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np
import rjieba
import torch

from medlabel.dataset_scripts.errors import InputError
from medlabel.training.tagger.normalization import is_chinese
from medlabel.training.tagger.task import TaggerTask
from medlabel.training.vocabulary import build_vocabulary
from medlabel.training.word_vectors import train_vectors

from .lexicon import find_dictionary_words
from .models import WORD_SIZE, BertCrfModel, BiLstmCrfModel, LatticeLstmModel, LgnModel


class BertCrfTask(TaggerTask):
    """An encoder as it is usually fine-tuned: with all its weights, and without the entity prior."""

    model_class = BertCrfModel

    def build_model(self) -> Any:
        return super().build_model().requires_grad_()

    def on_train_end(self, model: Any) -> None:
        pass


class PaddedTask(TaggerTask):
    """A recurrent network pays for padding, so an example is a whole batch of segments of similar length.

    Each has as many tokens as a batch of the tagger's. With a fixed count of segments instead, the shortest ones
    would weigh far more in a loss that is a mean over tokens.
    """

    def build_examples(self, model: Any) -> list[Any]:
        segments = sorted(
            super().build_examples(model), key=lambda segment: (segment["token_count"], crc32(segment["text"].encode()))
        )
        ends = np.cumsum([segment["token_count"] for segment in segments])
        steps = math.ceil(len(segments) / super().get_training_defaults()["per_device_train_batch_size"])
        batches = defaultdict(list)
        for segment, end in zip(segments, ends, strict=True):
            batches[(end - 1) * steps // ends[-1]].append(segment)
        return list(batches.values())

    def build_collator(self, model: Any) -> Any:
        collate = super().build_collator(model)
        return lambda batches: collate([segment for batch in batches for segment in batch])

    def get_training_defaults(self) -> dict[str, Any]:
        return super().get_training_defaults() | {"per_device_train_batch_size": 1}


class BiLstmCrfTask(PaddedTask):
    model_class = BiLstmCrfModel


class LatticeLstmTask(PaddedTask):
    model_class = LatticeLstmModel
    sizes: dict[str, int] = {}

    def build_model(self) -> Any:
        records = [*self.records, *self.corpus.get("unlabelled", ())]
        texts = ["".join(record["text"].split()) for record in records]
        if not is_chinese(texts):
            raise InputError("Lattice LSTM and LGN need Chinese text: their word list is jieba's.")
        matches = (
            (record["group"], [word for *_, word in find_dictionary_words(text)])
            for record, text in zip(self.records, texts, strict=False)
        )
        # Words seen once share a vector, which is then trained for the words that were never seen.
        words = build_vocabulary(matches, rule=self.privacy_rule, min_count=2)
        self.recipe = replace(self.recipe, config=self.recipe.config | self.sizes | {"words": words})
        model: Any = super().build_model()

        sentences = [rjieba.cut(sentence) for text in texts for sentence in text.split("。")]
        vectors = train_vectors(sentences, size=WORD_SIZE, seed=self.seed, sg=1, window=3)
        if known_words := [word for word in words if word in vectors]:
            initial = torch.from_numpy(vectors[known_words] - vectors.vectors.mean(0))
            rows = [model.network.backbone.lexicon.ids[word] for word in known_words]
            model.network.backbone.word_vectors.weight.data[rows] = (
                initial / initial.std() * model.network.embeddings.tokens.weight.data.std()
            )
        return model


class LgnTask(LatticeLstmTask):
    model_class = LgnModel
    sizes = {"hidden_size": 50}  # its authors' size
