"""`python -m benchmarks.context --data_dir DATA`. medspaCy pins old libraries, so it gets its own environment."""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from itertools import chain
from pathlib import Path

from sklearn.metrics import f1_score

from medlabel.modeling.context.detector import detect_context, get_default_detector

from .datasets import Example, read_maccrobat, read_sentences

ASSERTIONS = ("absent", "family", "hypothetical", "possible", "historical")


def run_medlabel(examples: list[Example]) -> tuple[list[list[str]], float]:
    for text in ("No fever.", "Sin fiebre.", "无发热。"):  # compiles each language's rules
        detect_context(text, [])
    start = time.process_time()
    results = [detect_context(text, spans) for text, spans, _ in examples]
    seconds = time.process_time() - start
    return [[span["assertion"] for span in result] for result in results], seconds


def run_medspacy(examples: list[Example], environment: Path) -> tuple[list[list[str]], float]:
    python, directory = environment / "bin" / "python", Path(__file__).parent
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", directory / "requirements.txt"], check=True)
    request = json.dumps([example[:2] for example in examples]).encode()
    command = [python, "-P", directory / "medspacy_peer.py"]
    response = json.loads(subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True).stdout)
    return response["assertions"], response["seconds"]


def print_scores(name: str, examples: list[Example], predictions: list[list[str]], seconds: float) -> None:
    gold, predicted = [label for example in examples for label in example.assertions], list(chain(*predictions))
    labels = [label for label in ASSERTIONS if label in gold]
    scores = dict(zip(labels, f1_score(gold, predicted, labels=labels, average=None), strict=True))
    negation_errors = sum(
        (left == "absent") != (right == "absent") for left, right in zip(gold, predicted, strict=True)
    )
    rate = sum(len(example.text) for example in examples) / seconds
    cells = ", ".join(f"{label} {score:.3f}" for label, score in scores.items())
    print(f"  {name}: F1 {cells}; {negation_errors} negation errors in {len(gold)} spans; {rate:,.0f} characters/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds maccrobat/")
    parser.add_argument("--medspacy_dir", type=Path, default=Path("outputs/medspacy"), help="its virtual environment")
    options = parser.parse_args()
    detector, sentences = get_default_detector(), defaultdict(list)
    for example in read_sentences("test"):
        sentences[detector.detect_languages(detector.analyze(example.text).normalized_text)[-1]].append(example)
    datasets = {"MACCROBAT dev": read_maccrobat(options.data_dir / "maccrobat", "validation"), **sentences}
    for name, examples in datasets.items():
        print(name)
        print_scores("medlabel", examples, *run_medlabel(examples))
        if name not in ("es", "zh"):  # medspaCy's default rules are English
            print_scores("medspaCy", examples, *run_medspacy(examples, options.medspacy_dir))


if __name__ == "__main__":
    main()
