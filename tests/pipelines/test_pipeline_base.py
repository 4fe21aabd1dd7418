"""What both pipelines share."""

import itertools
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from datasets import Dataset
from transformers.pipelines.pt_utils import KeyDataset

import medlabel
from medlabel.pipelines.pipeline_base import MAX_TEXT_LENGTH
from tests.tiny import SAMPLES, assert_same_results, read_examples


@pytest.fixture
def pipe(model_dir):
    return medlabel.load(model_dir, device="cpu")


@pytest.fixture
def texts(kind):
    return [record["text"] for record in read_examples(kind)[:12]]


def test_every_input_type_gives_results_in_order(pipe, texts):
    expected = [pipe(text) for text in texts]
    assert any(expected)
    dataset = Dataset.from_dict({"text": texts})
    for inputs in (texts, tuple(texts), iter(texts), KeyDataset(dataset, "text"), dataset["text"]):
        assert_same_results(list(pipe(inputs)), expected)
    assert pipe([]) == []


def test_blank_texts_give_empty_results_at_their_indices(pipe, kind):
    results = pipe(["", SAMPLES[kind][0], " \r\n\u3000"])
    assert [bool(result) for result in results] == [False, True, False]
    assert pipe("") == []


@pytest.mark.parametrize("value", [None, 7, float("nan"), b"fever"])
def test_non_string_error_names_its_position(pipe, value):
    with pytest.raises(TypeError, match="position 1 "):
        pipe(["fever", value])
    with pytest.raises(TypeError, match="position 0 "):
        pipe(value)


def test_a_text_past_the_limit_is_refused_without_being_quoted(pipe):
    with pytest.raises(ValueError, match="limit is 10,000,000") as error:
        pipe("Zwick " * (MAX_TEXT_LENGTH // 6 + 1))
    assert "Zwick" not in str(error.value)


def test_an_endless_stream_is_read_lazily(pipe, kind):
    pipe.characters_per_batch = 256
    assert next(pipe(itertools.repeat(SAMPLES[kind][0])))


def test_threads_share_one_pipeline(model_dir, pipe, texts):
    expected = medlabel.load(model_dir, device="cpu")(texts)
    with ThreadPoolExecutor(4) as pool:
        assert_same_results(list(pool.map(pipe, texts * 3)), expected * 3)


def test_several_cores_give_the_results_of_one(model_dir, pipe, texts, threads):
    mixed = [*texts * 20, "\n\n".join(texts * 25), ""]  # batches for the workers, and one text that is split among them
    threads(1)
    expected = pipe(mixed)
    threads(2)
    fresh = medlabel.load(model_dir, device="cpu")
    with torch.inference_mode():
        assert_same_results(fresh(mixed), expected)
    assert_same_results(fresh(mixed), expected)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gives_the_same_results(pipe, texts, threads):
    threads(2)  # a thread pool that the parent has used is what hangs a child
    expected = pipe(texts * 20)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=lambda: results.put(pipe(texts * 20)), daemon=True)
    worker.start()
    try:
        assert_same_results(results.get(timeout=60), expected)
    finally:
        worker.kill()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_children_keep_their_thread_count(pipe, threads):
    threads(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(torch.get_num_threads) == 2


def test_second_pipeline_does_not_change_the_precision_of_the_first(model_dir, texts):
    first = medlabel.load(model_dir, device="cpu", compute="fp32")
    expected = first(texts)
    second = type(first)(first.model, device="cpu", compute="bf16")
    assert second(texts) != expected
    assert first(texts) == expected


def test_pickled_pipeline_gives_the_same_results(pipe, texts):
    expected = pipe(texts)
    assert_same_results(pickle.loads(pickle.dumps(pipe))(texts), expected)


def test_a_pipeline_works_inside_datasets_map(pipe, texts):
    dataset = Dataset.from_dict({"text": texts})
    mapped = dataset.map(lambda batch: {"result": pipe(batch["text"])}, batched=True)
    assert_same_results(list(mapped["result"]), pipe(texts))
