import json
from pathlib import Path

import pytest

from medlabel.cli import main


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys, coder_dir, tagger_dir):
    """Run a command in a directory that has `coder` and `tagger`, and return (exit code, JSON rows, stderr)."""
    monkeypatch.chdir(tmp_path)
    Path("coder").symlink_to(coder_dir)
    Path("tagger").symlink_to(tagger_dir)

    def run_and_capture(command):
        exit_code = main(command.split())
        stdout, stderr = capsys.readouterr()
        return exit_code, [json.loads(line) for line in stdout.splitlines()], stderr

    return run_and_capture
