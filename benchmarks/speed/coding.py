"""The default coder against the same model in fp32 on padded chunks, and the fast preset against the default."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.timing import Row, compare, find_best_batch_size, measure_median_seconds
from medlabel.modeling.dlac.network_inputs import NetworkInputs, NoteFeatures
from medlabel.modeling.dlac.processing_dlac import DlacProcessor
from medlabel.modeling.runtime.precision import get_default_compute, has_int8
from medlabel.pipelines.pipeline_coding import CodingPipeline

NOTE_COUNT, FAST_NOTE_COUNT = 30, 80
FAST_MODEL = "codiesp-50-en-fast"


class PaddedChunkProcessor(DlacProcessor):
    """Cuts chunks of the full length, and pads each note's last one."""

    chunks_per_batch = 32

    def collate(self, batches: Sequence[NoteFeatures], device_type: str = "cpu") -> NetworkInputs:
        config, (features,) = self.config, batches
        capacity, overlap = config.chunk_length - config.special_token_count, config.chunk_overlap
        rows, is_output = [], []
        for note in np.split(features["token_ids"], features["token_counts"].cumsum()[:-1]):
            for start in range(0, max(len(note) - overlap, 1), capacity - overlap):
                chunk = note[start : start + capacity].tolist()
                rows.append(torch.tensor(config.prefix_ids + chunk + config.suffix_ids))
                positions = torch.arange(len(rows[-1])) - len(config.prefix_ids)
                is_output.append((positions >= overlap * (start > 0)) & (positions < len(chunk)))
        padded = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        network_inputs = super().collate(batches, device_type)
        network_inputs["encoder_batches"] = {
            "input_ids": list(padded.clamp(min=0).split(self.chunks_per_batch)),
            "attention_mask": list((padded >= 0).split(self.chunks_per_batch)),
            "token_indices": nn.utils.rnn.pad_sequence(is_output, batch_first=True).flatten().nonzero()[:, 0],
        }
        return network_inputs


def load_padded_coder(directory: Path) -> CodingPipeline:
    """Return the saved coder with padded chunks and the stock fp32 encoder."""
    model = medlabel.load(directory, device="cpu").model
    model.processor = PaddedChunkProcessor(model.config, model.tokenizer, model.context_detector, model.data_files)
    model.encoder.set_attn_implementation("sdpa")  # transformers' default
    model.get_inference_encoder = lambda: model.encoder
    return CodingPipeline(model, device="cpu")


def list_compute_modes() -> list[str]:
    """Return the precisions that are worth using on this processor, fastest first."""
    return list(dict.fromkeys([*(["int8"] if has_int8("cpu") else []), get_default_compute("cpu"), "fp32"]))


def build_compute_rows(work: str, peer: str, seconds: dict[str, float], token_count: int, note: str) -> Iterator[Row]:
    """Yield one row for each precision in `seconds`, against its "peer", with fp32 beside it."""
    for compute in [name for name in seconds if name not in ("peer", "fp32")] or ["fp32"]:
        times = seconds[compute], seconds["peer"], seconds["fp32"]
        yield Row(f"{work}, {compute}", peer, token_count, "tokens", *times, note)


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Row]:
    directory, documents = get_model(inputs.MODELS["coder"]), inputs.read_documents("coder", data_dir)
    notes, peer = documents[:NOTE_COUNT], load_padded_coder(directory)

    def run_peer(batch_size: int) -> None:
        peer.model.processor.chunks_per_batch = batch_size
        peer(notes[: NOTE_COUNT // 3])

    peer.model.processor.chunks_per_batch = batch_size = find_best_batch_size(run_peer, (8, 16, 32, 64))
    coders = {compute: medlabel.load(directory, device="cpu", compute=compute) for compute in list_compute_modes()}
    seconds = measure_median_seconds({name: partial(coder, notes) for name, coder in (coders | {"peer": peer}).items()})
    yield from build_compute_rows(
        "Default coder with evidence",
        "the same encoder and head, fp32, padded chunks",
        seconds,
        sum(map(len, peer.tokenizer(notes)["input_ids"])),
        f"{NOTE_COUNT} notes; the peer takes {batch_size} chunks per batch",
    )
    notes = documents[NOTE_COUNT : NOTE_COUNT + FAST_NOTE_COUNT]
    yield compare(
        "Fast coder with evidence",
        "the default coder, fp32",
        ours=partial(medlabel.load(get_model(FAST_MODEL), device="cpu"), notes),
        theirs=partial(coders["fp32"], notes),
        amount=len(notes),
        unit="notes",
    )
