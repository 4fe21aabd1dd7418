"""Locates the files of a saved model, in a directory or on the Hub, and verifies their checksums."""

import fnmatch
import json
import zlib
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from transformers.utils import cached_file

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_PATTERN = "model*.safetensors"
_BLOCK_SIZE = 1 << 20


def compute_checksum(path: Path) -> int:
    """Return the CRC-32 of a file.

    Of tokenizer.json only the parts that determine the token ids count: `tokenizer.save_pretrained` also
    records the padding and truncation of the latest call.
    """
    if path.name == TOKENIZER_FILE:
        tokenizer = json.loads(path.read_bytes())
        parts = [tokenizer["model"], tokenizer["normalizer"], tokenizer["pre_tokenizer"]]
        return zlib.crc32(json.dumps(parts, sort_keys=True).encode())
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_SIZE):
            checksum = zlib.crc32(block, checksum)
    return checksum


class SavedFiles:
    """The files of one saved model. Every error names the model and the file."""

    def __init__(self, source: str | Path, options: dict[str, Any]) -> None:
        self.source = source
        self.hub_options = {name: options[name] for name in HUB_OPTIONS if options.get(name) is not None}

    def find_path(self, name: str) -> Path | None:
        if not isinstance(name, str) or Path(name).name != name:
            raise self.create_error("config.json", f"lists {name!r}, which is not a file name")
        path = cached_file(self.source, name, _raise_exceptions_for_missing_entries=False, **self.hub_options)
        return None if path is None else Path(path)

    def get_path(self, name: str) -> Path:
        if (path := self.find_path(name)) is None:
            raise ValueError(f"{self.source} is incomplete: {name} is missing.")
        return path

    def create_error(self, name: str, problem: str) -> ValueError:
        return ValueError(f"{self.source} is damaged: {name} {problem}.")

    def read_config(self) -> dict[str, Any]:
        """Return the parsed config.json."""
        if (Path(self.source) / self.hub_options.get("subfolder", "")).is_dir():
            path = self.get_path("config.json")
        else:  # this lookup raises the client's own error for an unknown or unreachable repository
            path = Path(cached_file(self.source, "config.json", **self.hub_options))
        try:
            config = json.loads(path.read_bytes())
        except ValueError as error:
            raise self.create_error("config.json", f"is not valid JSON ({error})") from None
        fields = {"checksums": dict, "data_files": list}
        if not isinstance(config, dict) or any(
            type(config.get(name, cls())) is not cls for name, cls in fields.items()
        ):
            raise self.create_error("config.json", "does not have the structure of a model config")
        return config

    def verify_checksums(self, checksums: dict[str, int]) -> None:
        for name, expected in checksums.items():
            path = self.get_path(name)
            try:
                actual = compute_checksum(path)
            except (ValueError, KeyError, TypeError):
                actual = None
            if actual != expected:
                raise self.create_error(name, "is not the file that was saved")

    def read_text(self, name: str) -> str:
        """Return the text of a file that users edit, which therefore has no checksum."""
        try:
            return self.get_path(name).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise self.create_error(name, "is not UTF-8 text") from None

    def read_state_dict(self, checksums: dict[str, int]) -> dict[str, Tensor]:
        state_dict: dict[str, Tensor] = {}
        for name in fnmatch.filter(checksums, WEIGHTS_PATTERN) or ["model.safetensors"]:
            try:
                state_dict |= load_file(self.get_path(name))
            except SafetensorError as error:
                raise self.create_error(name, f"does not load ({error})") from error
        return state_dict
