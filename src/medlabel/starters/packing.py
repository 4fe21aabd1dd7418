"""A tagger starter is a saved model made small: fp16 weights and no code. The coder is built at first use."""

import json
import re
import sys
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from ..building.coders import load_ready_coder
from ..modeling import DlacModel, FcnCrfModel
from ..modeling.migrations import FORMAT_VERSION

CODER_STARTER = "icd10-en"


# What each starter is trained on.
STARTERS = {
    "icd10-en": "the ICD-10-CM tabular list and invented, model-labelled notes",
    "clinical-en": "case reports (MACCROBAT), PubMed abstracts (BC5CDR, NCBI) and synthetic notes",
    "medical-zh": "Chinese medical questions and answers (cMedQANER) and synthetic records",
    "disease-en": "593 PubMed abstracts (the NCBI disease corpus)",
}


def get_starter_directory(name: str) -> Path:
    return Path(__file__).with_name(name)


def pack_starter(model: FcnCrfModel, directory: Path) -> None:
    """Write a trained tagger into `directory`, whose name becomes the starter's."""
    directory.mkdir(parents=True, exist_ok=True)
    model.tokenizer.save_pretrained(directory)
    # Indentation is over a third of this file.
    tokenizer_file = directory / "tokenizer.json"
    tokenizer_json = json.dumps(json.loads(tokenizer_file.read_bytes()), ensure_ascii=False, separators=(",", ":"))
    tokenizer_file.write_text(tokenizer_json, encoding="utf-8")
    weights = {
        name: weight.half() if weight.is_floating_point() else weight for name, weight in model.state_dict().items()
    }
    save_file(weights, directory / "weights.safetensors")
    for name, content in model.data_files.items():
        (directory / name).write_bytes(content)
    model.config.update({"format_version": FORMAT_VERSION, "data_files": sorted(model.data_files)})
    model.config.save_pretrained(directory)
    usage = rf'import medlabel\n\n\1 = medlabel.load("{directory.name}")'
    card = re.sub(r"# pip install .*\n.*\n\n(\w+) = pipeline.*", usage, model.card or "")
    card = re.sub(r"(?m)^(# |- name: ).*", rf"\g<1>{directory.name}", card, count=2)
    if model.config.chinese:
        card += "\nIts character vectors started from those of google-bert/bert-base-chinese (Apache-2.0).\n"
    (directory / "README.md").write_text(card, encoding="utf-8")


def unpack_starter(name: str) -> DlacModel | FcnCrfModel:
    """Return the starter `name` as a whole model."""
    _print_notice(name)
    if name == CODER_STARTER:
        return load_ready_coder()
    directory = get_starter_directory(name)
    saved_config = json.loads((directory / "config.json").read_bytes())
    state_dict = load_file(directory / "weights.safetensors")
    data_files = {file: (directory / file).read_bytes() for file in saved_config.get("data_files", ())}
    model = FcnCrfModel.from_saved_state(name, saved_config, state_dict, data_files, dtype=torch.float32)
    model.tokenizer = FcnCrfModel.tokenizer_class.from_pretrained(directory)
    model.card = (directory / "README.md").read_text(encoding="utf-8")
    return model


@cache
def _print_notice(name: str) -> None:
    trained_on = STARTERS[name]
    print(f"{name} is a starter, trained on {trained_on}. It is not for clinical decisions.", file=sys.stderr)
