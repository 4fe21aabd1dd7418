"""Rerun the DLAC paper's comparison (Feucht et al. 2021), by default with its encoders and settings.

    python -m benchmarks.dlac_paper --dataset mimic3-50 --data_dir DIR --output_dir OUT

It prints the table of three readers under two heads, JointLAAT and TransICD.
"""

from collections.abc import Sequence

from benchmarks.coders.tasks import JointLaatTask, TransIcdTask
from benchmarks.comparison import Comparison, Row, build_table_parser, format_markdown_table
from medlabel.training.arguments import CoderOptions
from medlabel.training.coder.encoders import PAPER_ENCODER
from medlabel.training.coder.task import CoderTask

COLUMNS = {
    "Macro AUC": "macro_auc",
    "Micro AUC": "micro_auc",
    "Macro F1": "macro_f1",
    "Macro F1, harmonic": "macro_f1_harmonic",
    "Micro F1": "micro_f1",
    "P@5": "precision_at_5",
}


def build_rows(encoder: str, long_encoder: str, chunk_length: int) -> dict[str, Row]:
    """At a `chunk_length` of 512 these are the paper's readers: 50 tokens of overlap, and 4,096 in all."""
    chunks = {"chunk_length": chunk_length, "chunk_overlap": chunk_length * 50 // 512}
    readers: dict[str, tuple[str, dict]] = {
        "BERT": (encoder, chunks | {"max_length": chunk_length}),
        "H-BERT": (encoder, chunks | {"max_length": None, "average_chunks": True}),
        "Longformer": (long_encoder, {"chunk_length": 8 * chunk_length, "max_length": 8 * chunk_length}),
    }
    pairs = {
        f"{reader}+{name}": Row(CoderTask, config | {"head": head}, {"encoder": source})
        for reader, (source, config) in readers.items()
        for name, head in (("LRC", "lrc"), ("DLAC", "paper"))
    }
    return pairs | {"TransICD": Row(TransIcdTask), "JointLAAT": Row(JointLaatTask)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_table_parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=build_rows("", "", 0), help="default: all")
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--long_encoder", default=PAPER_ENCODER)
    parser.add_argument("--chunk_length", type=int, default=512, help="scales all three readers")
    parser.add_argument("--language", default="en", help="CodiEsp's text: en or es")
    parser.add_argument("--splits_dir", help="MIMIC-III's standard admission lists; default: downloaded")
    flags, training_flags = parser.parse_known_args(argv)
    data = {name: getattr(flags, name) for name in ("dataset", "data_dir", "language", "splits_dir")}
    comparison = Comparison(flags, training_flags, CoderOptions(output_dir="", preset="paper", **data))
    table = build_rows(flags.encoder, flags.long_encoder, flags.chunk_length)
    results = {name: comparison.find_best_run(name, table[name], by="micro_f1") for name in flags.rows or table}
    print(format_markdown_table(results, COLUMNS))


if __name__ == "__main__":
    main()
