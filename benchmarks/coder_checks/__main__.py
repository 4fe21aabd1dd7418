"""python -m benchmarks.coder_checks CHECK... --model DIRECTORY --data_dir CODIESP --language es"""

import argparse
from typing import Any

import medlabel

from .evidence import check_evidence
from .negation import check_negation
from .new_codes import check_new_codes


def check_precision(coder: Any, notes: list[dict]) -> dict[str, float]:
    """Return the precision and recall that `precision=` gives on `notes`."""
    results = coder([note["text"] for note in notes], precision=0.8, evidence=0)
    figures = {}
    for level, threshold in coder.model.config.precision_thresholds:
        if level in (0.9, 0.95):
            is_correct = [
                code["label"] in note["codes"]
                for note, codes in zip(notes, results, strict=True)
                for code in codes
                if code["score"] >= threshold
            ]
            figures[f"precision={level}: precision"] = sum(is_correct) / len(is_correct)
            figures[f"precision={level}: recall"] = sum(is_correct) / sum(len(note["codes"]) for note in notes)
    return figures | {"highest level supported": coder.model.config.precision_thresholds[-1][0]}


CHECKS: dict[str, Any] = {
    "evidence": check_evidence,
    "negation": lambda coder, _: check_negation(coder),
    "new-codes": check_new_codes,
    "precision": check_precision,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--dataset", default="codiesp")
    parser.add_argument("--language", default="en")
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    options = parser.parse_args()
    coder = medlabel.load(options.model)
    notes = medlabel.load_dataset(options.dataset, options.data_dir, language=options.language)[options.split].to_list()
    for check in options.checks:
        print(f"\n{check}")
        for name, value in CHECKS[check](coder, notes).items():
            print(f"  {name:60}{value:.4g}", flush=True)


if __name__ == "__main__":
    main()
