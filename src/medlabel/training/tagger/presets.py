"""The tagger's recipes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

SMALL_CORPUS_TOKENS, LARGE_CORPUS_TOKENS = 150_000, 1_500_000


@dataclass(frozen=True, kw_only=True)
class Recipe:
    config: dict[str, Any] = field(default_factory=dict)  # what differs from `FcnCrfConfig`'s defaults
    arguments: dict[str, Any]  # `TrainingArguments`
    pretrained_characters: bool = True
    max_fused_layers: int | None = None  # sets `fused_layers` for any `num_layers`
    max_chinese_fused_layers: int | None = None  # the same for Chinese text
    standalone_rate: float = 0.1  # see `AugmentationRates`
    # Each of these has a value for a large corpus, then one for a small corpus: see `interpolate_by_size`.
    sized_config: dict[str, tuple[float, float]] = field(default_factory=dict)
    epochs: tuple[int, int] = (8, 20)
    batch_tokens: tuple[int, int] = (3000, 1400)
    swap_rate: tuple[float, float] = (0.15, 0.25)
    adversarial_fraction: tuple[float, float] = (0, 0)  # of the steps, the last ones, that add an adversarial pass


def interpolate_by_size(values: tuple[float, float], token_count: int) -> float:
    """Interpolate between a large corpus's value and a small one's, linearly in the logarithm of `token_count`."""
    return float(np.interp(np.log(token_count), np.log([SMALL_CORPUS_TOKENS, LARGE_CORPUS_TOKENS]), values[::-1]))


DEFAULT = Recipe(
    max_chinese_fused_layers=3,  # it trains faster and is as accurate; in English, fusing all layers is better
    adversarial_fraction=(0.5, 1),
    sized_config={"dropout": (0.1, 0.3), "input_dropout": (0.2, 0.4), "feature_dropout": (0.15, 0.05)},
    arguments={
        "learning_rate": 5e-3,
        "weight_decay": 0.05,
        "warmup_steps": 0.05,
        "adam_beta2": 0.99,
        "max_grad_norm": 0,
    },
)
FAST = replace(
    DEFAULT,
    config={
        "unit_size": 64,
        "pair_size": 32,
        "clue_size": 16,
        "hidden_size": 64,
        "num_layers": 3,
        "context_layers": [],
        "dropout": 0.1,
        "input_dropout": 0.2,
    },
    max_fused_layers=2,
    max_chinese_fused_layers=2,
    sized_config={},
    adversarial_fraction=(0, 0),
    epochs=(6, 20),
)
PAPER = Recipe(
    pretrained_characters=False,
    standalone_rate=0,
    swap_rate=(0, 0),
    config={
        "threshold": None,
        "chinese_spaces": False,
        "max_piece_length": 200,
        "unit_size": 100,
        "pair_size": 0,
        "clue_size": 0,
        "hidden_size": 200,
        "num_layers": 7,
        "dilations": [1],
        "residual": False,
        "context_layers": [],
        "dropout": 0.1,
        "input_dropout": 0.1,
        "feature_dropout": 0,
    },
    # The paper names no learning rate or batch size; this rate is Adam's own.
    arguments={
        "num_train_epochs": 20,
        "learning_rate": 1e-3,
        "weight_decay": 1e-8,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0,
    },
)
PRESETS = {"default": DEFAULT, "fast": FAST, "paper": PAPER}

# Chinese entities need little context, and batches of many short segments are steadier than of a few long ones.
CHINESE_SEGMENT_LENGTH = 160

# With --encoder this is the schedule, and the preset gives only the network.
# It has no adversarial pass: on an encoder that doubles a slow step, for little gain.
ENCODER = Recipe(
    arguments={"learning_rate": 3e-3, "warmup_steps": 0.1, "adam_beta2": 0.99},
    epochs=(2, 3),
    standalone_rate=0,
    swap_rate=(0, 0.1),
)
ENCODER_LEARNING_RATE_SCALE = 0.025
# On a large corpus word2vec's bigram vectors are good, and at the full rate would memorize the labels.
BIGRAM_LEARNING_RATE_SCALE = (0.3, 1.0)
