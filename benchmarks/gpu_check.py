"""Checks medlabel on one GPU within eight minutes: `make gpu-check`. It needs no network and no corpus.

It runs the CUDA tests, trains each model briefly in bf16 and in fp16, and measures prediction throughput beside
pytorch-crf and the bare encoder. `--device cpu --tiny` is a smoke test of the check itself.
"""

import argparse
import contextlib
import faulthandler
import json
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

import medlabel
from benchmarks.speed.plain_taggers import PlainBiLstm, PlainTagger
from benchmarks.speed.tables import format_markdown_lines
from benchmarks.speed.timing import Row, compare, find_best_batch_size
from tests.tiny import EXAMPLES, ROOT, make_encoder, read_examples, run_program

TIMEOUT_SECONDS = 470
TEST_TIMEOUT_SECONDS = 150
MIN_F1 = 0.5  # on the synthetic examples; a run that has diverged scores far lower
MINILM_SIZES = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
EXAMPLES_PER_DOCUMENT = 30
PEER_BATCH_SIZES = (128, 1024)
ENCODER_CHUNK_LENGTH = 64
# The model, and the flags of each training run. The coder's switches from a frozen encoder to fine-tuning halfway.
RUNS = {
    "coder": ("coder", "--code_system icd10 --encoder {encoder} --config_overrides frozen_share=0.5"),
    "tagger": ("tagger", ""),
    "tagger-encoder": ("tagger", "--encoder {encoder}"),
}


def run_cuda_tests() -> str:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", "cuda or gpu", "tests/modeling"]
    subprocess.run(command, cwd=ROOT, timeout=TEST_TIMEOUT_SECONDS, check=True)
    return "passed"


def train_model(name: str, precision: str, directory: Path, options: argparse.Namespace) -> str:
    task, flags = RUNS[name]
    output_directory = directory / f"{name}-{precision}"
    arguments = ["--train_file", EXAMPLES[task], "--group_column", "id", "--output_dir", output_directory]
    arguments += [flag.format(encoder=directory / "encoder") for flag in flags.split()]
    arguments += [f"--{precision}", "--use_cpu", options.device == "cpu", "--disable_tqdm", True]
    arguments += ["--max_steps", 2 if options.tiny else 150, "--eval_strategy", "no", "--save_strategy", "no"]
    with contextlib.redirect_stdout(sys.stderr):
        if run_program(task, arguments):
            raise RuntimeError("Training failed.")
    metrics = json.loads((output_directory / "metrics.json").read_bytes())["validation"]
    f1 = metrics["micro_f1" if task == "coder" else "f1"]
    if f1 < MIN_F1 and not options.tiny:
        raise RuntimeError(f"Validation F1 is {f1:.3f}, expected at least {MIN_F1}.")
    return f"validation F1 {f1:.3f}"


def generate_documents(task: str, count: int) -> list[str]:
    texts = [record["text"] for record in read_examples(task)]
    return [
        "\n".join(
            texts[(index + offset * (1 + index // len(texts))) % len(texts)] for offset in range(EXAMPLES_PER_DOCUMENT)
        )
        for index in range(count)
    ]


def measure_tagger(directory: Path, options: argparse.Namespace) -> Row:
    tagger = medlabel.load(directory / "tagger-bf16", device=options.device)
    texts = generate_documents("tagger", 4 if options.tiny else 1000)
    peer = PlainTagger(PlainBiLstm, texts, tagger.model.config.num_labels).to(options.device)
    batch_size = find_best_batch_size(partial(peer.tag, texts), PEER_BATCH_SIZES)
    return compare(
        "Tagging, `context=False`",
        "`nn.LSTM` + pytorch-crf",
        ours=partial(tagger, texts, context=False),
        theirs=partial(peer.tag, texts, batch_size),
        amount=sum(map(len, texts)),
        unit="characters",
    )


def measure_coder(directory: Path, options: argparse.Namespace) -> Row:
    coder = medlabel.load(directory / "coder-bf16", device=options.device)
    texts = generate_documents("coder", 4 if options.tiny else 300)
    tokenizer = AutoTokenizer.from_pretrained(directory / "encoder")
    encoder = AutoModel.from_pretrained(directory / "encoder", dtype=torch.bfloat16, use_kernels=False)
    encoder.to(options.device)

    @torch.inference_mode()
    def encode(batch_size: int) -> float:
        chunking = {"max_length": ENCODER_CHUNK_LENGTH, "truncation": True, "return_overflowing_tokens": True}
        inputs = tokenizer(texts, padding=True, return_tensors="pt", **chunking)
        batches = zip(
            *(inputs[name].to(options.device).split(batch_size) for name in ("input_ids", "attention_mask")),
            strict=True,
        )
        return float(sum(encoder(*batch).last_hidden_state[0, 0, 0] for batch in batches))  # waits for the device

    return compare(
        "Coding, with evidence",
        "Tokenizer + bare encoder, bf16",
        ours=partial(coder, texts),
        theirs=partial(encode, find_best_batch_size(encode, PEER_BATCH_SIZES)),
        amount=len(texts),
        unit="notes",
    )


def list_steps(directory: Path, options: argparse.Namespace) -> Iterator[tuple[str, Callable[[], str | Row]]]:
    is_gpu = options.device != "cpu"
    if is_gpu:
        yield "CUDA tests", run_cuda_tests
    for precision in ("bf16", "fp16") if is_gpu else ("bf16",):
        for name in RUNS:
            yield f"Training {name} in {precision}", partial(train_model, name, precision, directory, options)
    yield "Tagger throughput", partial(measure_tagger, directory, options)
    yield "Coder throughput", partial(measure_coder, directory, options)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--tiny", action="store_true", help="use a tiny encoder, two steps and four documents")
    options = parser.parse_args(argv)
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device.")
    print(f"{torch.cuda.get_device_name() if options.device == 'cuda' else 'CPU'}, torch {torch.__version__}")

    failure_count = 0
    with tempfile.TemporaryDirectory() as directory:
        characters = {character for record in read_examples("tagger") for character in record["text"]}
        words = [character for character in characters if not character.isascii()]
        make_encoder(Path(directory, "encoder"), words=words, **({} if options.tiny else MINILM_SIZES))
        for name, run_step in list_steps(Path(directory), options):
            try:
                result = run_step()
            except Exception:  # report it, and run the remaining steps
                traceback.print_exc()
                result, failure_count = "FAILED", failure_count + 1
            print(
                f"{name}:",
                "\n".join(["", *format_markdown_lines([result])]) if isinstance(result, Row) else result,
                flush=True,
            )
    return int(failure_count > 0)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)
    sys.exit(main())
