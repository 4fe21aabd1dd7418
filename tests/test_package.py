"""The package as a whole: the direction of its imports, and its installation from a wheel."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

import medlabel
from tests.tiny import ROOT, SAMPLES, build_tiny_flags

ALLOWED_IMPORTS = {
    "configuration": {"configuration"},
    "modeling": {"configuration", "modeling"},
    "pipelines": {"configuration", "modeling", "pipelines"},
    "dataset_scripts": {"dataset_scripts"},
    "model_cards": {"model_cards"},
}
REMOTE_CODE_DEPENDENCIES = {
    "huggingface_hub",
    "numba",
    "numpy",
    "safetensors",
    "tokenizers",
    "torch",
    "torchcrf",
    "transformers",
}


def build_import_graph():
    """The modules that each module imports, at any depth of its code."""
    graph = {}
    for directory in (*ALLOWED_IMPORTS, "src/medlabel"):
        for path in (ROOT / directory).rglob("*.py"):
            parts = ["medlabel", *path.relative_to(ROOT).with_suffix("").parts]
            parts = parts[2:] if directory == "src/medlabel" else parts
            imported = graph[".".join(parts).removesuffix(".__init__")] = set()
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    imported |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1])))
    return graph


def test_imports_run_one_way_without_cycles():
    graph = build_import_graph()
    assert "medlabel.modeling.dlac.modeling_dlac" in graph["medlabel.modeling"]
    for module, imported in graph.items():
        directory = [*module.split("."), ""][1]
        if directory in ALLOWED_IMPORTS:
            assert {[*name.split("."), ""][1] for name in imported if name.startswith("medlabel")} <= ALLOWED_IMPORTS[
                directory
            ], module
        if directory in ALLOWED_IMPORTS["pipelines"]:
            libraries = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"medlabel"}
            assert libraries <= REMOTE_CODE_DEPENDENCIES, module
    TopologicalSorter(graph).prepare()


def test_pyproject_lists_every_package():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {module.rpartition(".")[0] or module for module in build_import_graph()} <= set(packages)


def test_type_checkers_see_every_export():
    nodes = ast.walk(ast.parse((ROOT / "src/medlabel/__init__.py").read_text()))
    assert {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname} == set(medlabel.__all__)


@pytest.mark.parametrize("name", medlabel.__all__)
def test_every_export_exists(name):
    assert getattr(medlabel, name).__name__ == name


IMPORT_SIDE_EFFECTS = """
import logging, os, threading
import torch, transformers.pipelines
from transformers import PreTrainedModel

def get_process_state():
    thread_counts = torch.get_num_threads(), threading.active_count()
    logging_state = transformers.logging.get_verbosity(), list(logging.root.handlers)
    return dict(os.environ), thread_counts, logging_state, torch.get_rng_state().tolist()

before, fork_hooks = get_process_state(), []
os.register_at_fork = lambda **hooks: fork_hooks.extend(hooks.values())
from medlabel import load
assert get_process_state() == before
assert not any("medlabel" in str(getattr(hook, "__module__", "")) for hook in fork_hooks)
"""


def test_import_does_not_change_the_process():
    process = subprocess.run([sys.executable, "-c", IMPORT_SIDE_EFFECTS], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


INSTALLED = """
import json, sys
import medlabel, medlabel.modeling
from medlabel.cli import main

assert medlabel.modeling.__file__.startswith(sys.argv[1])
for command, flags, text in json.loads(sys.argv[2]):
    assert not main([command, *flags])
    assert medlabel.load(flags[flags.index("--output_dir") + 1])(text)
assert medlabel.load("disease-en")("She has cystic fibrosis.")
assert "script" in medlabel.review([text], [[]], kind="entities")._repr_html_()
"""


def test_installed_from_a_git_url_it_trains_and_predicts(tmp_path, tiny_encoder):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "outputs", "*.egg-info", "__pycache__"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *step], cwd=source, check=True, capture_output=True)
    # pip builds the wheel and installs that.
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([*pip, f"git+{source.as_uri()}"], check=True, capture_output=True)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"medlabel", "bin"}
    assert sum(path.stat().st_size for path in (site / "medlabel" / "starters").rglob("*")) < 20e6

    programs = {"coder": "train-icd", "tagger": "train-ner"}
    jobs = [
        [command, build_tiny_flags(kind, kind, tiny_encoder), SAMPLES[kind][0]] for kind, command in programs.items()
    ]
    command = [sys.executable, "-c", INSTALLED, site, json.dumps(jobs)]
    process = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
