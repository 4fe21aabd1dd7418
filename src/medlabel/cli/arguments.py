"""The commands and their flags. This module imports nothing heavy, so that `--help` is instant."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ..dataset_scripts.errors import InputError
from .building import add_arguments as add_build_coder_flags

API_KEY_VARIABLE = "MEDLABEL_API_KEY"
# For each task, the format that an extension of --output implies.
FORMATS_BY_EXTENSION = {
    "codes": {".jsonl": "jsonl", ".csv": "csv", ".html": "html", ".parquet": "parquet", ".ndjson": "fhir"},
    "entities": {".jsonl": "jsonl", ".csv": "csv", ".html": "html", ".parquet": "parquet"},
}
_OTHER_FORMATS = {"codes": ["fhir-bundle"], "entities": ["label-studio", "doccano", "brat"]}
_INPUT_HELP = (
    "documents (.txt, .docx, .html, .rtf, .pdf), tables (.csv, .tsv, .xlsx, .jsonl, .parquet), FHIR (.json, .ndjson),"
    " or directories of them; - is standard input"
)
_MODEL_HELP = "a directory, a Hub repository or a starter"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`).")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Its `entry_point` option is the `module:function` that runs the chosen command."""
    parser = _Parser(
        prog="medlabel",
        **_format_help("ICD codes and medical entities from clinical text.", "code notes.csv --output review.html"),
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(entry_point: str, summary: str, example: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        subparser = commands.add_parser(example.split()[0], help=summary, **_format_help(description, example))
        subparser.set_defaults(entry_point=entry_point)
        return subparser

    _add_code_flags(
        add_command(
            ".labelling:label_inputs", "give each note ICD codes, with evidence", "code notes.csv --output review.html"
        )
    )
    _add_tag_flags(
        add_command(
            ".labelling:label_inputs", "find the medical entities in each text", "tag notes/ --output entities.csv"
        )
    )
    _add_serve_flags(add_command(".serving:serve_models", "answer HTTP requests", "serve --port 8000"))
    _add_evaluate_flags(
        add_command(
            ".evaluating:evaluate_model",
            "score a model on labelled data",
            "evaluate --model my-coder --test_file test.csv --output report.html",
        )
    )
    add_build_coder_flags(
        add_command(
            ".building:build_coder",
            "build a coder from a code table, with no labelled notes",
            "build-coder --descriptions codes.xlsx --output_dir my-coder",
        )
    )
    _add_save_starter_flags(
        add_command(
            ".saving:save_starter",
            "save a starter as a complete model directory",
            "save-starter icd10-en --output_dir models/icd10-en",
        )
    )
    _add_publish_flags(
        add_command(
            ".publishing:publish_model", "upload a model to the Hugging Face Hub", "publish my-coder user/my-coder"
        )
    )
    commands.add_parser("train-icd", help="train a coder")
    commands.add_parser("train-ner", help="train a tagger")
    return parser


def _add_code_flags(parser: argparse.ArgumentParser) -> None:
    _add_labelling_flags(parser, "codes", "the icd10-en starter")
    parser.add_argument("--top_k", type=_make_integer_type(1), metavar="K", help="return each note's K best codes")
    parser.add_argument(
        "--precision",
        type=_parse_probability,
        metavar="P",
        help="return only codes that reached this precision in validation",
    )
    parser.add_argument("--evidence", type=_make_integer_type(0), metavar="N", help="spans for each code; 0 for none")
    parser.add_argument("--setting", choices=("inpatient", "outpatient"), help="default: inferred from each note")
    parser.add_argument("--fhir_system", metavar="URI", help="Coding.system in FHIR output; default: the model's")


def _add_tag_flags(parser: argparse.ArgumentParser) -> None:
    _add_labelling_flags(parser, "entities", "the clinical-en or medical-zh starter, by each text's script")
    # Negations are spelled as in transformers' HfArgumentParser.
    overlap = parser.add_mutually_exclusive_group()
    overlap.add_argument(
        "--allow_overlap", action="store_const", const=True, help="return nested entities; default: the model's setting"
    )
    overlap.add_argument(
        "--no_allow_overlap", dest="allow_overlap", action="store_const", const=False, help="return flat entities"
    )
    parser.add_argument(
        "--no_context", dest="context", action="store_const", const=False, help="leave out assertions and sections"
    )


def _add_labelling_flags(parser: argparse.ArgumentParser, task: str, default_model: str) -> None:
    formats = FORMATS_BY_EXTENSION[task]
    parser.set_defaults(task=task)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    parser.add_argument("--model", help=f"{_MODEL_HELP}; default: {default_model}")
    parser.add_argument(
        "--output", type=Path, help=f"a file ({', '.join(formats)}; .html is the review page); default: standard output"
    )
    parser.add_argument(
        "--output_format",
        choices=[*formats.values(), *_OTHER_FORMATS[task]],
        help="default: from the extension of --output, or jsonl",
    )
    parser.add_argument(
        "--resume", action="store_true", help="continue from OUTPUT.partial; refuse if the job has changed"
    )
    _add_input_flags(parser)
    parser.add_argument("--group_column", help="the column that holds the patient; `id` makes each text a patient")
    _add_device_flags(parser)
    _add_threshold_flag(parser)


def _add_serve_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        dest="models",
        metavar="MODEL",
        action="append",
        help=f"{_MODEL_HELP}; repeat it for a coder and a tagger; default: the starters",
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help=f"default: %(default)s; any but a loopback address needs {API_KEY_VARIABLE}"
    )
    parser.add_argument(
        "--port", type=_make_integer_type(0, 65535), default=8000, help="default: %(default)s; 0 picks a free port"
    )
    parser.add_argument(
        "--max_body_size",
        type=_make_integer_type(1),
        default=10_000_000,
        metavar="BYTES",
        help="a larger request gets 413; default: %(default)s",
    )
    parser.add_argument(
        "--max_pending_requests",
        type=_make_integer_type(1),
        default=256,
        metavar="N",
        help="further requests get 503; default: %(default)s",
    )
    parser.add_argument("--ssl_certfile", type=Path, metavar="PEM", help="serve HTTPS with this certificate")
    parser.add_argument("--ssl_keyfile", type=Path, metavar="PEM", help="the certificate's private key")
    _add_device_flags(parser)


def _add_evaluate_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help=_MODEL_HELP)
    parser.add_argument("--test_file", required=True, type=Path, help="labelled data, as for --train_file")
    parser.add_argument("--output", type=_parse_report_path, help="a report (.html) or all scores (.json)")
    parser.add_argument("--codes_file", help="a table of codes, joined to --test_file on the id")
    parser.add_argument("--codes_column", help="the column that holds the codes")
    parser.add_argument(
        "--known_codes_only", action="store_true", help="ignore gold codes that the model lacks; default: misses"
    )
    _add_input_flags(parser)
    _add_device_flags(parser)
    _add_threshold_flag(parser)


