"""The training run that both models share: input errors, reports and crash recovery."""

import json
import os
import subprocess
import sys

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file
from transformers import TrainingArguments

import medlabel
from medlabel.training import trainer
from medlabel.training.output_directory import OutputDirectory
from tests.tiny import ROOT, SAMPLES, build_tiny_flags, read_examples, run_program, train_tiny, write_records

FIXED_CODES = ("--min_code_count", 1)  # skips the code table, which takes seconds to attach


class Killed(BaseException):
    pass


def read_weights(directory):
    return load_file(directory / "model.safetensors")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--train_file", "absent.jsonl"], "absent.jsonl"),
        (["--train_file", "empty.jsonl"], "empty.jsonl"),
        (["--text_column", "body"], "body"),
        (["--preset", "best"], "best"),
        (["--lr_scheduler_type", "wavy"], "wavy"),
        (["--epochs", "3"], "--epochs"),
        (["--folds", "1"], "--folds"),
        (["--config_overrides", "colour=red"], "colour"),
        (["--config_overrides", "dropout=much"], "dropout"),
        (["--dataset", "ruijin"], "either"),
    ],
)
def test_invalid_arguments_exit_before_training(kind, tiny_encoder, tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.jsonl").touch()
    assert run_program(kind, build_tiny_flags(kind, "out", tiny_encoder, *flags)) == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("error: ")
    assert cause in last_line
    assert not (tmp_path / "out").exists()


def test_finished_model_needs_the_overwrite_flag(kind, model_dir, tiny_encoder, capsys):
    before = (model_dir / "model.safetensors").read_bytes()
    assert run_program(kind, build_tiny_flags(kind, model_dir, tiny_encoder)) == 1
    assert "--overwrite_output_dir" in capsys.readouterr().err
    assert (model_dir / "model.safetensors").read_bytes() == before


def test_a_loss_that_is_not_finite_stops_the_run(kind, tiny_encoder, tmp_path, capsys):
    flags = ["--learning_rate", "1e38", "--config_overrides", "frozen_share=0"][: 4 if kind == "coder" else 2]
    assert run_program(kind, build_tiny_flags(kind, tmp_path / "out", tiny_encoder, *flags)) == 1
    assert "not finite" in capsys.readouterr().err
    assert not (tmp_path / "out" / "config.json").exists()


def test_model_without_correct_predictions_is_saved_with_a_warning(kind, tiny_encoder, tmp_path, caplog):
    empty = {"id": "1", "text": "Nothing.", "codes" if kind == "coder" else "entities": []}
    flags = ["--validation_file", write_records(tmp_path / "validation.jsonl", [empty]), "--max_steps", 1]
    directory = train_tiny(kind, tmp_path / "out", tiny_encoder, *flags)
    assert "predicts nothing" in caplog.text
    assert len(medlabel.load(directory)(SAMPLES[kind])) == 2


def test_folds_add_mean_and_standard_deviation(kind, tiny_encoder, tmp_path, capsys):
    directory = train_tiny(kind, tmp_path / "out", tiny_encoder, "--folds", 2, "--max_steps", 10)
    scores = json.loads((directory / "metrics.json").read_text())["cross_validation"][
        "micro_f1" if kind == "coder" else "f1"
    ]
    assert scores["mean"] == pytest.approx(sum(scores["folds"]) / 2)
    assert "over 2 folds" in capsys.readouterr().out


def kill_at_call(monkeypatch, owner, name, number):
    calls, original = iter(range(1, 10**6)), getattr(owner, name)

    def raise_at_call(*args, **options):
        if next(calls) == number:
            raise Killed
        return original(*args, **options)

    monkeypatch.setattr(owner, name, raise_at_call)


def test_killed_run_resumes_to_the_weights_of_an_uninterrupted_run(kind, tiny_encoder, tmp_path, monkeypatch, caplog):
    # With no best step, the last epoch's weights are the ones compared.
    monkeypatch.setattr(trainer, "find_best_step", lambda _: None)
    options = ["--num_train_epochs", 3, *(FIXED_CODES if kind == "coder" else ())]
    uninterrupted = train_tiny(kind, tmp_path / "uninterrupted", tiny_encoder, *options)
    flags = build_tiny_flags(kind, tmp_path / "out", tiny_encoder, *options)
    crash_points = [
        (trainer.LabelTrainer, "_save_rng_state", 2),  # in the middle of the second checkpoint
        (trainer.LabelTrainer, "training_step", 2),
        (trainer.LabelTrainer, "evaluate", 2),
        (OutputDirectory, "finish", 1),
        (type(tmp_path), "replace", 3),  # while the finished model is moved into place
    ]
    for owner, name, number in crash_points:
        with monkeypatch.context() as patch, pytest.raises(Killed):
            kill_at_call(patch, owner, name, number)
            run_program(kind, flags)
        assert not (tmp_path / "out" / "config.json").exists()
    assert run_program(kind, [*flags, "--seed", "1"]) == 1  # another run must not take over these checkpoints
    assert run_program(kind, flags) == 0
    assert caplog.text.count("Resuming") == len(crash_points)
    tolerance = 1e-4 if torch.cuda.is_available() else 0  # a GPU adds in no fixed order
    torch.testing.assert_close(read_weights(tmp_path / "out"), read_weights(uninterrupted), rtol=0, atol=tolerance)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {path.name for path in uninterrupted.iterdir()}


def test_early_stopping_keeps_the_best_epoch_through_a_resume(tiny_encoder, tmp_path, monkeypatch):
    from medlabel.training.coder.task import CoderTask

    scores, biases = iter([0.2, 0.6, 0.5, 0.4, 0.6]), []
    monkeypatch.setattr(
        CoderTask, "tune_thresholds", lambda _, model, *__: biases.append(model.head.bias.clone()) or next(scores)
    )
    flags = build_tiny_flags(
        "coder", tmp_path / "out", tiny_encoder, "--num_train_epochs", 9, "--patience", 2, *FIXED_CODES
    )
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at_call(patch, trainer.LabelTrainer, "evaluate", 4)
        run_program("coder", flags)
    assert run_program("coder", flags) == 0
    assert len(biases) == 5  # four epochs, and the final tuning
    assert torch.equal(medlabel.load(tmp_path / "out", device="cpu").model.head.bias, biases[1].detach().cpu())


def test_two_ranks_score_as_one_does(kind, tiny_encoder, tmp_path):
    validation = write_records(tmp_path / "validation.jsonl", read_examples(kind)[:41])
    flags = ["--validation_file", validation, "--use_cpu", "--num_train_epochs", 4, "--per_device_train_batch_size"]
    train_tiny(kind, tmp_path / "one", tiny_encoder, *flags, 4)
    script = ROOT / ("train_icd.py" if kind == "coder" else "train_ner.py")
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc_per_node=2",
    ]
    command = [*launcher, script, *build_tiny_flags(kind, tmp_path / "two", tiny_encoder, *flags, 2)]
    process = subprocess.run(
        command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, capture_output=True, text=True, timeout=400
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("Scores on the validation data") == 1
    one, two = (json.loads((tmp_path / name / "metrics.json").read_text())["validation"] for name in ("one", "two"))
    score = "micro_f1" if kind == "coder" else "f1"
    assert two["support"] == one["support"]
    assert two[score] == pytest.approx(one[score], abs=0.05)
    assert one[score] > 0.8


def test_second_run_on_one_directory_is_refused(tmp_path, capsys):
    with OutputDirectory(tmp_path / "out", overwrite=True):
        assert run_program("tagger", build_tiny_flags("tagger", tmp_path / "out", None, "--overwrite_output_dir")) == 1
        assert "Another run is writing" in capsys.readouterr().err
        assert (tmp_path / "out" / ".lock").exists()
    assert not (tmp_path / "out").exists()


def test_overwriting_removes_the_previous_models_data_files(tagger_dir, tmp_path):
    model = medlabel.load(tagger_dir).model
    for name in ("first.bin", "second.bin"):
        model.data_files = {name: b"terms"}
        with OutputDirectory(tmp_path, overwrite=True) as output:
            output.finish(model)
    assert [path.name for path in tmp_path.glob("*.bin")] == ["second.bin"]


def test_full_disk_is_named_and_the_run_can_be_repeated(tmp_path, capsys):
    resource = pytest.importorskip("resource")
    flags = build_tiny_flags("tagger", tmp_path / "out", None, "--max_steps", 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    original_save = trainer.LabelTrainer.save_model

    def save_on_full_disk(*args, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            original_save(*args, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer.LabelTrainer, "save_model", save_on_full_disk)
        assert run_program("tagger", flags) == 1
    assert "no disk space left" in capsys.readouterr().err
    assert run_program("tagger", flags) == 0


def test_several_gpus_without_a_launcher_do_not_use_data_parallel(kind, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingArguments, "n_gpu", property(lambda _: 2))
    monkeypatch.setattr(torch.nn.DataParallel, "__init__", lambda *_: pytest.fail("DataParallel was used"))
    train_tiny(kind, tmp_path / "out", tiny_encoder, "--max_steps", 1)


def test_uncached_encoder_offline_names_the_cause(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert run_program("coder", build_tiny_flags("coder", tmp_path / "out", "clinic/uncached-encoder")) == 1
    assert "Hub is offline or unreachable" in capsys.readouterr().err
