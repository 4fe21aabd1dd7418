import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard, constants

import medlabel
from medlabel.cli import main
from tests.hub_stand_in import TOKEN, Hub, Repository
from tests.tiny import EXAMPLES

TEXTS = ["Admitted with pneumonia. Known hypertension.", "患者有2型糖尿病，口服二甲双胍。"]
FILE_URL_PATH = "/{repo_id}/resolve/{revision}/{filename}"
ENTITIES = str(EXAMPLES["tagger"])


@pytest.fixture
def hub(monkeypatch):
    # Settings for the real Hub do not suit the stand-in: a very long timeout overflows the client's connect.
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    with Hub() as hub:
        # The client read its environment on import; these are for this process and its children.
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + FILE_URL_PATH)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield hub
        hub.shutdown()


@pytest.fixture
def run_directory(tagger_dir, tmp_path):
    directory = shutil.copytree(tagger_dir, tmp_path / "model")
    (directory / "checkpoint-5").mkdir()
    for name in ("predictions.jsonl", "notes.py", "training_args.bin", "checkpoint-5/model.safetensors"):
        (directory / name).write_text("SECRET")
    return directory


def publish_by_command(directory, public):
    return main(["publish", str(directory), "clinic/model", *["--hub_public"] * public])


def publish_by_training(directory, public, *extra_flags):
    flags = ["--push_to_hub", "--hub_model_id", "clinic/model", "--hub_token", TOKEN, *["--hub_public"] * public]
    data = ["--train_file", ENTITIES, "--model_name_or_path", str(directory), "--max_steps", "1"]
    return main(["train-ner", *data, "--output_dir", str(directory.parent / "trained"), *flags, *extra_flags])


def push_model(directory, public):
    medlabel.load(directory).model.push_to_hub("clinic/model", **({"private": False} if public else {}))


def push_pipeline(directory, public):
    medlabel.load(directory).push_to_hub("clinic/model", **({"private": False} if public else {}))


def save_pipeline(directory, public):
    options = {"private": False} if public else {}
    medlabel.load(directory).save_pretrained(directory, push_to_hub=True, repo_id="clinic/model", **options)


def save_model(directory, public):
    options = {"private": False} if public else {}
    medlabel.load(directory).model.save_pretrained(directory, push_to_hub=True, repo_id="clinic/model", **options)


PYTHON_ROUTES = [push_model, save_model, push_pipeline, save_pipeline]


@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("route", [publish_by_command, publish_by_training, *PYTHON_ROUTES])
def test_every_route_uploads_a_whole_model_and_nothing_else(route, public, hub, run_directory, tagger_dir, tmp_path):
    assert not route(run_directory, public)

    repository = hub.repositories["clinic/model"]
    assert repository.private is not public
    assert set(repository.files) == {path.name for path in tagger_dir.iterdir()} - {"metrics.json"}
    for secret in ("SECRET", TOKEN, str(tmp_path), str(tagger_dir), ENTITIES):
        assert not [name for name, content in repository.files.items() if secret.encode() in content]
    assert b'model="clinic/model"' in repository.files["README.md"]


@pytest.mark.parametrize("route", [publish_by_command, publish_by_training])
def test_an_existing_public_repository_is_refused_unless_asked(route, hub, run_directory, capsys):
    repository = hub.repositories["clinic/model"] = Repository(private=False)
    assert route(run_directory, public=False) == 1
    assert "clinic/model is public" in capsys.readouterr().err
    assert not repository.files and not (run_directory.parent / "trained").exists()
    assert route(run_directory, public=True) == 0 and repository.files


@pytest.mark.parametrize("route", PYTHON_ROUTES)
def test_python_routes_refuse_an_existing_public_repository(route, hub, run_directory):
    repository = hub.repositories["clinic/model"] = Repository(private=False)
    with pytest.raises(ValueError, match=r"is public.*private=False"):
        route(run_directory, public=False)
    assert not repository.files
    route(run_directory, public=True)
    assert repository.files


def test_hub_revision_selects_the_branch(hub, run_directory):
    assert publish_by_training(run_directory, False, "--hub_revision", "trial") == 0
    assert hub.repositories["clinic/model"].committed_branches == ["trial"]


def test_hub_options_reach_every_download(hub, tagger_dir, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    files = {f"tagger/{path.name}": path.read_bytes() for path in tagger_dir.iterdir()}
    hub.repositories["clinic/models"] = Repository(private=True, files=files)
    options = {"subfolder": "tagger", "cache_dir": tmp_path}
    with pytest.raises(ConnectionError, match="not in the cache"):
        medlabel.load("clinic/models", local_files_only=True, **options)
    expected = medlabel.load("clinic/models", token=TOKEN, **options)(TEXTS)
    hub.repositories.clear()
    assert any(expected) and medlabel.load("clinic/models", local_files_only=True, **options)(TEXTS) == expected


def test_an_existing_private_repository_stays_private_and_says_so(hub, tagger_dir, capsys):
    hub.repositories["clinic/model"] = Repository(private=True)
    assert publish_by_command(tagger_dir, public=True) == 0
    out, err = capsys.readouterr()
    assert out == f"{hub.url}/clinic/model\n" and "stays private" in err


def test_a_damaged_model_creates_no_repository(hub, run_directory):
    (run_directory / "model.safetensors").write_bytes(b"cut short")
    assert publish_by_command(run_directory, public=False) == 1 and not hub.repositories


def test_a_wrong_token_gets_one_sentence(hub, tagger_dir, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert publish_by_command(tagger_dir, public=False) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "hf auth login" in message


def test_the_uploaded_cards_usage_runs_without_medlabel(hub, coder_dir, tagger_dir, tmp_path):
    script = ["import json, sys", "sys.modules['medlabel'] = None"]
    for name, directory in {"coder": coder_dir, "tagger": tagger_dir}.items():
        assert main(["publish", str(directory), name]) == 0
        card = ModelCard(hub.repositories[f"clinic/{name}"].files["README.md"].decode())
        assert card.data.eval_results
        script += re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)
    script.append(f"print(json.dumps([coder({TEXTS[:1]}), tagger({TEXTS})]))")

    environment = os.environ | {"HF_HOME": str(tmp_path)}
    process = subprocess.run(
        [sys.executable, "-c", "\n".join(script)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    expected = [medlabel.load(coder_dir)(TEXTS[:1]), medlabel.load(tagger_dir)(TEXTS)]
    assert all(map(any, expected)) and json.loads(process.stdout.splitlines()[-1]) == expected
