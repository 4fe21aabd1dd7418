import asyncio
import re
import threading

import httpx
import pytest

import medlabel
from medlabel import text_chunks
from medlabel.labeller import Labeller, get_task
from medlabel.serving import admission
from medlabel.serving.app import create_app
from tests.tiny import SAMPLES, assert_same_results

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class EchoTagger:
    """Returns each text and its parameters, and holds every batch until `is_released` is set."""

    task = "token-classification"

    def __init__(self):
        self.batches = []
        self.is_released = threading.Event()
        self.is_released.set()

    def validate_text(self, text):
        if text == "unreadable":
            raise ValueError("The text cannot be read by this model.")

    def __call__(self, texts, **parameters):
        if texts:
            self.batches.append(texts)
            assert self.is_released.wait(timeout=30)
        if "crash SECRET" in texts:
            raise KeyError(texts)
        return [[{"word": text, **parameters}] for text in texts]


def create_client(*pipelines, api_key=None, max_body_size=1000, max_pending_requests=100):
    """The client calls the application in this process, with no socket."""
    labellers = [Labeller(get_task(pipeline), "model", {"model": pipeline}.get) for pipeline in pipelines]
    for labeller in labellers:
        labeller.get_pipeline("model")
    app = create_app(labellers, admission.AdmissionControl(api_key, max_body_size, max_pending_requests), "127.0.0.1")
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


async def post_concurrently(client, tagger, bodies):
    """Send every body while the first one occupies the model."""
    tagger.is_released.clear()
    tasks = [asyncio.create_task(client.post("/tag", json=body)) for body in bodies]
    for _ in range(100):  # iterations of the event loop, enough for every request to reach the queue
        await asyncio.sleep(0)
    tagger.is_released.set()
    return await asyncio.gather(*tasks)


async def test_responses_equal_the_pipeline_results(coder_dir, tagger_dir):
    coder, tagger = medlabel.load(coder_dir), medlabel.load(tagger_dir)
    client, notes, sentences = create_client(coder, tagger), SAMPLES["coder"], SAMPLES["tagger"]
    for path, body, expected in [
        ("/code", {"inputs": notes[0]}, [coder(notes[0])]),
        ("/code", {"inputs": notes, "parameters": {"top_k": 2, "threshold": None}}, coder(notes, top_k=2)),
        ("/code", {"inputs": notes, "parameters": {"setting": "inpatient"}}, coder(notes, setting="inpatient")),
        ("/tag", {"inputs": sentences[0], "options": {"wait_for_model": True}}, tagger(sentences[0])),
        (
            "/tag",
            {"inputs": [*sentences, ""], "parameters": {"context": False}},
            tagger([*sentences, ""], context=False),
        ),
        ("/tag", {"inputs": []}, []),
    ]:
        assert_same_results((await client.post(path, json=body)).json(), expected)
    response = await client.post("/code", json={"inputs": "Flu.", "parameters": {"precision": 0.5, "threshold": 0.5}})
    assert response.status_code == 422 and "precision" in response.json()["error"]
    assert (await client.post("/", json={"inputs": "Flu."})).json() == {
        "error": "No such route: POST to /code or /tag."
    }


@pytest.mark.parametrize("parameters", [{"threshold": 0}, {"top_k": 6}])
async def test_request_for_too_many_codes_is_refused(coder_dir, parameters):
    client = create_client(medlabel.load(coder_dir), max_body_size=10**6)
    response = await client.post("/code", json={"inputs": ["a"] * 100_000, "parameters": parameters})
    assert response.status_code == 422 and "500,000 codes" in response.json()["error"]


async def test_concurrent_requests_share_batches_and_get_their_own_results():
    tagger = EchoTagger()
    bodies = [{"inputs": [f"{index}a", f"{index}b"], "parameters": {"threshold": index % 2}} for index in range(32)]
    responses = await post_concurrently(create_client(tagger), tagger, bodies)
    for body, response in zip(bodies, responses, strict=True):
        assert response.json() == [[{"word": text, **body["parameters"]}] for text in body["inputs"]]
    assert len(tagger.batches) <= 3


async def test_large_request_does_not_block_a_small_one(monkeypatch):
    monkeypatch.setattr(text_chunks, "CHARACTERS_PER_CHUNK", 1)
    tagger, texts = EchoTagger(), list("abcdef")
    response, _ = await post_concurrently(create_client(tagger), tagger, [{"inputs": texts}, {"inputs": "small"}])
    assert tagger.batches.index(["small"]) == 1 and response.json() == [[{"word": text}] for text in texts]


