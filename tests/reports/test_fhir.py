import json

import pytest
from fhirclient.models.bundle import Bundle  # generated from the FHIR 4.0.1 definitions
from fhirclient.models.condition import Condition
from fhirclient.models.fhirabstractbase import FHIRValidationError

from medlabel.reports.fhir import build_conditions, render_bundle, render_ndjson


def make_note(*labels, note_id="007", group=None, description="Asthma", evidence=("asthma",)):
    spans = [{"text": text, "start": 4, "end": 4 + len(text)} for text in evidence]
    code = {"score": 0.91234, "description": description, "principal": True, "evidence": spans}
    return {"id": note_id, "group": group, "codes": [{"label": label, **code} for label in labels]}


def build_valid_conditions(notes, code_system="icd10", system_uri=None):
    conditions = list(map(json.loads, render_ndjson(build_conditions(notes, code_system, system_uri))))
    for condition in conditions:
        assert Condition(condition, strict=True).as_json() == condition
        # FHIR's JSON forbids empty values, which fhirclient does not check.
        assert not any(empty_value in json.dumps(condition) for empty_value in ('""', "[]", "{}", "null"))
    return conditions


def test_condition_has_its_code_evidence_and_unconfirmed_status():
    note = make_note("J45.909", note_id="DocumentReference/d1", group="Patient/p1")
    (condition,) = build_valid_conditions([note])
    coding = {"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "J45.909"}
    assert condition["code"] == {"coding": [coding], "text": "Asthma"}
    assert condition["verificationStatus"]["coding"][0]["code"] == "unconfirmed"
    assert condition["subject"] == {"reference": "Patient/p1"}
    detail = {"reference": "DocumentReference/d1", "display": "characters 4-10"}
    assert condition["evidence"] == [{"code": [{"text": "asthma"}], "detail": [detail]}]

    del condition["subject"]
    with pytest.raises(FHIRValidationError):
        Condition(condition, strict=True)


def test_table_keys_become_identifiers_and_a_missing_patient_is_marked_unknown():
    notes = [make_note("I10", group="MRN 12"), make_note("I10", description="", evidence=())]
    with_patient, without_patient = build_valid_conditions(notes)
    assert with_patient["subject"] == {"identifier": {"value": "MRN 12"}}
    assert without_patient["subject"]["extension"][0]["valueCode"] == "unknown"
    assert without_patient["evidence"] == [{"detail": [{"identifier": {"value": "007"}}]}]


def test_characters_that_r4_strings_forbid_become_spaces():
    note = make_note("I10", description="高血压\u30003级", evidence=["high\xa0blood\x0c\x00pressure\n"])
    (condition,) = build_valid_conditions([note])
    assert condition["code"]["text"] == "高血压 3级"
    assert condition["evidence"][0]["code"] == [{"text": "high blood  pressure\n"}]


def test_resource_ids_are_stable_and_distinct():
    notes = [
        make_note("I10", "E11.9", group="a"),
        make_note("I10", group="b"),
        make_note("I10", note_id="8", group="a"),
    ]
    first_ids, second_ids = ([condition["id"] for condition in build_valid_conditions(notes)] for _ in range(2))
    assert first_ids == second_ids and len(set(first_ids)) == 4


@pytest.mark.parametrize(
    ("code_system", "diagnoses", "procedures", "expected_uri"),
    [
        ("icd10", ["S72.001A", "I10"], ["0DTJ4ZZ", "B24BZZZ"], "http://hl7.org/fhir/sid/icd-10-cm"),
        ("icd9", ["401.9", "V45.81", "486"], ["96.04"], "http://hl7.org/fhir/sid/icd-9-cm"),
        ("icd10-who", ["B24"], [], "http://hl7.org/fhir/sid/icd-10"),
        ("icd10-cn", ["I10.x00x002"], ["47.0100"], "urn:medlabel:code-system:icd10-cn"),
        ("other", ["1234567"], [], "urn:medlabel:code-system:other"),
    ],
)
def test_only_diagnoses_are_written_under_their_system(code_system, diagnoses, procedures, expected_uri, caplog):
    conditions = build_valid_conditions([make_note(*diagnoses, *procedures)], code_system)
    assert [condition["code"]["coding"] for condition in conditions] == [
        [{"system": expected_uri, "code": code}] for code in diagnoses
    ]
    assert ("Procedure codes left out" in caplog.text) == bool(procedures)


@pytest.mark.parametrize("labels", [(), ("I10",), ("I10", "E11.9")])
def test_bundle_is_valid_at_any_size(labels):
    bundle = json.loads("".join(render_bundle(build_conditions([make_note(*labels)], "icd10"))))
    assert [entry.resource.code.coding[0].code for entry in Bundle(bundle, strict=True).entry or []] == list(labels)
    assert ("entry" in bundle) == bool(labels)
