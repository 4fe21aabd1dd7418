import base64
import json

import pytest

from medlabel.dataset_scripts.inputs import read_texts
from tests.dataset_scripts.helpers import (
    build_pdf,
    read_document,
    read_with_errors,
)

PATIENT = {"resourceType": "Patient", "id": "1", "text": {"div": "<div>Ann</div>"}}


def build_attachment(content, content_type="text/plain"):
    return {"contentType": content_type, "data": base64.b64encode(content).decode()}


def build_reference(*attachments, **fields):
    resource = {"resourceType": "DocumentReference", "id": "a", "subject": {"reference": "Patient/1"}}
    return {**resource, "content": [{"attachment": attachment} for attachment in attachments], **fields}


def build_bundle(*resources):
    return {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": item} for item in resources]}


RESOURCES = [
    PATIENT,
    build_reference(build_attachment(b"Has gout")),
    build_reference(build_attachment(b"Wrong chart"), status="entered-in-error"),
    {"resourceType": "DiagnosticReport", "id": "b", "presentedForm": [build_attachment(b"Fracture")]},
    {"resourceType": "DiagnosticReport", "id": "c", "conclusion": "Normal", "subject": {"identifier": {"value": "7"}}},
    {"resourceType": "DiagnosticReport", "id": "d", "result": [{"reference": "Observation/1"}]},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("export.ndjson", RESOURCES),
        ("bundle.json", json.dumps(build_bundle(*RESOURCES), indent=2)),
        ("nested.json", json.dumps(build_bundle(build_bundle(*RESOURCES[:2]), *RESOURCES[2:]))),
    ],
)
def test_notes_are_read_with_their_subject_as_the_group(write, name, content):
    assert list(read_texts([write(name, content)], join_by_id=True)) == [
        {"id": "DocumentReference/a", "text": "Has gout", "group": "Patient/1"},
        {"id": "DiagnosticReport/b", "text": "Fracture"},
        {"id": "DiagnosticReport/c", "text": "Normal", "group": "7"},
    ]


@pytest.mark.parametrize(
    ("attachments", "expected"),
    [
        ([build_attachment("痛风".encode("gbk"), "text/plain; charset=GBK")], "痛风"),
        ([build_attachment(b"<h1>Plan</h1>Rest", "TEXT/HTML")], "Plan\n\nRest"),
        ([build_attachment(rb"{\rtf1 Plan\par Rest}", "text/rtf")], "Plan\nRest"),
        ([build_attachment(build_pdf("Plan\nRest"), "application/pdf")], "Plan\nRest"),
        ([build_attachment(b"<p>copy", "text/html"), build_attachment(b"one"), build_attachment(b"two")], "one\n\ntwo"),
        ([{"url": "#binary"}], "contained"),
        ([{"url": "Binary/9"}], "bundled"),
    ],
)
def test_attachment_formats(write, attachments, expected):
    contained = {"resourceType": "Binary", "id": "binary", **build_attachment(b"contained")}
    bundled = {"resourceType": "Binary", "id": "9", **build_attachment(b"bundled")}
    bundle = build_bundle(build_reference(*attachments, contained=[contained]), bundled)
    assert read_document(write("a.json", [bundle])) == expected


@pytest.mark.parametrize(
    ("resource", "message"),
    [
        (build_reference({"contentType": "text/plain", "url": "Binary/SECRET"}), "never fetches a URL"),
        (build_reference(build_attachment(b"SECRET", "image/tiff")), "no attachment is plain text"),
        (build_reference({"data": "SECRET!"}), "not valid base64"),
        (build_reference(build_attachment(build_pdf("[scan]"), "application/pdf")), "OCR"),
        (build_reference(content="SECRET"), "not a valid FHIR R4 DocumentReference"),
    ],
)
def test_a_bad_resource_is_reported_and_reading_continues(write, resource, message):
    notes, (error,) = read_with_errors(write("a.json", [build_bundle(resource, RESOURCES[1])]))
    assert notes == [("DocumentReference/a", "Has gout")]
    assert "entry 1" in error
    assert message in error
    assert "SECRET" not in error
