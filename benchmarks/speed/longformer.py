"""Longformer-base under the paper's head, against the stock Longformer under the same head.

Weights are random, since time does not depend on them. The tokenizer and the codes are the default coder's.
"""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import LongformerConfig, LongformerModel

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.coding import build_compute_rows, list_compute_modes
from benchmarks.speed.timing import Job, Row, measure_median_seconds
from medlabel.configuration.configuration_dlac import DlacConfig
from medlabel.modeling.dlac.modeling_dlac import DlacModel
from medlabel.modeling.runtime.precision import get_default_compute
from medlabel.pipelines.pipeline_coding import CodingPipeline
from medlabel.training.coder.collator import CodingCollator

TOKENS = 4096
LAYERS = 12
BASE = {"vocab_size": 50_265, "max_position_embeddings": 4098, "type_vocab_size": 1, "attention_window": 512}
PEER = "the stock Longformer under the same head, fp32"


def _add_global_attention(_: object, args: tuple, inputs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
    mask = torch.zeros_like(inputs["input_ids"])
    mask[:, 0] = 1
    return args, inputs | {"global_attention_mask": mask}


def build_longformer_coders(template: Any, **sizes: int) -> tuple[DlacModel, DlacModel]:
    """Return our coder and one with the stock encoder, with equal weights and `template`'s tokenizer and codes."""
    encoder = LongformerModel(LongformerConfig(**BASE | sizes))
    inherited = {name: getattr(template.config, name) for name in ("id2label", "prefix_ids", "suffix_ids")}
    reader = {"chunk_length": TOKENS, "chunk_overlap": 0, "max_length": TOKENS}
    ours = DlacModel(DlacConfig(encoder_config=encoder.config, head="paper", **inherited, **reader), encoder)
    stock: Any = copy.deepcopy(ours)
    encoder.load_state_dict(ours.encoder.state_dict())
    encoder.register_forward_pre_hook(_add_global_attention, with_kwargs=True)
    stock.network.encoder, stock.get_inference_encoder = encoder, lambda: encoder
    ours.tokenizer = stock.tokenizer = template.tokenizer
    return ours, stock


def build_training_step(model: DlacModel, note: str, compute: str) -> Job:
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1.41e-5, fused=True)
    collate, record = CodingCollator(model), {"text": note, "codes": model.config.codes[:3]}

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=compute == "bf16"):
            loss = model(**collate([record])).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def _time_prediction(template: Any, note: str) -> dict[str, float]:
    ours, stock = build_longformer_coders(template, num_hidden_layers=LAYERS)
    coders = {
        compute: CodingPipeline(copy.deepcopy(ours), device="cpu", compute=compute) for compute in list_compute_modes()
    }
    coders["peer"] = CodingPipeline(stock, device="cpu")
    return measure_median_seconds({name: partial(coder, note) for name, coder in coders.items()})


def _time_training(template: Any, note: str) -> dict[str, float]:
    ours, stock = build_longformer_coders(template, num_hidden_layers=LAYERS)
    steps = {compute: build_training_step(ours, note, compute) for compute in (get_default_compute("cpu"), "fp32")}
    return measure_median_seconds(steps | {"peer": build_training_step(stock, note, "fp32")})


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Row]:
    template = medlabel.load(get_model(inputs.MODELS["coder"]), device="cpu").model
    [note] = inputs.build_notes_of_length(
        inputs.read_documents("coder", data_dir), template.tokenizer, tokens=TOKENS, count=1
    )
    tokens, work = len(template.tokenizer(note)["input_ids"]), "Longformer-base + DLAC at 4,096 tokens"
    yield from build_compute_rows(
        f"{work}, predicting", PEER, _time_prediction(template, note), tokens, "one note per batch"
    )
    yield from build_compute_rows(
        f"{work}, training", PEER, _time_training(template, note), tokens, "one note per step"
    )
