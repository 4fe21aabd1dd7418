"""The flags of the two training programs. Nothing heavy is imported here, so that `--help` is instant."""

import argparse
import json
import re
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NoReturn, TypeVar, get_origin

from ..dataset_scripts.errors import InputError

_CODE_SYSTEMS = ("icd9", "icd10", "icd10-who", "icd10-cn", "other")


def _define_flag(help: str, default: Any = None, **argparse_options: Any) -> Any:
    return field(default=default, metadata={"help": help, **argparse_options})


@dataclass(kw_only=True)
class RunOptions:
    output_dir: str = _define_flag("directory for the model", required=True)
    dataset: str | None = _define_flag("a named corpus; needs --data_dir")
    data_dir: str | None = _define_flag("that corpus's directory")
    train_file: str | None = _define_flag("your own labelled file or directory")
    validation_file: str | None = _define_flag("default: a grouped part of the training data")
    test_file: str | None = _define_flag("scored once, at the end")
    unlabelled_dir: str | None = _define_flag("more text for the word or character vectors")
    text_column: str | None = _define_flag("the column that holds the text")
    id_column: str | None = _define_flag("the column that holds the id")
    group_column: str | None = _define_flag("the column of the patient; id if each text is of a different patient")
    encoding: str | None = _define_flag("of the input files; default: detected")
    preset: str = _define_flag("the recipe", "default", choices=("default", "paper", "fast"))
    model_name_or_path: str | None = _define_flag("continue training from this trained model or starter")
    encoder: str | None = _define_flag("a pretrained Hugging Face encoder")
    embeddings: str | None = _define_flag("vectors in word2vec's format; default: trained on your text")
    config_overrides: str | None = _define_flag("model settings, as name=value,name=value")
    patience: int | None = _define_flag("stop after this many validations without improvement", type=int)
    folds: int | None = _define_flag("add scores cross-validated over this many grouped folds", type=int)
    overwrite_output_dir: bool = _define_flag("replace what --output_dir holds", False, action="store_true")
    hub_public: bool = _define_flag("let --push_to_hub write to a public repository", False, action="store_true")

    def get_data_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `load_dataset`."""
        names = ("data_dir", "validation_file", "test_file", "unlabelled_dir", "encoding")
        return {name: getattr(self, name) for name in (*names, "text_column", "id_column", "group_column")}

    def parse_config_overrides(self, config_class: type) -> dict[str, Any]:
        """`--config_overrides` as keyword arguments of `config_class`. Values are JSON, or bare words."""
        setting_names = [name for cls in config_class.__mro__ for name in _list_config_fields(cls)]
        settings = {}
        for setting in filter(None, re.split(r",\s*(?=\w+=)", self.config_overrides or "")):
            name, _, value = setting.partition("=")
            if name not in setting_names:
                raise InputError(f"--config_overrides has no setting {name!r}; it has {', '.join(setting_names)}.")
            value = {"True": "true", "False": "false", "None": "null"}.get(value, value)
            try:
                settings[name] = json.loads(value)
            except json.JSONDecodeError:
                settings[name] = value
        return settings


def _list_config_fields(cls: type) -> list[str]:
    if cls.__module__.startswith("transformers."):
        return []
    annotations = getattr(cls, "__annotations__", {})
    return [name for name, annotation in annotations.items() if get_origin(annotation) is not ClassVar]


@dataclass(kw_only=True)
class CoderOptions(RunOptions):
    language: str | None = _define_flag("selects the encoder (default: from the text) and CodiEsp's text (default: en)")
    code_system: str | None = _define_flag("decides spelling and descriptions", choices=_CODE_SYSTEMS)
    codes_file: str | None = _define_flag("a table of codes, joined to --train_file on the id")
    codes_column: str | None = _define_flag("the column that holds the codes")
    descriptions: str | None = _define_flag("a table of code and description")
    top_codes: int | None = _define_flag("predict only this many of the most frequent codes", type=int)
    min_code_count: int | None = _define_flag("predict only codes with this many training notes", type=int)
    splits_dir: str | None = _define_flag("MIMIC-III's standard admission lists; default: downloaded")
    three_group_rule: bool = _define_flag(
        "save only terms of three groups, even on a published corpus", False, action="store_true"
    )

    def get_data_options(self) -> dict[str, Any]:
        names = ("code_system", "codes_file", "codes_column", "descriptions", "splits_dir")
        coder_options = {name: getattr(self, name) for name in (*names, "top_codes", "min_code_count")}
        return super().get_data_options() | coder_options | {"language": self.language or "en"}


Options = TypeVar("Options", bound=RunOptions)


def raise_input_error(message: str) -> NoReturn:
    """Replaces argparse's `error`, which prints the whole usage before its message."""
    raise InputError(message[0].upper() + message[1:].rstrip(".") + ".")


def parse_options(
    options_class: type[Options], argv: list[str] | None, *, description: str, example: str
) -> tuple[Options, list[str]]:
    """Return the parsed options, and the remaining flags, which are for `TrainingArguments`."""
    program = example.partition(" --")[0]
    parser: Any = argparse.ArgumentParser(
        usage=f"{program} (--train_file FILE | --dataset NAME --data_dir DIR) --output_dir OUT [options]",
        description=f"{description}\n\nexample:\n  {example}",
        epilog="Every flag of transformers' TrainingArguments works too, such as --num_train_epochs,\n"
        "--learning_rate, --bf16, --gradient_accumulation_steps, --seed and --push_to_hub.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.error = raise_input_error
    for option in fields(options_class):
        parser.add_argument(f"--{option.name}", default=option.default, **option.metadata)
    namespace, remaining_flags = parser.parse_known_args(argv)
    if (namespace.dataset is None) == (namespace.train_file is None):
        raise_input_error("give either --dataset or --train_file")
    for name, minimum in (("folds", 2), ("patience", 1), ("top_codes", 1), ("min_code_count", 1)):
        if (value := getattr(namespace, name, None)) is not None and value < minimum:
            raise_input_error(f"--{name} must be at minimum {minimum}, got {value}")
    return options_class(**vars(namespace)), remaining_flags


def parse_training_flags(argv: list[str]) -> dict[str, Any]:
    """Return only the `TrainingArguments` that the user typed, so that a recipe's defaults fill the rest."""
    from transformers import HfArgumentParser, TrainingArguments

    parser = HfArgumentParser(TrainingArguments, allow_abbrev=False)
    parser.error = raise_input_error
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    return vars(parser.parse_args(argv))
