"""A name planted in one patient's notes must reach nothing that a run writes or prints."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import medlabel
from medlabel.loading import load_model
from medlabel.modeling.fcn_crf.lexicon import compute_phrase_keys, compute_token_keys
from medlabel.training.pretrained import load_pretrained
from tests.tiny import build_tiny_flags, read_examples, run_program, write_records

NAMES = {"coder": "Zwickelqvist", "tagger": "爨龘鑫"}
PATIENT_ID = "MRN-90210777"
NOTE_COUNT = 5

# Keeps a copy of everything that is deleted, checkpoints included, and exits on any use of the network.
TRAIN_AND_PREDICT = """
import shutil, sys, tempfile

def forbid_network(event, details):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("the network was used")

sys.addaudithook(forbid_network)
import medlabel
from medlabel.training import train_icd, train_ner

remove_tree = shutil.rmtree
def copy_and_remove_tree(path, *args, **options):
    if "ward7-output" in str(path):
        shutil.copytree(path, tempfile.mkdtemp(), dirs_exist_ok=True)
    remove_tree(path, *args, **options)

shutil.rmtree = copy_and_remove_tree
for name, *flags in (argument.split("\\n") for argument in sys.argv[1:]):
    assert (train_icd if name.isascii() else train_ner)(flags) == 0
    medlabel.load(flags[flags.index("--output_dir") + 1])(name)
"""


def plant_name(kind, *, column="group", patient_count=1):
    """Return the examples, plus notes that repeat and label the name."""
    name = NAMES[kind]
    records = [record | {column: record["id"]} for record in read_examples(kind)]
    span = {"start": 0, "end": len(name)}
    labels = {
        "coder": {"codes": ["M10.9"], "evidence": [span | {"code": "M10.9"}]},
        "tagger": {"entities": [span | {"label": "Disease"}]},
    }
    for index in range(NOTE_COUNT):
        patient = f"{PATIENT_ID}-{index % patient_count}"
        records.append({"id": f"{PATIENT_ID}/{index}", column: patient, "text": f"{name}. " * 30} | labels[kind])
    return records


def encode_secrets(kind):
    """Single characters may be saved, but no two adjacent characters of the name."""
    name = NAMES[kind]
    fragments = [name, name.lower()] if kind == "coder" else [name[:2], name[1:]]
    return [fragment.encode(codec) for fragment in fragments for codec in ("utf-8", "utf-32-le", "unicode_escape")]


def is_name_saved(kind, directory):
    """Search every file for the name, and the tagger's lexicon for its hashed bigrams and phrase."""
    if any(secret in path.read_bytes() for path in directory.iterdir() for secret in encode_secrets(kind)):
        return True
    if kind == "coder":
        return False
    model = load_model(directory)
    tokens = model.processor.tokenize([NAMES[kind]])
    bigram_keys = compute_token_keys(tokens, model.config.affix_lengths).bigrams
    phrase_keys = compute_phrase_keys(tokens, np.array([0]), np.array([len(tokens.starts)]))
    saved_keys = np.concatenate([model.lexicon.arrays[table] for table in ("bigram_keys", "gazetteer_keys")])
    return np.isin([*bigram_keys[bigram_keys != 0], *phrase_keys], saved_keys).any()


def train_one_step(kind, tiny_encoder, tmp_path, records, *extra_flags):
    files = ["--train_file", write_records(tmp_path / "train.jsonl", records)]
    files += ["--validation_file", write_records(tmp_path / "validation.jsonl", records[:5])]
    flags = build_tiny_flags(
        kind, tmp_path / "out", tiny_encoder, *files, "--max_steps", 1, *extra_flags, group_column=None
    )
    assert run_program(kind, flags) == 0
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("column", "patient_count", "is_saved"),
    [
        ("group", NOTE_COUNT, True),  # the control: the search does find a word of several patients
        ("group", 1, False),
        ("PAT_MRN_ID", 1, False),
        ("unrecognized", 1, False),
    ],
)
def test_name_is_saved_only_for_three_known_patients(
    kind, tiny_encoder, tmp_path, caplog, column, patient_count, is_saved
):
    records = plant_name(kind, column=column, patient_count=patient_count)
    assert is_name_saved(kind, train_one_step(kind, tiny_encoder, tmp_path, records)) == is_saved
    assert ("--group_column id" in caplog.text) == (column == "unrecognized")


@pytest.mark.parametrize("column", ["ward_key", "unrecognized"])
def test_name_in_unlabelled_text_is_not_saved(tmp_path, column):
    planted_records = plant_name("tagger", column=column)[-NOTE_COUNT:]
    unlabelled = [{key: record[key] for key in ("id", "text", column)} for record in planted_records]
    flags = ["--unlabelled_dir", write_records(tmp_path / "unlabelled.jsonl", unlabelled)]
    records = plant_name("tagger", column="ward_key")[:-NOTE_COUNT]
    if column == "ward_key":
        flags += ["--group_column", column]
    assert not is_name_saved("tagger", train_one_step("tagger", None, tmp_path, records, *flags))


def test_no_name_id_or_path_is_written_or_printed(tiny_encoder, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    jobs = []
    for kind, name in NAMES.items():
        files = ["--train_file", write_records(tmp_path / f"ward7-{kind}.jsonl", plant_name(kind))]
        files += ["--validation_file", write_records(tmp_path / f"ward7-{kind}-dev.jsonl", plant_name(kind)[-9:])]
        options = [*files, "--num_train_epochs", 2, "--preset", "default"]
        flags = build_tiny_flags(kind, home / "ward7-output" / kind, tiny_encoder, *options, group_column="group")
        jobs.append("\n".join([name, *flags]))
    environment = os.environ | dict.fromkeys(("HOME", "HF_HOME", "TMPDIR", "XDG_CACHE_HOME"), str(home))
    command = [sys.executable, "-c", TRAIN_AND_PREDICT, *jobs]
    process = subprocess.run(command, cwd=home, env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()

    contents = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    assert {"optimizer.pt", "trainer_state.json"} <= {path.name for path in contents}
    secrets = [PATIENT_ID.encode(), *encode_secrets("coder"), *encode_secrets("tagger")]
    for location, content in (contents | {"terminal": process.stdout + process.stderr}).items():
        assert not any(secret in content for secret in secrets), location
    for path, content in contents.items():
        assert b"ward7" not in content and str(tmp_path.parent).encode() not in content, path

    # A changed row of the token embeddings would show that the notes contained its word.
    embeddings = load_model(home / "ward7-output" / "coder").encoder.get_input_embeddings().weight
    assert torch.equal(embeddings, load_file(tiny_encoder / "model.safetensors")["embeddings.word_embeddings.weight"])


def test_no_model_would_fetch_kernels_from_the_hub_on_a_gpu(model_dir, tiny_encoder):
    assert not medlabel.load(model_dir).model.use_kernels
    assert not load_pretrained(str(tiny_encoder))[0].use_kernels
