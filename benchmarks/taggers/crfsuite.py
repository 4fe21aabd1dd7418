"""A linear-chain CRF on sparse features: character n-grams for Chinese, words and shapes for English."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import pycrfsuite

Span = tuple[int, int]

ALGORITHMS: dict[str, dict[str, float]] = {
    "pa": {"max_iterations": 10},
    "lbfgs": {"max_iterations": 80, "c1": 0.05, "c2": 0.05},
}
# Line breaks are no tokens, so a hard-wrapped word stays whole.
SENTENCE = {"zh": re.compile(r"[^。！？]+[。！？]*"), "en": re.compile(r".+?(?:[.?!](?=\s+[A-Z])|\Z)", re.S)}
TOKEN = {"zh": re.compile(r"[^\r\n]"), "en": re.compile(r"[^\W\d_]+|\d+|\S")}
HAN = re.compile(r"[\u4e00-\u9fff]")


def extract_character_features(characters: list[str]) -> list[list[str]]:
    """Five characters, their four pairs and the middle three."""
    padded = ["^", "^", *characters, "$", "$"]
    return [
        [f"0{a}", f"1{b}", f"2{c}", f"3{d}", f"4{e}",
         f"5{a}{b}", f"6{b}{c}", f"7{c}{d}", f"8{d}{e}", f"9{b}{c}{d}"]
        for a, b, c, d, e in zip(padded, padded[1:], padded[2:], padded[3:], padded[4:], strict=False)
    ]  # fmt: skip


def get_word_shape(word: str) -> str:
    """'HbA1c' -> 'AaA0a'."""
    return re.sub(r"\d+", "0", re.sub(r"[A-Z]+", "A", re.sub(r"[a-z]+", "a", word)))


def extract_word_features(words: list[str]) -> list[list[str]]:
    """Five words, the pairs and shapes around the middle one, and its prefixes and suffixes."""
    lower = ["^", "^", *(word.lower() for word in words), "$", "$"]
    shapes = ["^", *map(get_word_shape, words), "$"]
    return [
        [
            f"word={word}",
            f"shape+length={shapes[i + 1]}{min(len(word), 6)}",
            *(f"lower{k}={lower[i + k]}" for k in range(5)),
            *(f"pair{k}={lower[i + k]} {lower[i + k + 1]}" for k in (1, 2)),
            *(f"shape{k}={shapes[i + k]}" for k in range(3)),
            *(f"prefix{k}={lower[i + 2][:k]}" for k in (2, 3, 4)),
            *(f"suffix{k}={lower[i + 2][-k:]}" for k in (2, 3, 4, 5)),
        ]
        for i, word in enumerate(words)
    ]


FEATURES = {"zh": extract_character_features, "en": extract_word_features}


def iterate_sentences(text: str, language: str) -> Iterator[tuple[list[Span], list[list[str]]]]:
    """Each sentence's token spans and token features."""
    for sentence in SENTENCE[language].finditer(text):
        spans = [token.span() for token in TOKEN[language].finditer(text, *sentence.span())]
        if spans:
            yield spans, FEATURES[language]([text[start:end] for start, end in spans])


def entities_to_tags(entities: list[dict], spans: list[Span]) -> list[str]:
    """BMES tags of one sentence. Of two overlapping entities the longer is kept."""
    tags = ["O"] * len(spans)
    nearby = [entity for entity in entities if entity["start"] < spans[-1][1] and entity["end"] > spans[0][0]]
    for entity in sorted(nearby, key=lambda entity: entity["start"] - entity["end"]):
        inside = [i for i, (start, end) in enumerate(spans) if start < entity["end"] and end > entity["start"]]
        if inside and all(tags[i] == "O" for i in inside):
            prefixes = "S" if len(inside) == 1 else f"B{'M' * (len(inside) - 2)}E"
            for i, prefix in zip(inside, prefixes, strict=True):
                tags[i] = f"{prefix}-{entity['label']}"
    return tags


def tags_to_entities(tags: list[str], spans: list[Span]) -> Iterator[tuple[int, int, str]]:
    """Well-formed runs only: CRFsuite can emit any sequence of tags."""
    open_label, open_start = None, 0
    for tag, (start, end) in zip(tags, spans, strict=True):
        prefix, label = tag[0], tag[2:]
        if prefix in "BS":
            open_label, open_start = label, start
        if prefix in "ES" and label == open_label:
            yield open_start, end, label
        if prefix not in "BM" or label != open_label:
            open_label = None


class CrfSuiteTagger:
    """Text in, entities out, in the form that the tagging pipeline returns (without scores)."""

    def __init__(self, weights: bytes, language: str) -> None:
        self.weights = weights
        self.language = language
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open_inmemory(self.weights)

    @classmethod
    def fit(cls, records: Iterable[Mapping[str, Any]], algorithm: str = "pa") -> Self:
        records = list(records)
        chinese = sum(bool(HAN.search(record["text"])) for record in records) > len(records) / 2
        language = "zh" if chinese else "en"
        trainer = pycrfsuite.Trainer(algorithm, ALGORITHMS[algorithm], verbose=False)
        trainer.set("feature.possible_transitions", True)
        for record in records:
            for spans, features in iterate_sentences(record["text"], language):
                trainer.append(features, entities_to_tags(record["entities"], spans))
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "model.crfsuite")
            trainer.train(str(path))
            return cls(path.read_bytes(), language)

    def save(self, directory: str | Path) -> None:
        Path(directory).mkdir(parents=True, exist_ok=True)
        Path(directory, "model.crfsuite").write_bytes(self.weights)
        Path(directory, "config.json").write_text(json.dumps({"language": self.language}))

    @classmethod
    def load(cls, directory: str | Path) -> Self:
        config = json.loads(Path(directory, "config.json").read_text())
        return cls(Path(directory, "model.crfsuite").read_bytes(), config["language"])

    def tag(self, text: str) -> list[Mapping[str, Any]]:
        return [
            {"entity_group": label, "word": text[start:end], "start": start, "end": end}
            for spans, features in iterate_sentences(text, self.language)
            for start, end, label in tags_to_entities(self.tagger.tag(features), spans)
        ]

    def __call__(self, texts: Iterable[str]) -> list[list[Mapping[str, Any]]]:
        return [self.tag(text) for text in texts]
