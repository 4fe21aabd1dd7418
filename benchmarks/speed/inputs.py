"""Texts to time on: the corpora's unlabelled parts, on which no setting was scored."""

import re
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from medlabel.dataset_scripts.corpus import Corpus
from medlabel.dataset_scripts.loading import load_dataset

# By kind of model: the default model, its corpus, and the corpus's directory.
MODELS = {"coder": "codiesp-50-en", "tagger": "ruijin"}
_CORPORA = {"coder": ("codiesp-50", "codiesp"), "tagger": ("ruijin", "ruijin")}


def load_corpus(kind: str, data_dir: Path) -> Corpus:
    name, directory = _CORPORA[kind]
    return load_dataset(name, data_dir / directory)


def read_documents(kind: str, data_dir: Path) -> list[str]:
    return list(load_corpus(kind, data_dir)["unlabelled"]["text"])


def extract_short_texts(texts: list[str], count: int) -> list[str]:
    """Clauses of 10 to 40 characters. They repeat only once all have been used."""
    clauses = (clause.strip() for text in texts for clause in re.split(r"[.,;:。，；]", text))
    return list(islice(cycle(clause for clause in clauses if 10 <= len(clause) <= 40), count))


def build_long_text(texts: list[str], characters: int) -> str:
    joined = "\n\n".join(texts)
    return (joined * (characters // len(joined) + 1))[:characters]


def build_notes_of_length(texts: list[str], tokenizer: Any, *, tokens: int, count: int) -> list[str]:
    """Consecutive stretches of the texts, each of about `tokens` tokens and never more."""
    text = build_long_text(texts, 8 * tokens * count)
    words = [start for start, _ in tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).offsets]
    step = tokens - 8  # room for the special tokens, and for a word that the cut splits anew
    return [text[words[number * step] : words[(number + 1) * step]] for number in range(count)]
