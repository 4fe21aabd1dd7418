"""Upgrades the config, weights and data files of a model that an earlier release saved."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenizers import Tokenizer
from torch import Tensor

FORMAT_VERSION = 3
_LEGACY_TAGGER_VOCABULARY_SIZE = 65_536
_MIN_USED_EMBEDDINGS = 0.9  # fraction: some encoders pad their embedding table

ConfigDict = dict[str, Any]
StateDict = dict[str, Tensor]
DataFiles = dict[str, bytes]


@dataclass(frozen=True)
class Migration:
    """One step, from a format to the next. Each function receives its own copy of the first argument.

    Attributes:
        update_config: `(config_dict) -> config_dict`.
        update_weights: `(state_dict, old_config_dict) -> state_dict`. Must not modify tensors in place.
        update_data_files: `(data_files, old_state_dict, old_config_dict) -> data_files`.
    """

    update_config: Callable[[ConfigDict], ConfigDict] = lambda config: config
    update_weights: Callable[[StateDict, ConfigDict], StateDict] = lambda state_dict, config: state_dict
    update_data_files: Callable[[DataFiles, StateDict, ConfigDict], DataFiles] = lambda files, state_dict, config: files


def _iterate_steps(
    migrations: Mapping[int, Migration], config: ConfigDict
) -> Iterator[tuple[Migration, ConfigDict, ConfigDict]]:
    """Yield each pending step with the config before and after it. A format without a step needs no change."""
    for version in range(config.get("format_version", FORMAT_VERSION), FORMAT_VERSION):
        step = migrations.get(version, Migration())
        updated = step.update_config(copy.deepcopy(config)) | {"format_version": version + 1}
        yield step, config, updated
        config = updated


def check_format_version(config: ConfigDict) -> None:
    """Raise ValueError if the `format_version` of a parsed config.json is invalid, or newer than this release."""
    version = config.get("format_version", FORMAT_VERSION)
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"format_version in config.json must be a positive integer, got {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"config.json has format_version {version}, and this medlabel reads up to {FORMAT_VERSION}: upgrade it."
        )


def is_legacy_tokenizer_compatible(config: ConfigDict, tokenizer: Tokenizer) -> bool:
    """Return whether `tokenizer` fits a config of format 1 or 2, which has no checksum of it."""
    size = tokenizer.get_vocab_size()
    if "prefix_ids" not in config:  # a tagger
        return size == _LEGACY_TAGGER_VOCABULARY_SIZE
    embedding_count = config["encoder_config"].get("vocab_size", size)
    tokenizer.no_padding()
    special_ids = tokenizer.encode("").ids
    is_same_size = _MIN_USED_EMBEDDINGS * embedding_count <= size <= embedding_count
    return is_same_size and special_ids == config["prefix_ids"] + config["suffix_ids"]


def migrate_config(migrations: Mapping[int, Migration], config: ConfigDict) -> ConfigDict:
    """Return `config` in the current format.

    Args:
        migrations: The steps, keyed by the format that each upgrades from.
        config: The parsed config.json. Without a `format_version`, it is in the current format.

    Raises:
        ValueError: `format_version` is invalid, or newer than this release.
    """
    check_format_version(config)
    return [dict(config), *(updated for _, _, updated in _iterate_steps(migrations, config))][-1]


def migrate_state(
    migrations: Mapping[int, Migration], config: ConfigDict, state_dict: StateDict, data_files: DataFiles
) -> tuple[StateDict, DataFiles]:
    """Return the state dict and data files in the current format. `config` is the one saved with them."""
    for step, old_config, _ in _iterate_steps(migrations, config):
        data_files = step.update_data_files(dict(data_files), state_dict, old_config)
        state_dict = step.update_weights(dict(state_dict), old_config)
    return state_dict, data_files
