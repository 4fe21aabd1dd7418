"""The life cycle of `--output_dir`: locked, checked, used for checkpoints, and finally filled with a whole model."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from filelock import FileLock, Timeout

from ..dataset_scripts.errors import InputError
from ..modeling.base import MedlabelPreTrainedModel

# safetensors, tokenizers and torch.save report a failed write in exceptions of their own, without an errno.
_DISK_FULL_MESSAGE = re.compile("No space left|quota exceeded|File too large|unexpected pos|file write failed")


class OutputDirectory:
    """A context manager that holds the directory's lock. The model is complete once config.json, moved last, exists.

    Args:
        path: The directory. If it is created and the run writes nothing, it is removed again.
        overwrite: Allow replacing a finished model, or another run's checkpoints.
        is_main_process: Only the main process of a distributed run takes the lock.

    Raises:
        InputError: Another run holds the lock, or the directory has contents that `overwrite` does not allow.
        OSError: The disk is full.
    """

    def __init__(self, path: str | Path, *, overwrite: bool, is_main_process: bool = True) -> None:
        self.path = Path(path)
        self.work_directory = self.path / "unfinished-run"
        self.overwrite = overwrite
        self._lock = FileLock(self.path / ".lock", timeout=0) if is_main_process else None
        self._created_directories = [path for path in (self.path, *self.path.parents) if not path.exists()]

    def __enter__(self) -> Self:
        if self.path.is_file():
            raise InputError(f"--output_dir {self.path} is a file.")
        if self._lock is not None:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise InputError(f"Another run is writing to {self.path}: choose another --output_dir.") from None
        if conflict := self._find_conflict():
            self._release()
            raise InputError(f"{self.path} {conflict}: choose another directory, or pass --overwrite_output_dir.")
        return self

    def __exit__(self, _: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._release()
        if isinstance(error, Exception) and _DISK_FULL_MESSAGE.search(str(error)):
            raise OSError(
                f"There is no disk space left to write {getattr(error, 'filename', None) or self.path}: "
                "free some, then repeat the command to resume."
            ) from error

    def _find_conflict(self) -> str | None:
        if self.overwrite:
            return None
        if (self.path / "config.json").exists():
            return "holds a finished model"
        existing_names = [name for name in ("README.md", "metrics.json") if (self.path / name).exists()]
        return f"has its own {existing_names[0]}" if existing_names and not self.work_directory.exists() else None

    def _release(self) -> None:
        if self._lock is None:
            return
        with suppress(OSError):  # unlinked while it is held, so that no other run locks a file that then disappears
            Path(self._lock.lock_file).unlink()
        self._lock.release()
        with suppress(OSError):
            for directory in self._created_directories:
                directory.rmdir()

    def can_resume(self, fingerprint: str) -> bool:
        """Return whether there are checkpoints of the run with this fingerprint."""
        fingerprint_file = self.work_directory / "fingerprint"
        if not any(self.work_directory.glob("*/checkpoint-*")):
            return False
        is_same_run = fingerprint_file.exists() and fingerprint_file.read_text() == fingerprint
        if is_same_run or self.overwrite:
            return is_same_run
        raise InputError(
            f"{self.path} holds an unfinished run with other settings or data: "
            "repeat its command to resume it, or pass --overwrite_output_dir."
        )

    def start(self, fingerprint: str) -> None:
        """Create an empty work directory that only its owner can read."""
        if self.work_directory.exists():
            shutil.rmtree(self.work_directory)
        self.work_directory.mkdir(parents=True, mode=0o700)
        (self.work_directory / "fingerprint").write_text(fingerprint)

    def finish(self, model: MedlabelPreTrainedModel, metrics: dict[str, Any] | None = None) -> None:
        """Save `model` and `metrics` in a staging directory, move them into place, and delete the work directory."""
        staging_directory = self.work_directory / "finished"
        model.save_pretrained(staging_directory)
        if metrics is not None:
            metrics_json = json.dumps(metrics, indent=2, ensure_ascii=False)
            (staging_directory / "metrics.json").write_text(metrics_json, encoding="utf-8")
        self._remove_previous_model()
        for file in sorted(staging_directory.iterdir(), key=lambda file: file.name == "config.json"):
            file.replace(self.path / file.name)
        shutil.rmtree(self.work_directory)

    def _remove_previous_model(self) -> None:
        """Delete the files that the previous config lists: its word lists must not outlive it."""
        names = ["config.json", "metrics.json"]
        with suppress(OSError, ValueError, KeyError, TypeError):
            names += json.loads((self.path / "config.json").read_bytes())["checksums"]
        for name in names:
            (self.path / Path(name).name).unlink(missing_ok=True)
