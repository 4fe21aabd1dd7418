"""Rerun the FCN-CRF paper's comparison (Pan and Tang 2022), by default with its settings.

    python -m benchmarks.fcn_crf_paper --dataset ruijin --data_dir DIR --output_dir OUT --folds 10

It prints the table of taggers and the decoder comparison, and draws depth.png and fused-layers.png in OUT.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.comparison import (
    Comparison,
    Row,
    build_table_parser,
    format_markdown_table,
    get_reported_score,
    take_fraction,
)
from benchmarks.taggers.crfsuite import ALGORITHMS, CrfSuiteTagger
from benchmarks.taggers.tasks import BertCrfTask, BiLstmCrfTask, LatticeLstmTask, LgnTask
from medlabel.dataset_scripts.splitting import split_into_folds
from medlabel.evaluation.tagging import score_entities
from medlabel.training.arguments import RunOptions
from medlabel.training.run import prepare_corpus, summarize_folds
from medlabel.training.tagger.presets import PRESETS
from medlabel.training.tagger.task import TaggerTask

PAPER_DEPTH = 7
ROWS = {
    "BiLSTM-CRF": Row(BiLstmCrfTask),
    "Lattice-LSTM": Row(LatticeLstmTask),
    "LGN": Row(LgnTask),
    "FCN-CRF": Row(TaggerTask),
}
COLUMNS = {"Precision": "precision", "Recall": "recall", "F1": "f1"}


def evaluate_crfsuite(comparison: Comparison) -> dict[str, Any]:
    """Return what `train` would, on the same splits. An epoch is one passive-aggressive pass."""
    flags, seed = comparison.flags, comparison.overrides.get("seed", 42)
    corpus = prepare_corpus(TaggerTask, comparison.options, seed)

    def fit_and_score(training: Any, *held_out: Any) -> list[dict[str, Any]]:
        start = time.process_time()
        tagger = CrfSuiteTagger.fit(take_fraction(training, flags.train_share), "pa")
        timing = {"seconds_per_epoch": (time.process_time() - start) / ALGORITHMS["pa"]["max_iterations"]}
        return [score_entities(records.to_list(), tagger(records["text"])) | timing for records in held_out]

    splits = [split for split in ("validation", "test") if split in corpus]
    metrics = dict(zip(splits, fit_and_score(corpus["train"], *map(corpus.get, splits)), strict=True))
    if flags.folds:
        held_out = [fit_and_score(*fold)[0] for fold in split_into_folds(corpus["train"], flags.folds, seed)]
        metrics["cross_validation"] = summarize_folds(held_out)
    return metrics


def evaluate_fcn(comparison: Comparison, depth: int = PAPER_DEPTH, fused: int | None = None, **config: Any) -> dict:
    # Only what differs from the paper's model is named, so that its run serves every table and plot.
    config |= {"num_layers": depth} if depth != PAPER_DEPTH else {}
    config |= {"fused_layers": fused} if fused not in (None, depth) else {}
    return comparison.find_best_run(f"FCN-CRF {config}", Row(TaggerTask, config), by="f1")


def plot_f1(path: Path, x_label: str, lines: Mapping[str, Mapping[int, Mapping[str, Any]]]) -> None:
    figure = Figure(figsize=(4.4, 3), layout="constrained")
    axes = figure.subplots()
    for name, runs in lines.items():
        points = [get_reported_score(metrics, "f1") for metrics in runs.values()]
        scores, spreads = ([100 * (value or 0) for value in values] for values in zip(*points, strict=True))
        axes.errorbar(list(runs), scores, spreads, marker="o", label=name)
        print(f"\n{x_label}, {name}:", ", ".join(f"{x}: {y:.1f}" for x, y in zip(runs, scores, strict=True)))
    axes.set(xlabel=x_label, ylabel="Strict F1", xticks=sorted({x for runs in lines.values() for x in runs}))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def run_ablations(comparison: Comparison, flags: argparse.Namespace) -> None:
    decoders = {"Transposed": evaluate_fcn(comparison), "Plain": evaluate_fcn(comparison, decoder="plain")}
    print(f"\nConvolutions in the decoder. {format_markdown_table(decoders, COLUMNS)}")
    by_depth = {depth: evaluate_fcn(comparison, depth) for depth in flags.depths}
    plot_f1(Path(flags.output_dir, "depth.png"), "Layers", {"all fused": by_depth})
    by_fused = {
        f"{depth} layers": {fused: evaluate_fcn(comparison, depth, fused) for fused in range(depth, 0, -2)}
        for depth in flags.fusing_depths
    }
    plot_f1(Path(flags.output_dir, "fused-layers.png"), "Fused layers", by_fused)


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_table_parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=["CRFsuite", *ROWS, "BERT-CRF"], default=["CRFsuite", *ROWS])
    parser.add_argument("--encoder", default="google-bert/bert-base-chinese", help="for BERT-CRF, not in the paper")
    parser.add_argument("--preset", choices=PRESETS, default="paper", help="every neural row's vectors and recipe")
    parser.add_argument("--embeddings", help="character vectors in word2vec's format; default: trained on the text")
    parser.add_argument("--depths", type=int, nargs="+", default=[3, 5, 7, 9, 11], help="for the depth plot")
    parser.add_argument("--fusing_depths", type=int, nargs="+", default=[5, 7, 9], help="for the fused-layer plot")
    parser.add_argument("--table_only", action="store_true", help="no decoder comparison and no plots")
    flags, training_flags = parser.parse_known_args(argv)
    shared = {name: getattr(flags, name) for name in ("dataset", "data_dir", "preset", "embeddings")}
    comparison = Comparison(flags, training_flags, RunOptions(output_dir="", **shared))
    rows = ROWS | {"BERT-CRF": Row(BertCrfTask, options={"encoder": flags.encoder})}
    results = {
        name: comparison.find_best_run(name, rows[name], by="f1") if name in rows else evaluate_crfsuite(comparison)
        for name in flags.rows
    }
    print(format_markdown_table(results, COLUMNS), flush=True)
    if not flags.table_only:
        run_ablations(comparison, flags)


if __name__ == "__main__":
    main()
