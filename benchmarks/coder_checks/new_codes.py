"""Codes that training never saw, given by description, beside plain matching of that description."""

import re
from typing import Any

import numpy as np

from medlabel.dataset_scripts.terminology.code_systems import get_description
from medlabel.modeling.dlac.words import split_phrase


def _normalize(text: str) -> str:
    return f" {' '.join(split_phrase(text))} "


def check_new_codes(coder: Any, notes: list[dict]) -> dict[str, float]:
    config = coder.model.config
    unseen = sorted({code for note in notes for code in note["codes"]} - set(config.codes))
    descriptions = {code: get_description(code, config.code_system) or code for code in unseen}
    gold = np.array([[code in note["codes"] for code in unseen] for note in notes])
    texts = [_normalize(note["text"]) for note in notes]

    def find_names(names: list[str]) -> np.ndarray:
        return np.array([[name in text for name in map(_normalize, names)] for text in texts])

    scores = coder.score_matrix([note["text"] for note in notes], codes=descriptions)
    shortened = [re.sub(r"\(.*?\)|,.*|\b(?:[Uu]nspecified|[Oo]ther)\b", "", name) for name in descriptions.values()]
    predictions = {
        "coder": scores >= config.threshold,
        "coder, top 5": scores >= np.sort(scores)[:, [-5]],
        "whole description": find_names(list(descriptions.values())),
        "description up to its comma, without filler": find_names(shortened),
    }
    figures: dict[str, float] = {"unseen codes": len(unseen)}
    for method, returned in predictions.items():
        true_positives = (returned & gold).sum()
        figures |= {
            f"{method}: recall": true_positives / gold.sum(),
            f"{method}: precision": true_positives / max(returned.sum(), 1),
        }
    return figures
