"""The base class of both models: saves weights, data files, tokenizer, code and card, and verifies them on load."""

import json
import re
import sys
import tempfile
from functools import cache, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from huggingface_hub import CommitInfo, HfApi
from huggingface_hub.errors import StrictDataclassError
from tokenizers import Tokenizer
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast

from .context.context_rules import RULES_FILENAME, validate_rules
from .context.detector import ContextDetector
from .hub_repository import prepare_repository
from .migrations import (
    FORMAT_VERSION,
    ConfigDict,
    DataFiles,
    Migration,
    StateDict,
    check_format_version,
    is_legacy_tokenizer_compatible,
    migrate_config,
    migrate_state,
)
from .remote_code import copy_code
from .runtime.precision import convert_precision, get_active_compute, get_default_compute
from .runtime.thread_pool import CACHE_LOCK, limit_threads, raise_mmap_threshold
from .saved_files import HUB_OPTIONS, TOKENIZER_FILE, WEIGHTS_PATTERN, SavedFiles, compute_checksum

AUTO_CLASS_BY_TASK = {
    "text-classification": "AutoModelForSequenceClassification",
    "token-classification": "AutoModelForTokenClassification",
}
_PUSH_OPTIONS = ("private", "token", "revision", "commit_message", "commit_description", "create_pr")
_LAST_LEGACY_FORMAT = 2  # without context rules or a checksum of the tokenizer


@cache
def _read_package_rules() -> str:
    return (Path(__file__).parent / "context" / RULES_FILENAME).read_text(encoding="utf-8")


@lru_cache(maxsize=8)
def _build_context_detector(rules_json: str) -> ContextDetector:
    """Models with the same rules share a detector, since compiling the rules takes longer than loading weights."""
    try:
        rules = json.loads(rules_json)
    except json.JSONDecodeError as error:
        raise ValueError(f"{RULES_FILENAME} is not valid JSON ({error}).") from None
    validate_rules(rules)
    return ContextDetector(rules)


def _get_flat_name(cls: type) -> str:
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


