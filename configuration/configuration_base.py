"""The base class of both configs: migrates older formats on load, and resolves pipeline task aliases."""

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar

from transformers import PreTrainedConfig

_TASK_ALIASES = {"ner": "token-classification", "sentiment-analysis": "text-classification"}


class _CustomPipelines(dict[str, dict[str, Any]]):
    """Resolves task aliases without storing them: `pipeline()` infers the task only from a single entry."""

    def __contains__(self, task: object) -> bool:
        return super().__contains__(_TASK_ALIASES.get(str(task), task))

    def __getitem__(self, task: str) -> dict[str, Any]:
        return super().__getitem__(_TASK_ALIASES.get(task, task))


class MedlabelConfig(PreTrainedConfig):
    """`save_pretrained` of the model adds `format_version`, `checksums` and `data_files` to a saved config."""

    # Upgrades a saved config dict to the current format. The model class sets it, from its `migrations`.
    migrate_dict: ClassVar[Callable[[dict[str, Any]], dict[str, Any]]] = staticmethod(copy)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        config_dict = cls.migrate_dict(config_dict)
        if "custom_pipelines" in config_dict:
            config_dict["custom_pipelines"] = _CustomPipelines(config_dict["custom_pipelines"])
        return super().from_dict(config_dict, **kwargs)