async def test_one_bad_text_fails_no_other_and_is_not_logged(caplog):
    tagger = EchoTagger()
    inputs = ["a", "unreadable", "crash SECRET", ["b", "unreadable"], "c"]
    responses = await post_concurrently(create_client(tagger), tagger, [{"inputs": value} for value in inputs])
    assert [response.status_code for response in responses] == [200, 422, 500, 200, 200]
    assert responses[3].json() == [[{"word": "b"}], {"error": "The text cannot be read by this model."}]
    assert "KeyError" in caplog.text and "'crash SECRET'" not in caplog.text + responses[2].text


async def test_overload_gets_503_and_the_service_recovers():
    tagger = EchoTagger()
    client = create_client(tagger, max_pending_requests=2)
    responses = await post_concurrently(client, tagger, [{"inputs": "a"}] * 4)
    assert [response.status_code for response in responses] == [200, 200, 503, 503]
    assert responses[-1].headers["Retry-After"] == "1"
    assert (await client.post("/", json={"inputs": "a"})).json() == [{"word": "a"}]


async def test_pending_bytes_are_bounded():
    tagger = EchoTagger()
    responses = await post_concurrently(create_client(tagger), tagger, [{"inputs": "a" * 980}] * 40)
    assert [response.status_code for response in responses] == [200] * 32 + [503] * 8


async def test_oversized_body_gets_413_with_or_without_a_declared_length():
    async def generate_endless_body():
        while True:
            yield b" " * 100

    client = create_client(EchoTagger())
    for content in (b" " * 1001, generate_endless_body()):
        response = await client.post("/tag", content=content)
        assert response.status_code == 413 and "1,000 bytes" in response.json()["error"]


async def test_stalled_body_times_out_and_frees_its_slot(monkeypatch):
    async def generate_stalled_body():
        yield b"{"
        await asyncio.Event().wait()

    monkeypatch.setattr(admission, "BODY_TIMEOUT_SECONDS", 0.01)
    client = create_client(EchoTagger(), max_pending_requests=1)
    assert (await client.post("/tag", content=generate_stalled_body())).status_code == 408
    assert (await client.post("/tag", content=b'\xef\xbb\xbf{"inputs": "a"}')).status_code == 200


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"SECRET", "Invalid JSON"),
        (b'{"inputs": "SECRET \xff"}', "Invalid JSON"),
        (b'{"inputs": "SECRET \\ud800"}', "Invalid JSON"),
        (b'{"inputs": ' + b"[" * 900, "Invalid JSON"),
        (b'{"text": "SECRET"}', "inputs: Field required"),
        (b'{"inputs": ["SECRET", null]}', "inputs.1"),
        (b'{"inputs": "SECRET", "parameters": {"threshold": 2}}', "parameters.threshold"),
        (b'{"inputs": "SECRET", "parameters": {"top_k": 2}}', "parameters.top_k"),
    ],
)
async def test_invalid_body_gets_422_without_its_text(content, cause):
    response = await create_client(EchoTagger()).post("/tag", content=content)
    assert response.status_code == 422 and cause in response.json()["error"] and "SECRET" not in response.text


async def test_api_key_guards_inference_but_not_the_health_check():
    client = create_client(EchoTagger(), api_key="key")
    for authorization, status_code in [(b"", 401), (b"Bearer k\xe9y", 401), (b"Basic key", 401), (b"bearer key", 200)]:
        response = await client.post("/tag", json={"inputs": "a"}, headers={"Authorization": authorization})
        assert response.status_code == status_code
    assert (await client.get("/health")).status_code == 200


@pytest.mark.parametrize(("api_key", "status_code"), [(None, 400), ("key", 200)])
async def test_other_host_header_needs_an_api_key(api_key, status_code):
    response = await create_client(EchoTagger(), api_key=api_key).get("/health", headers={"Host": "name.invalid"})
    assert response.status_code == status_code


async def test_openapi_page_is_served_entirely_by_the_service():
    client = create_client(EchoTagger())
    page = (await client.get("/docs")).text
    paths = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(paths) == 3 and "://" not in page
    assert [(await client.get(path)).status_code for path in paths] == [200] * 3
    response = await client.get("/openapi.json")
    references = set(re.findall(r"#/components/schemas/(\w+)", response.text))
    assert "TaggingRequest" in references and references <= response.json()["components"]["schemas"].keys()
