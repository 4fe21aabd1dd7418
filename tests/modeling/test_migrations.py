"""Models saved by earlier releases give the results that they gave."""

import json
import shutil

import pytest
from transformers import AutoConfig, AutoModel

import medlabel
from medlabel.modeling.migrations import FORMAT_VERSION, Migration, migrate_config, migrate_state
from tests.tiny import ROOT, assert_same_results

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("format-*/*"))
FIELDS_SINCE_FORMAT_3 = {"assertion", "section", "principal", "billable"}


def get_fixture_id(directory):
    return f"{directory.parent.name}-{directory.name}"


def assert_saved_results(actual, expected):
    def drop_new_fields(fields):
        return {name: value for name, value in fields.items() if name not in FIELDS_SINCE_FORMAT_3}

    assert_same_results(json.loads(json.dumps(actual), object_hook=drop_new_fields), expected)


@pytest.mark.parametrize("directory", FIXTURES, ids=get_fixture_id)
def test_saved_model_gives_saved_results(directory):
    expected = json.loads((directory / "expected.json").read_text(encoding="utf-8"))
    assert_saved_results(medlabel.load(directory, compute="fp32")(list(expected)), list(expected.values()))


@pytest.mark.parametrize("directory", FIXTURES, ids=get_fixture_id)
def test_auto_classes_migrate_and_save_the_current_format(directory, tmp_path):
    expected = json.loads((directory / "expected.json").read_text(encoding="utf-8"))
    config = AutoConfig.from_pretrained(directory, trust_remote_code=False)
    AutoModel.from_pretrained(directory, config=config, trust_remote_code=False).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_bytes())["format_version"] == FORMAT_VERSION
    assert_saved_results(medlabel.load(tmp_path, compute="fp32")(list(expected)), list(expected.values()))


@pytest.mark.parametrize(("name", "other_name"), [("coder", "tagger"), ("tagger", "coder")])
def test_another_models_tokenizer_is_refused(name, other_name, tmp_path):
    fixtures = ROOT / "tests" / "fixtures" / "format-2"
    directory = shutil.copytree(fixtures / name, tmp_path / name)
    shutil.copy(fixtures / other_name / "tokenizer.json", directory)
    with pytest.raises(ValueError, match=r"tokenizer\.json belongs to another model"):
        medlabel.load(directory)


def test_steps_run_in_order_and_see_the_config_before_their_update():
    migrations = {
        1: Migration(update_config=lambda config: config | {"size": config["size"] + 1}),
        2: Migration(
            update_config=lambda config: config | {"size": config["size"] * 10},
            update_weights=lambda weights, config: {f"new-{config['size']}": weights["old"]},
            update_data_files=lambda files, weights, config: files | {"moved": bytes([weights["old"]])},
        ),
    }
    saved_config = {"format_version": 1, "size": 1}
    assert migrate_config(migrations, saved_config) == {"format_version": FORMAT_VERSION, "size": 20}
    assert migrate_state(migrations, saved_config, {"old": 7}, {}) == ({"new-2": 7}, {"moved": b"\7"})
    assert saved_config == {"format_version": 1, "size": 1}
