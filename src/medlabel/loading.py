"""Loads a model with the installed code, so that nothing in its directory is executed."""

from pathlib import Path
from typing import Any, Literal, overload

import torch

from .dataset_scripts.errors import InputError
from .dataset_scripts.terminology.code_systems import is_billable
from .hub_errors import explain_offline_errors
from .modeling import DlacConfig, DlacModel, FcnCrfModel
from .modeling.saved_files import SavedFiles
from .pipelines.pipeline_coding import CodingPipeline
from .pipelines.pipeline_tagging import TaggingPipeline
from .starters.packing import STARTERS, get_starter_directory, unpack_starter

Device = torch.device | str | int | None
_MODEL_CLASSES = {model_class.config_class.model_type: model_class for model_class in (DlacModel, FcnCrfModel)}


@overload
def load(
    source: Literal["icd10-en"], *, device: Device = None, compute: str | None = None, **hub_options: Any
) -> CodingPipeline: ...
@overload
def load(
    source: Literal["clinical-en", "disease-en", "medical-zh"],
    *,
    device: Device = None,
    compute: str | None = None,
    **hub_options: Any,
) -> TaggingPipeline: ...
@overload
def load(
    source: str | Path, *, device: Device = None, compute: str | None = None, **hub_options: Any
) -> CodingPipeline | TaggingPipeline: ...
def load(
    source: str | Path, *, device: Device = None, compute: str | None = None, **hub_options: Any
) -> CodingPipeline | TaggingPipeline:
    """Load a model and return its pipeline.

    Args:
        source: A model directory, a Hub repository id, or the name of a starter, such as "icd10-en".
        device: Defaults to the first accelerator, or else the CPU.
        compute: "fp32", "bf16" or "int8". Defaults to bf16 where the device supports it, and else to fp32.
        hub_options: Arguments of `from_pretrained`, such as `revision`, `subfolder`, `cache_dir` and `token`.

    Raises:
        InputError: `source` is not a medlabel model.
        ValueError: A file of the model is missing or damaged.
        ConnectionError: The model is not cached, and the Hub cannot be reached.
    """
    model = load_model(source, **hub_options)
    model.compute = compute
    pipeline_class = CodingPipeline if isinstance(model, DlacModel) else TaggingPipeline
    return pipeline_class(model, device=device)


def find_local_directory(source: str | Path) -> Path | None:
    """Return the directory of a saved model or of a packed starter, or None for anything else, such as a Hub id."""
    directory = Path(source).expanduser()
    if (directory / "config.json").is_file():
        return directory
    return get_starter_directory(str(source)) if source in STARTERS else None


def load_model(source: str | Path, **hub_options: Any) -> DlacModel | FcnCrfModel:
    """Return the model of `load`, without a pipeline."""
    directory = Path(source).expanduser()
    if (directory / (hub_options.get("subfolder") or "") / "config.json").is_file():
        source = directory
    elif source in STARTERS:
        return unpack_starter(str(source))
    elif directory.exists():
        raise InputError(f"{source} is not a whole model: it has no config.json.")
    elif not isinstance(source, str) or source.count("/") != 1 or directory.parent.exists():
        # A probable misspelling of a local path is not sent to the Hub.
        raise InputError(f"{source} is not a model directory, a Hub name, or a starter ({', '.join(STARTERS)}).")
    with explain_offline_errors(str(source)):
        model_type = SavedFiles(source, hub_options).read_config().get("model_type")
        if not isinstance(model_type, str) or model_type not in _MODEL_CLASSES:
            raise InputError(f"{source} is not a medlabel model: the model_type in its config.json is {model_type!r}.")
        model = _MODEL_CLASSES[model_type].from_pretrained(source, **hub_options)
    if isinstance(model, DlacModel) and model.config.unbillable_codes is None:  # formats 1 and 2 do not record them
        model.config.unbillable_codes = find_unbillable_codes(model.config)
    return model


def find_unbillable_codes(config: DlacConfig) -> list[str]:
    """Return the codes of a coder that the installed table of its code system does not list as billable."""
    if config.code_system not in ("icd9", "icd10", "icd10-who"):
        return []
    return [code for code in config.codes if not is_billable(code, config.code_system)]
