"""Saved models work through transformers alone, in a process that cannot import medlabel."""

import json
import os
import subprocess
import sys

import pytest
import torch
from transformers import pipeline

import medlabel
from medlabel.loading import load_model
from tests.tiny import SAMPLES, assert_same_results, train_tiny

WITHOUT_MEDLABEL = """
import json, sys
for name in ("medlabel", "gensim", "datasets", "evaluate", "opencc", "accelerate", "sklearn"):
    sys.modules[name] = None
import pandas, torch, transformers
from transformers import AutoModel, AutoTokenizer, pipeline

TASKS = {"coder": ("text-classification", "sentiment-analysis"), "tagger": ("token-classification", "ner")}
AUTO_CLASSES = {"coder": "AutoModelForSequenceClassification", "tagger": "AutoModelForTokenClassification"}
STOCK_OPTIONS = {"coder": {"function_to_apply": "sigmoid"}, "tagger": {"ignore_labels": ["O"], "stride": 8}}
REMOTE = {"trust_remote_code": True}


def check_model(kind, directory, texts):
    task, alias = TASKS[kind]
    model = AutoModel.from_pretrained(directory, **REMOTE)
    tokenizer = AutoTokenizer.from_pretrained(directory, **REMOTE)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    pipe = pipeline(task, model=directory, **REMOTE)

    def save_again():
        model.save_pretrained(kind)
        tokenizer.save_pretrained(kind)
        return pipeline(model=kind, **REMOTE)(texts)

    def use_task_class():
        task_model = getattr(transformers, AUTO_CLASSES[kind]).from_pretrained(directory, **REMOTE)
        return task_model(**inputs, return_dict=True).logits.tolist()

    def load_in_inference_mode():
        with torch.inference_mode():
            return pipeline(task, model=directory, **REMOTE)(texts)

    def assign_column():
        table = pandas.DataFrame({"text": texts}, index=[7, 3])
        table["result"] = pipe(table.text)
        return table.result.tolist()

    def use_stock_pipeline():
        try:
            return pipeline(task, model=model, tokenizer=tokenizer)(texts)
        except TypeError as error:
            return str(error)

    checks = {
        "logits": lambda: model(**inputs).logits.tolist(),
        "task_class": use_task_class,
        "task": lambda: pipe(texts),
        "alias": lambda: pipeline(alias, model=directory, local_files_only=True, **REMOTE)(texts),
        "saved_again": save_again,
        "inference_mode": load_in_inference_mode,
        "stock_options": lambda: pipe(texts, truncation=True, max_length=512, **STOCK_OPTIONS[kind]),
        "pandas": assign_column,
        "to_pipeline": lambda: model.to_pipeline()(texts),
        "stock_pipeline": use_stock_pipeline,
        "bfloat16": lambda: pipeline(task, model=directory, dtype=torch.bfloat16, **REMOTE)(texts),
        "float16": lambda: pipeline(task, model=directory, dtype=torch.float16, **REMOTE)(texts),
    }
    for name, check in checks.items():
        try:
            yield name, check()
        except Exception as error:
            yield name, {"error": repr(error)}


print(json.dumps({job[0]: dict(check_model(*job)) for job in json.loads(sys.argv[1])}))
"""


@pytest.fixture(scope="module")
def coder_dir(tmp_path_factory, tiny_encoder):
    """A coder with the default settings, which has the code table as well as a trained head."""
    return train_tiny("coder", tmp_path_factory.mktemp("models") / "coder", tiny_encoder)


@pytest.fixture(scope="module")
def remote_results(coder_dir, tagger_dir, tmp_path_factory):
    """The result of each check, by model, from one process that cannot import medlabel."""
    directory = tmp_path_factory.mktemp("remote")
    jobs = json.dumps([["coder", str(coder_dir), SAMPLES["coder"]], ["tagger", str(tagger_dir), SAMPLES["tagger"]]])
    environment = os.environ | {"HF_HOME": str(directory / "home"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", WITHOUT_MEDLABEL, jobs]
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.fixture
def get_remote_result(remote_results, kind):
    def get_result(check):
        result = remote_results[kind][check]
        assert not isinstance(result, dict), result
        return result

    return get_result


@pytest.mark.parametrize(
    "check", ["task", "alias", "saved_again", "inference_mode", "stock_options", "pandas", "to_pipeline"]
)
def test_remote_pipeline_matches_installed_pipeline(get_remote_result, model_dir, kind, check):
    expected = medlabel.load(model_dir)(SAMPLES[kind])
    assert all(expected)
    assert_same_results(get_remote_result(check), expected)


@pytest.mark.parametrize("check", ["logits", "task_class"])
def test_remote_model_matches_installed_model(get_remote_result, model_dir, kind, check):
    model = load_model(model_dir)
    expected = model(**model.tokenizer(SAMPLES[kind], padding=True, return_tensors="pt")).logits
    torch.testing.assert_close(torch.tensor(get_remote_result(check)), expected.float())


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_weights_give_the_same_labels(get_remote_result, dtype):
    def list_labels(results):
        return [sorted(item.get("label") or item["entity_group"] for item in result) for result in results]

    assert list_labels(get_remote_result(dtype)) == list_labels(get_remote_result("task"))


def test_stock_pipeline_refuses_a_loaded_model(get_remote_result, model_dir):
    assert "to_pipeline()" in get_remote_result("stock_pipeline")
    model = load_model(model_dir)
    with pytest.raises(TypeError, match="to_pipeline"):
        pipeline(model.pipeline_entry[0], model=model, tokenizer=model.tokenizer)("fever")
    assert type(model.to_pipeline()) is type(medlabel.load(model_dir))