class MedlabelPreTrainedModel(PreTrainedModel):
    """A model that carries everything its results depend on.

    Attributes:
        tokenizer: Saved and loaded with the model.
        card: The text of README.md.
        context_rules_json: The text of context_rules.json, which users may edit. None selects the package's rules.
        data_files: Contents by file name. They are saved with checksums, and are set after `__init__` on load.
        compute: "fp32", "bf16" or "int8", for direct calls and pipelines that specify none. None selects by device.
    """

    pipeline_entry: ClassVar[tuple[str, str]]  # the task, and "module.Class" of its pipeline
    migrations: ClassVar[dict[int, Migration]] = {}  # keyed by the format that a step upgrades from
    tokenizer_class: ClassVar[type[PreTrainedTokenizerFast]] = PreTrainedTokenizerFast
    accepts_loss_kwargs = False  # the loss is a mean, so Trainer must divide it under gradient accumulation

    tokenizer: PreTrainedTokenizerFast = None
    card: str | None = None
    context_rules_json: str | None = None
    compute: str | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "migrations" in vars(cls):  # AutoConfig constructs the config before any model method runs
            cls.config_class.migrate_dict = staticmethod(partial(migrate_config, cls.migrations))

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.data_files: DataFiles = {}
        self._inference_modules: dict[tuple[int, str], tuple[list[tuple[int, int]], nn.Module]] = {}
        raise_mmap_threshold()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # `pipeline(task, model=<instance>)` ignores `custom_pipelines`, and offers no hook to select the class.
        if not torch.compiler.is_compiling() and sys._getframe(1).f_globals.get("__name__", "").startswith(
            "transformers.pipelines."
        ):
            raise TypeError(
                "The stock pipeline gives wrong results for this model. Pass its directory or Hub id instead of the "
                "instance, as in pipeline(model=PATH, trust_remote_code=True), or call model.to_pipeline()."
            )
        return super().__call__(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_inference_modules": {}}  # packed int8 weights cannot be pickled

    @property
    def context_detector(self) -> ContextDetector:
        """The detector of sections and assertions, for this model's rules."""
        return _build_context_detector(self.context_rules_json or _read_package_rules())

    def get_inference_module(self, module: nn.Module) -> nn.Module:
        """Return a submodule in the calling pipeline's precision. The copy is cached until the weights change."""
        compute = get_active_compute() or self.compute or get_default_compute(self.device)
        versions = [
            (weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in module.parameters()
        ]
        key = id(module), compute
        with CACHE_LOCK:
            if key not in self._inference_modules or self._inference_modules[key][0] != versions:
                with torch.inference_mode(False):
                    self._inference_modules[key] = versions, convert_precision(module, compute)
            return self._inference_modules[key][1]

    def train(self, mode: bool = True) -> Self:
        if mode:  # fused optimizers update weights without incrementing their version
            self._inference_modules = {}
        return super().train(mode)

    def to_pipeline(self, **options: Any) -> Any:
        """Return this model's pipeline. `options` are its arguments, such as `device` and `compute`."""
        module_name, _, class_name = self.pipeline_entry[1].partition(".")
        package = __package__.removesuffix(".modeling") + ".pipelines" * __package__.endswith(".modeling")
        return getattr(import_module(f"{package}.{module_name}"), class_name)(self, **options)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, *args: Any, **options: Any) -> Any:
        """Load a saved model of any format, with its tokenizer, data files and card.

        Raises:
            ValueError: A file is missing, invalid or not the one that was saved, or the format is too new.
        """
        source = pretrained_model_name_or_path
        files = SavedFiles(source, options)
        saved_config = files.read_config()
        if "format_version" not in saved_config:
            raise ValueError(f"{source} is not a medlabel model: its config.json has no format_version.")
        check_format_version(saved_config)
        checksums = saved_config.get("checksums", {})
        files.verify_checksums(checksums)
        data_files = {name: files.get_path(name).read_bytes() for name in saved_config.get("data_files", ())}
        tokenizer_path, _ = map(files.get_path, (TOKENIZER_FILE, "tokenizer_config.json"))
        try:
            tokenizer = cls.tokenizer_class.from_pretrained(source, **files.hub_options)
        except Exception as error:  # tokenizers raises the bare class
            raise files.create_error(f"{TOKENIZER_FILE} or tokenizer_config.json", "does not load") from error
        is_legacy = saved_config["format_version"] <= _LAST_LEGACY_FORMAT
        if is_legacy and not is_legacy_tokenizer_compatible(saved_config, Tokenizer.from_file(str(tokenizer_path))):
            raise files.create_error(TOKENIZER_FILE, "belongs to another model")
        with torch.inference_mode(False):
            state_dict = files.read_state_dict(checksums)
        returns_loading_info = options.pop("output_loading_info", False)
        options = {name: value for name, value in options.items() if name not in (*HUB_OPTIONS, "use_safetensors")}
        model = cls.from_saved_state(str(source), saved_config, state_dict, data_files, *args, **options)
        model.tokenizer = tokenizer
        model.card = files.read_text("README.md") if files.find_path("README.md") else None
        if not is_legacy:
            model.context_rules_json = files.read_text(RULES_FILENAME)
            try:
                _build_context_detector(model.context_rules_json)
            except ValueError as error:
                raise ValueError(f"{source} has invalid context rules: {error}") from None
        if not returns_loading_info:
            return model
        return model, {name: [] for name in ("missing_keys", "unexpected_keys", "mismatched_keys", "error_msgs")}

    @classmethod
    def from_saved_state(
        cls,
        name: str,
        saved_config: ConfigDict,
        state_dict: StateDict,
        data_files: DataFiles,
        *args: Any,
        **options: Any,
    ) -> Self:
        """Construct a model from saved contents of any format. Every loading route ends here.

        Args:
            name: The model's path or id, for error messages.
            saved_config: The parsed config.json.
            state_dict: The weights saved with it.
            data_files: The data files saved with it.
            options: Arguments of `PreTrainedModel.from_pretrained`, such as `dtype`, and config overrides.

        Raises:
            ValueError: The config is invalid, or does not match the weights.
        """
        if not isinstance(config := options.pop("config", None), PreTrainedConfig):
            try:
                config_dict = migrate_config(cls.migrations, saved_config)
                config, options = cls.config_class.from_dict(config_dict, return_unused_kwargs=True, **options)
            except (StrictDataclassError, TypeError, KeyError, AttributeError) as error:
                raise ValueError(f"{name} is damaged: config.json is invalid ({error.__cause__ or error}).") from error
        # With `use_kernels`, transformers would download and run code from the Hub on a GPU.
        options = {"use_kernels": False} | options | {"output_loading_info": True}
        with torch.inference_mode(False), limit_threads():
            try:
                state_dict, data_files = migrate_state(cls.migrations, saved_config, state_dict, data_files)
                model, loading_info = super().from_pretrained(
                    None, *args, config=config, state_dict=state_dict, **options
                )
            except (KeyError, RuntimeError) as error:
                raise ValueError(f"{name} is damaged: its weights do not match config.json ({error}).") from error
        if keys := sorted({*loading_info["missing_keys"], *loading_info["unexpected_keys"]}):
            raise ValueError(f"{name} is damaged: its weights do not match config.json ({keys[0]}).")
        model.name_or_path = model.config.name_or_path = name
        model.data_files = data_files
        return model

    def save_pretrained(
        self, save_directory: str | Path, is_main_process: bool = True, push_to_hub: bool = False, **options: Any
    ) -> None:
        """Write the whole model. With `push_to_hub`, also upload it to `repo_id`, as `push_to_hub()` does."""
        if not is_main_process:
            return
        directory = Path(save_directory)
        repo_id = options.pop("repo_id", directory.name)
        push_options = {name: options.pop(name) for name in _PUSH_OPTIONS if name in options}
        task, pipeline_name = self.pipeline_entry
        model_class: Any = next(cls for cls in type(self).__mro__ if "pipeline_entry" in vars(cls))
        model_name = _get_flat_name(model_class)

        directory.mkdir(parents=True, exist_ok=True)
        self.config.custom_pipelines = {task: {"impl": pipeline_name, "pt": ["AutoModel"], "type": "text"}}
        super().save_pretrained(directory, **options)
        checked_files = [*directory.glob(WEIGHTS_PATTERN)]
        for name, content in self.data_files.items():
            (directory / name).write_bytes(content)
            checked_files.append(directory / name)
        if self.tokenizer is not None:
            for name in ("local_files_only", "is_local", "name_or_path"):  # these describe the local machine
                self.tokenizer.init_kwargs.pop(name, None)
            self.tokenizer.save_pretrained(directory)
            checked_files.append(directory / TOKENIZER_FILE)
        if self.card is not None:
            (directory / "README.md").write_text(self.card, encoding="utf-8")
        (directory / RULES_FILENAME).write_text(self.context_rules_json or _read_package_rules(), encoding="utf-8")
        copy_code(directory, model_module=model_name.partition(".")[0], pipeline_module=pipeline_name.partition(".")[0])

        self.config.format_version = FORMAT_VERSION
        self.config.data_files = sorted(self.data_files)
        self.config.checksums = {path.name: compute_checksum(path) for path in checked_files}
        self.config.auto_map = {
            "AutoConfig": _get_flat_name(model_class.config_class),
            "AutoModel": model_name,
            AUTO_CLASS_BY_TASK[task]: model_name,
        }
        self.config.save_pretrained(directory)
        if push_to_hub:
            self.push_to_hub(repo_id, **push_options)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | None = None,
        revision: str | None = None,
        **commit_options: Any,
    ) -> CommitInfo:
        """Upload a fresh save, and nothing else.

        Args:
            repo_id: The repository. It is created if it does not exist.
            private: Only `False` creates a public repository, or uploads to an existing public one.
            token: The Hub token. Defaults to the stored login.
            revision: The branch. It is created if it does not exist.
            commit_options: Arguments of `HfApi.upload_folder`, such as `commit_message`.

        Raises:
            ValueError: The repository is public and `private` is not `False`.
        """
        api = HfApi(token=token)
        repo_id, _ = prepare_repository(api, repo_id, public=private is False)
        if revision is not None and not revision.startswith("refs/pr/"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        with tempfile.TemporaryDirectory() as directory:
            self.save_pretrained(directory)
            if self.card is not None:  # its usage example names the training output directory
                card = re.sub(r'model="[^"]*"(?=, trust_remote_code)', f'model="{repo_id}"', self.card)
                Path(directory, "README.md").write_text(card, encoding="utf-8")
            return api.upload_folder(repo_id=repo_id, folder_path=directory, revision=revision, **commit_options)
