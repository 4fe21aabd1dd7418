"""How the tests make small encoders and train small models."""

import json
import re
import string
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = {"coder": ROOT / "examples" / "notes.jsonl", "tagger": ROOT / "examples" / "entities.jsonl"}
SAMPLES = {
    "coder": ["Admitted with pneumonia. There is a history of type 2 diabetes.", "Treated for asthma."],
    "tagger": ["患者患有2型糖尿病，长期服用二甲双胍。", "建议复查血常规和心电图。"],
}


def read_examples(kind):
    return [json.loads(line) for line in EXAMPLES[kind].read_text(encoding="utf-8").splitlines()]


def write_records(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def make_encoder(directory, model_type="bert", *, words=(), **settings):
    """A random encoder whose vocabulary has the example notes' words and `words`, and letters for the rest."""
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    notes = " ".join(note["text"] for note in read_examples("coder"))
    words = {*words, *re.findall("[a-z]{2,}", notes.lower())}
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *letters]
    tokens += [f"##{letter}" for letter in letters] + sorted(words)
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = AutoConfig.for_model(model_type, vocab_size=len(tokens), pad_token_id=0, **sizes | settings)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(directory)
    return directory


def build_tiny_flags(kind, output_dir, encoder=None, *extra, group_column="id"):
    """Flags in `extra` override the earlier ones."""
    if kind == "coder":
        model_flags = [
            "--code_system",
            "icd10",
            "--num_train_epochs",
            "5",
            *(["--encoder", encoder] if encoder else []),
        ]
    else:
        model_flags = [
            "--preset",
            "fast",
            "--config_overrides",
            "hidden_size=32,unit_size=32,pair_size=16,clue_size=16",
        ]
    flags = ["--train_file", EXAMPLES[kind], "--output_dir", output_dir, "--disable_tqdm", "true", *model_flags]
    flags += [*(["--group_column", group_column] if group_column else []), *extra]
    return [str(flag) for flag in flags]


def run_program(kind, flags):
    from medlabel.training import train_icd, train_ner

    return (train_icd if kind == "coder" else train_ner)([str(flag) for flag in flags])


def train_tiny(kind, output_dir, encoder=None, *extra):
    assert run_program(kind, build_tiny_flags(kind, output_dir, encoder, *extra)) == 0
    return output_dir


def assert_same_results(actual, expected, tolerance=1e-3):
    """Pipeline results, equal but for the rounding of scores."""
    if isinstance(expected, float):
        assert abs(actual - expected) <= tolerance
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        assert_same_results([actual[key] for key in expected], list(expected.values()), tolerance)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_results(actual_item, expected_item, tolerance)
    else:
        assert actual == expected
