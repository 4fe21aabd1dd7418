"""Does the evidence fall on the annotators' spans, and does the score rest on it?"""

import random
import re
from statistics import mean
from typing import Any

import torch

from medlabel.modeling.dlac.network_dlac import encode_tokens
from medlabel.pipelines.evidence import expand_to_words

_DELETION_COUNT = 200


def _predict_correct_codes(coder: Any, notes: list[dict]) -> list[tuple[dict, list[dict]]]:
    results = coder([note["text"] for note in notes])
    return [
        (note, [code for code in codes if code["label"] in note["codes"]])
        for note, codes in zip(notes, results, strict=True)
    ]


@torch.no_grad()
def _find_most_attended(model: Any, text: str, labels: list[str]) -> list[tuple[int, int]]:
    """Return, by the paper's method, the word with the most attention from each code's description vector."""
    (inputs,) = model.processor([text])
    states = encode_tokens(model.get_inference_encoder(), inputs).float()
    queries = model.head.label_embeddings[[model.config.label2id[label] for label in labels]]
    tokens = (queries @ torch.nn.functional.normalize(states, dim=1).T).argmax(1)
    return [expand_to_words(text, start, end) for start, end in inputs["token_spans"][tokens].tolist()]


def _delete_spans(text: str, spans: list[tuple[int, int]]) -> str:
    return "".join(
        character for index, character in enumerate(text) if not any(start <= index < end for start, end in spans)
    )


def check_evidence(coder: Any, notes: list[dict]) -> dict[str, float]:
    correct = _predict_correct_codes(coder, notes)
    hits: dict[str, list[bool]] = {"top phrase": [], "raw attention": []}
    for note, codes in (pair for pair in correct if pair[1]):
        attended = _find_most_attended(coder.model, note["text"], [code["label"] for code in codes])
        for code, word in zip(codes, attended, strict=True):
            gold = [span for span in note["evidence"] if span["code"] == code["label"]]
            top = code["evidence"][0]
            for method, (start, end) in zip(hits, ((top["start"], top["end"]), word), strict=True):
                hits[method].append(any(start < span["end"] and span["start"] < end for span in gold))

    generator = random.Random(0)
    pairs = [(note["text"], code) for note, codes in correct for code in codes]
    sample = generator.sample(pairs, min(_DELETION_COUNT, len(pairs)))
    edited: dict[str, list[str]] = {"its evidence": [], "as many random words": []}
    for text, code in sample:
        words = [match.span() for match in re.finditer(r"\w+", text)]
        count = sum(len(re.findall(r"\w+", span["text"])) for span in code["evidence"])
        edited["its evidence"].append(_delete_spans(text, [(span["start"], span["end"]) for span in code["evidence"]]))
        edited["as many random words"].append(_delete_spans(text, generator.sample(words, count)))
    columns = [coder.labels.index(code["label"]) for _, code in sample]
    return {
        "correct codes": len(pairs),
        "words in the top phrase": mean(len(code["evidence"][0]["text"].split()) for _, code in pairs),
        **{f"{method} overlaps a gold span": mean(overlaps) for method, overlaps in hits.items()},
        f"mean score of {len(sample)} of them": mean(code["score"] for _, code in sample),
        **{
            f"without {deleted}": float(coder.score_matrix(texts)[range(len(texts)), columns].mean())
            for deleted, texts in edited.items()
        },
    }
