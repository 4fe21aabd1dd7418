import json
import os
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from unittest.mock import Mock

import pytest
from huggingface_hub import InferenceClient

import medlabel
from medlabel.cli import main
from medlabel.serving import server
from tests.tiny import SAMPLES, assert_same_results


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.invalid"])
@pytest.mark.parametrize("api_key", ["", " "])
def test_non_loopback_host_needs_an_api_key(host, api_key, monkeypatch, capsys):
    monkeypatch.setattr(server, "open_listener", open_listener := Mock(side_effect=AssertionError))
    monkeypatch.setenv("MEDLABEL_API_KEY", api_key)
    assert main(["serve", "--host", host]) == 1
    assert "MEDLABEL_API_KEY" in capsys.readouterr().err and not open_listener.called


def test_port_in_use_is_reported(capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert main(["serve", "--port", str(listener.getsockname()[1])]) == 1
    assert "already in use" in capsys.readouterr().err


def test_two_models_for_one_task_are_refused(tagger_dir, capsys):
    assert main(["serve", "--port=0", f"--model={tagger_dir}", f"--model={tagger_dir}"]) == 1
    assert "one coder and one tagger" in capsys.readouterr().err


def test_process_serves_inference_client_and_finishes_requests_on_sigterm(coder_dir, tagger_dir):
    command = [sys.executable, "-m", "medlabel", "serve", "--port=0", "--compute=fp32"]
    command += [f"--model={coder_dir}", f"--model={tagger_dir}"]
    environment = os.environ | {"MEDLABEL_API_KEY": "test-key"}
    note, sentence = SAMPLES["coder"][0], SAMPLES["tagger"][0]
    expected_codes = medlabel.load(coder_dir, compute="fp32")(note, top_k=2)
    expected_entities = medlabel.load(tagger_dir, compute="fp32")(sentence)
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        port = next(int(match[1]) for line in process.stdout if (match := re.search(r"127\.0\.0\.1:(\d+)", line)))
        coder, tagger = (
            InferenceClient(f"http://127.0.0.1:{port}/{path}", token="test-key") for path in ("code", "tag")
        )
        assert_same_results(coder.text_classification(note, top_k=2), expected_codes)
        entities = tagger.token_classification(sentence, aggregation_strategy="simple")
        assert [entity.word for entity in entities] == [entity["word"] for entity in expected_entities] != []

        # A client that closes its connection must get the status, and no reset, while it is still sending.
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(
            "POST", "/tag", bytes(30_000_000), {"Authorization": "Bearer test-key", "Connection": "close"}
        )
        assert connection.getresponse().status == 413

        # The body is completed only after the signal, so the request is in progress during the shutdown.
        body = json.dumps({"inputs": sentence}).encode()
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        headers = {"Authorization": "Bearer test-key", "Content-Length": str(len(body))}
        connection.request("POST", "/tag?pneumonia", body[:5], headers)
        idle_connection = HTTPConnection("127.0.0.1", port, timeout=60)
        idle_connection.request("GET", "/health")
        assert json.load(idle_connection.getresponse()) == {"status": "ok"}
        process.send_signal(signal.SIGTERM)
        assert idle_connection.sock.recv(1) == b""
        connection.send(body[5:])
        assert_same_results(json.load(connection.getresponse()), expected_entities)
        log, _ = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 0 and log == ""
