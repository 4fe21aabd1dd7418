"""Copies a model's source next to its weights, as the one flat directory that `trust_remote_code` needs."""

import re
from pathlib import Path

_PACKAGES = ("configuration", "modeling", "pipelines")
_RELATIVE_IMPORT = re.compile(r"^(\s*from \.)(?:\w*\.)*(\w+)(?= import)", re.MULTILINE)
_MANIFEST = "\n\nif False:  # Never run: transformers fetches what it sees imported, and saving needs it all.\n"


def _read_flat_source(module: str) -> str:
    directory, filename = Path(__file__).parent, f"{module}.py"
    path = directory / filename  # code that was loaded from a saved model is already flat
    if not path.exists():
        path = next(path for package in _PACKAGES for path in (directory.parent / package).rglob(filename))
    return _RELATIVE_IMPORT.sub(r"\1\2", path.read_text(encoding="utf-8")).partition(_MANIFEST)[0]


def copy_code(directory: Path, *, model_module: str, pipeline_module: str) -> None:
    """Write the two modules, and every module that they import, into `directory`."""
    sources: dict[str, str] = {}
    pending = [model_module, pipeline_module]
    while pending:
        if (module := pending.pop()) not in sources:
            sources[module] = _read_flat_source(module)
            pending += [name for _, name in _RELATIVE_IMPORT.findall(sources[module])]
    dependencies = sorted(sources.keys() - {model_module})
    sources[model_module] += _MANIFEST + "".join(f"    from .{module} import *\n" for module in dependencies)
    for module, source in sources.items():
        (directory / f"{module}.py").write_text(source, encoding="utf-8")
