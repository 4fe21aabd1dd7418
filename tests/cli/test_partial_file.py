import io
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from medlabel import text_chunks
from medlabel.cli.partial_file import PartialFile
from medlabel.labeller import Labeller
from tests.tiny import read_examples, write_records

COMMAND = "tag notes.jsonl --model tagger --output out.csv"
PARTIAL_PATH = Path("out.csv.partial")
TEXT_COUNT = 8


class LabellerSpy:
    """Records each labelled text, and calls `interrupt` before the fourth."""

    def __init__(self, monkeypatch):
        self.texts, self.interrupt = [], None
        label_texts = Labeller.label_texts

        def record_texts(labeller, texts, parameters):
            if self.interrupt and len(self.texts) == 3:
                interrupt, self.interrupt, self.texts = self.interrupt, None, []
                interrupt()
            self.texts += texts
            return label_texts(labeller, texts, parameters)

        monkeypatch.setattr(Labeller, "label_texts", record_texts)


@pytest.fixture
def spy(monkeypatch, tmp_path):
    monkeypatch.setattr(text_chunks, "CHARACTERS_PER_CHUNK", 1)
    notes = [{"id": str(index), "text": note["text"]} for index, note in enumerate(read_examples("tagger"))]
    write_records(tmp_path / "notes.jsonl", notes[:TEXT_COUNT])
    return LabellerSpy(monkeypatch)


@pytest.fixture
def interrupt_job(run_command, spy):
    def run_until_interrupt(command=COMMAND):
        spy.texts, spy.interrupt = [], lambda: signal.default_int_handler(signal.SIGINT, None)
        exit_code, _, stderr = run_command(command)
        assert exit_code == 130 and ".partial" in stderr and "--resume" in stderr

    return run_until_interrupt


@pytest.mark.parametrize("extension", ["jsonl", "csv", "html", "parquet"])
def test_resumed_output_equals_an_uninterrupted_one(run_command, interrupt_job, spy, extension):
    output = Path(f"out.{extension}")
    command = f"tag notes.jsonl --model tagger --output {output}"
    run_command(command)
    expected = output.read_bytes()
    output.unlink()

    interrupt_job(command)
    assert not output.exists() and Path(f"{output}.partial").stat().st_mode & 0o777 == 0o600
    assert run_command(f"{command} --resume")[0] == 0
    assert output.read_bytes() == expected and len(spy.texts) == TEXT_COUNT - 3
    assert list(Path().glob("out*")) == [output]


@pytest.mark.parametrize(("byte_count", "reused_count"), [(0, 0), (10, 0), (60, 0), (-20, 2), (-1, 2)])
def test_file_truncated_by_a_crash_resumes_from_its_complete_chunks(
    run_command, interrupt_job, spy, byte_count, reused_count
):
    run_command(COMMAND.replace("out.csv", "expected.csv"))
    interrupt_job()
    PARTIAL_PATH.write_bytes(PARTIAL_PATH.read_bytes()[:byte_count])
    assert run_command(f"{COMMAND} --resume")[0] == 0
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert len(spy.texts) == TEXT_COUNT - reused_count


@pytest.mark.parametrize("change", ["the input", "the model", "--threshold"])
def test_changed_job_is_refused_with_resume_and_restarts_without(run_command, interrupt_job, spy, change):
    shutil.copytree("tagger", "copy")
    command = COMMAND.replace("tagger", "copy")
    interrupt_job(command)
    if change == "--threshold":
        command += " --threshold 0.2"
    else:
        with Path("notes.jsonl" if change == "the input" else "copy/context_rules.json").open("a") as file:
            file.write("\n")
    content = PARTIAL_PATH.read_bytes()
    exit_code, _, stderr = run_command(f"{command} --resume")
    assert exit_code == 1 and f"{change} changed" in stderr and PARTIAL_PATH.read_bytes() == content
    assert run_command(command)[0] == 0 and len(spy.texts) == TEXT_COUNT


@pytest.mark.parametrize(("line_indices", "expected_exit_code"), [(range(8), 0), ([0, 2, 1, 3], 1), ([0, 1], 1)])
def test_standard_input_is_checked_chunk_by_chunk(
    run_command, interrupt_job, monkeypatch, line_indices, expected_exit_code
):
    lines = Path("notes.jsonl").read_bytes().splitlines(keepends=True)
    command = COMMAND.replace("notes.jsonl", "-")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(lines))))
    interrupt_job(command)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(lines[index] for index in line_indices))))
    assert run_command(f"{command} --resume")[0] == expected_exit_code


def test_files_that_are_not_read_may_change_in_an_input_directory(run_command, interrupt_job, spy):
    command = COMMAND.replace("notes.jsonl", ".")
    interrupt_job(command)
    Path("job.log").write_text("Interrupted.")
    assert run_command(f"{command} --resume")[0] == 0 and len(spy.texts) == TEXT_COUNT - 3


def test_forgetting_resume_loses_no_work(run_command, interrupt_job, spy):
    interrupt_job()
    exit_code, _, stderr = run_command(COMMAND)
    assert exit_code == 0 and "Resuming" in stderr and len(spy.texts) == TEXT_COUNT - 3


def test_sigterm_keeps_the_finished_work(run_command, spy):
    spy.interrupt = lambda: os.kill(os.getpid(), signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        run_command(COMMAND)
    assert run_command(f"{COMMAND} --resume")[0] == 0 and len(spy.texts) == TEXT_COUNT - 3


def test_second_job_on_the_same_output_is_refused(run_command, spy):
    with PartialFile(Path("out.csv"), {}, is_strict=False):
        exit_code, _, stderr = run_command(COMMAND)
        assert exit_code == 1 and "Another job" in stderr and PARTIAL_PATH.exists()


def test_unrelated_file_with_the_partial_name_is_left_unchanged(run_command, spy):
    PARTIAL_PATH.write_text("id,text\n")
    assert run_command(COMMAND)[0] == 1 and PARTIAL_PATH.read_text() == "id,text\n"