def _add_save_starter_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="icd10-en, clinical-en, disease-en or medical-zh")
    parser.add_argument("--output_dir", required=True, type=Path, help="a new or empty directory")


def _add_publish_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model_directory", metavar="OUT", help="a trained model's directory")
    parser.add_argument("repo_id", metavar="REPO_ID", help="user/name; log in first with `hf auth login`")
    parser.add_argument("--hub_public", action="store_true", help="allow a public repository; default: private")


def _add_input_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--text_column", help="the column that holds the text")
    parser.add_argument("--id_column", help="the column that holds the id")
    parser.add_argument("--encoding", help="of the input files; default: detected")


def _add_device_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1 and so on; default: a GPU if there is one")
    parser.add_argument("--compute", choices=("fp32", "bf16", "int8"), help="default: bf16 where it is fast")


def _add_threshold_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threshold", type=_parse_probability, help="the lowest score returned; default: the model's")


def _format_help(description: str, example: str) -> dict[str, Any]:
    return {
        "description": f"{description}\n\nexample:\n  medlabel {example}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _parse_probability(value: str) -> float:
    with suppress(ValueError):
        if 0 <= float(value) <= 1:
            return float(value)
    raise argparse.ArgumentTypeError(f"must be a number from 0 to 1, got {value}")


def _make_integer_type(minimum: int, maximum: int | None = None) -> Callable[[str], int]:
    def parse_integer(value: str) -> int:
        if value.isdecimal() and int(value) >= minimum and (maximum is None or int(value) <= maximum):
            return int(value)
        bounds = f">= {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        raise argparse.ArgumentTypeError(f"must be an integer {bounds}, got {value}")

    return parse_integer


def _parse_report_path(value: str) -> Path:
    if Path(value).suffix.lower() not in (".html", ".json"):
        raise argparse.ArgumentTypeError(f"must end in .html or .json, got {value}")
    return Path(value)
