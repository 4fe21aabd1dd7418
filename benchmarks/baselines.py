"""Train a peer that needs no neural network, choose its settings on validation data, and score it.

python -m benchmarks.baselines crfsuite --dataset ruijin --data_dir DIR --algorithms pa
python -m benchmarks.baselines regression --dataset codiesp-50 --language en --data_dir DIR
python -m benchmarks.baselines dictionary --dataset codiesp --language es --data_dir DIR
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from sklearn.model_selection import ParameterGrid

from benchmarks.coders.dictionary import DictionaryCoder
from benchmarks.coders.regression import RegressionCoder
from benchmarks.taggers.crfsuite import ALGORITHMS, CrfSuiteTagger
from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.splitting import split_by_group
from medlabel.evaluation.coding import find_best_threshold, score_codes
from medlabel.evaluation.tagging import score_entities

Records = list[dict]
Splits = dict[str, Records]


def get_texts(records: Records) -> list[str]:
    return [record["text"] for record in records]


def select_crfsuite(splits: Splits, algorithms: Sequence[str]) -> tuple[str, CrfSuiteTagger]:
    taggers = {algorithm: CrfSuiteTagger.fit(splits["train"], algorithm) for algorithm in algorithms}
    validation = splits["validation"]
    return max(taggers.items(), key=lambda item: score_entities(validation, item[1](get_texts(validation)))["f1"])


def tune_coder(splits: Splits, labels: list[str], fit: Callable, grid: Mapping[str, Sequence]) -> dict:
    """Return the settings and threshold with the best validation micro F1, and their scores on each split."""
    validation = splits["validation"]
    gold = np.array([[label in record["codes"] for label in labels] for record in validation])
    trials = []
    for settings in ParameterGrid(grid):
        coder = fit(splits["train"], labels, **settings)
        scores = coder.score_matrix(get_texts(validation))
        threshold = find_best_threshold(scores, gold)
        f1 = score_codes(validation, scores, labels, threshold=threshold)["micro_f1"]
        trials.append((f1, coder, settings, threshold))
    _, coder, settings, threshold = max(trials, key=lambda trial: trial[0])
    metrics = {
        name: score_codes(records, coder.score_matrix(get_texts(records)), labels, threshold=threshold, resamples=1000)
        for name, records in splits.items()
        if name != "train"
    }
    return {"settings": {**settings, "threshold": round(threshold, 3)}, "metrics": metrics}


def print_scores(settings: dict, metrics: dict[str, dict], keys: list[str]) -> None:
    print(", ".join(f"{name}={value}" for name, value in settings.items()))
    for split, scores in metrics.items():
        cells = []
        for key in keys:
            interval = scores.get("intervals", {}).get(key)
            cells.append(f"{key} {scores[key]:.4f}" + (" ({:.3f} to {:.3f})".format(*interval) if interval else ""))
        print(f"  {split:<11}", "  ".join(cells))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=["crfsuite", "regression", "dictionary"])
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--data_dir")
    parser.add_argument("--language", default="en", help="CodiEsp's text: en or es")
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--output_dir", help="where to save the CRFsuite model")
    options = parser.parse_args(argv)

    corpus = load_dataset(options.dataset, options.data_dir, language=options.language)
    if "validation" not in corpus:
        corpus["train"], corpus["validation"] = split_by_group(corpus["train"], 0.1, seed=0)
    splits = {name: corpus[name].to_list() for name in ("train", "validation", "test") if name in corpus}

    if options.peer == "crfsuite":
        algorithm, tagger = select_crfsuite(splits, options.algorithms)
        if options.output_dir:
            tagger.save(options.output_dir)
        evaluation_splits = {name: records for name, records in splits.items() if name != "train"}
        metrics = {
            name: score_entities(records, tagger(get_texts(records))) for name, records in evaluation_splits.items()
        }
        print_scores({"algorithm": algorithm}, metrics, ["precision", "recall", "f1"])
        return

    if corpus.code_set is None:
        parser.error(f"{options.peer} needs a corpus of coded notes")
    tune = partial(tune_coder, splits, list(corpus.code_set.codes))
    grid: Mapping[str, Sequence]
    keys = ["micro_f1", "macro_f1", "map"]
    if options.peer == "regression":
        grid = {"c": [1, 10, 100, 1000], "longest_ngram": [1, 2]}
        print_scores(**tune(RegressionCoder, grid), keys=keys)
    elif not any(record["evidence"] for record in splits["train"]):
        parser.error("the dictionary needs evidence spans, which CodiEsp has only with --language es")
    else:
        for published in (True, False):
            grid = {"published": [published], "count_nested": [False, True], "smoothing": [0, 0.3, 1]}
            print_scores(**tune(DictionaryCoder, grid), keys=keys)


if __name__ == "__main__":
    main()
