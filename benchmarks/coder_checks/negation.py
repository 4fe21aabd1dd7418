"""Sentences that deny a diagnosis or give it to a relative, beside their affirmed counterparts. English ICD-10."""

from statistics import mean
from typing import Any

DIAGNOSES = {
    "fever": "R50.9",
    "pneumonia": "J18.9",
    "diabetes": "E11.9",
    "hypertension": "I10",
    "anemia": "D64.9",
    "cough": "R05",
    "vomiting": "R11.10",
    "diarrhea": "R19.7",
    "headache": "R51",
    "hematuria": "R31.9",
    "dyspnea": "R06.00",
    "abdominal pain": "R10.9",
    "obesity": "E66.9",
    "asthma": "J45.909",
    "atrial fibrillation": "I48.91",
    "hypothyroidism": "E03.9",
}
TEMPLATE_PAIRS = {
    "denied": [
        ("No {}.", "{}."),
        ("The patient denies {}.", "The patient reports {}."),
        ("There was no evidence of {} on admission.", "There was evidence of {} on admission."),
    ],
    "ruled out": [
        ("{} was ruled out.", "{} was confirmed."),
        ("Further tests ruled out {}.", "Further tests showed {}."),
    ],
    "a relative's": [
        ("Her mother had {}.", "She had {}."),
        ("There is a family history of {}.", "There is a history of {}."),
    ],
}


def check_negation(coder: Any) -> dict[str, float]:
    """Return the fraction of sentences that get their diagnosis's code."""
    diagnoses = {name: code for name, code in DIAGNOSES.items() if code in coder.labels}

    def compute_coded_fraction(templates: tuple[str, ...]) -> float:
        cases = [(template.format(name), code) for template in templates for name, code in diagnoses.items()]
        results = coder([text[0].upper() + text[1:] for text, _ in cases], evidence=0)
        return mean(
            code in {result["label"] for result in codes} for (_, code), codes in zip(cases, results, strict=True)
        )

    figures: dict[str, float] = {"diagnoses": len(diagnoses)}
    for category, pairs in TEMPLATE_PAIRS.items():
        absent, affirmed = zip(*pairs, strict=True)
        figures |= {
            f"{category}: affirmed counterpart coded": compute_coded_fraction(affirmed),
            f"{category}: coded": compute_coded_fraction(absent),
        }
        ignored, coder.model.config.ignored_mentions = coder.model.config.ignored_mentions, []
        figures[f"{category}: coded with ignored_mentions=[]"] = compute_coded_fraction(absent)
        coder.model.config.ignored_mentions = ignored
    return figures
