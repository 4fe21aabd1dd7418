"""Predicted codes as FHIR R4 `Condition` resources."""

import json
import logging
import re
import uuid
from collections.abc import Iterable, Iterator

from ..pipelines.results import Code
from .rows import LabelledNote

logger = logging.getLogger(__name__)

Element = dict[str, object]

# HL7 assigns no URI to China's national edition or to a user's own table.
_SYSTEM_URIS = {
    "icd9": "http://hl7.org/fhir/sid/icd-9-cm",
    "icd10": "http://hl7.org/fhir/sid/icd-10-cm",
    "icd10-who": "http://hl7.org/fhir/sid/icd-10",
}
_PROCEDURE_CODES = {
    "icd9": re.compile(r"\d\d(\.\d{1,2})?"),
    "icd10": re.compile(r"[\dA-Z]{7}"),
    "icd10-cn": re.compile(r"\d\d\..+"),
}
_SUBJECT_REFERENCE = re.compile(r"(https?://\S+/)?(Patient|Group)/[\w.-]{1,64}(/_history/\S+)?|urn:uuid:\S+", re.ASCII)
_SOURCE_REFERENCE = re.compile(r"(DocumentReference|DiagnosticReport)/[A-Za-z0-9.-]{1,64}")
# The R4 schema allows no control character, and no white space but the space, tab and line breaks.
_INVALID_STRING_CHARACTER = re.compile(r"(?![\t\r\n])[\s\x00-\x1f\ufeff]")
_ID_NAMESPACE = uuid.UUID("6f0c6d1e-3b7a-4c55-9a43-0d5e8f2b7c19")
_CATEGORY = {"system": "http://terminology.hl7.org/CodeSystem/condition-category", "code": "encounter-diagnosis"}
_UNCONFIRMED = {"system": "http://terminology.hl7.org/CodeSystem/condition-ver-status", "code": "unconfirmed"}
_UNKNOWN_SUBJECT = {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}


def build_conditions(
    notes: Iterable[LabelledNote], code_system: str, system_uri: str | None = None
) -> Iterator[Element]:
    """Yield an unconfirmed `Condition` for each diagnosis code. Procedure codes are counted and left out.

    Args:
        notes: Notes with a coder's results.
        code_system: The coder's `config.code_system`.
        system_uri: The value of `Coding.system`. The default is HL7's URI for `code_system`.
    """
    system_uri = system_uri or _SYSTEM_URIS.get(code_system, f"urn:medlabel:code-system:{code_system}")
    procedure_pattern = _PROCEDURE_CODES.get(code_system)
    procedure_count = 0
    for note in notes:
        for code in note["codes"]:
            if procedure_pattern and procedure_pattern.fullmatch(code["label"]):
                procedure_count += 1
            else:
                yield _build_condition(note, code, system_uri)
    if procedure_count:
        logger.warning("Procedure codes left out, since a Condition holds a diagnosis: %d.", procedure_count)


def render_ndjson(resources: Iterable[Element]) -> Iterator[str]:
    """Yield one line for each resource, as in a bulk import."""
    return (json.dumps(resource, ensure_ascii=False) + "\n" for resource in resources)


def render_bundle(resources: Iterable[Element]) -> Iterator[str]:
    """Yield the parts of one `collection` Bundle. FHIR forbids an empty `entry` array."""
    yield '{"resourceType": "Bundle", "type": "collection"'
    is_empty = True
    for resource in resources:
        yield ', "entry": [\n' if is_empty else ",\n"
        yield json.dumps({"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource}, ensure_ascii=False)
        is_empty = False
    yield "}\n" if is_empty else "\n]}\n"


def _build_condition(note: LabelledNote, code: Code, system_uri: str) -> Element:
    coding = {"system": system_uri, "code": " ".join(code["label"].split())}
    # `display` must be the code system's own wording, and a model's description need not be.
    description = {"text": _to_fhir_string(code["description"])} if code["description"] else {}
    source = _build_reference(note["id"], _SOURCE_REFERENCE)
    evidence = [
        {
            "code": [{"text": _to_fhir_string(span["text"])}],
            "detail": [{**source, "display": f"characters {span['start']}-{span['end']}"}],
        }
        for span in code["evidence"]
    ]
    group = note.get("group")
    principal = " Principal diagnosis." if code["principal"] else ""
    return {
        "resourceType": "Condition",
        # The same note and code get the same id, so that a repeated import updates and does not duplicate.
        "id": str(uuid.uuid5(_ID_NAMESPACE, json.dumps([group, note["id"], system_uri, code["label"]]))),
        "verificationStatus": {"coding": [_UNCONFIRMED]},
        "category": [{"coding": [_CATEGORY]}],
        "code": {"coding": [coding], **description},
        "subject": _build_reference(group, _SUBJECT_REFERENCE) if group else {"extension": [_UNKNOWN_SUBJECT]},
        "evidence": evidence or [{"detail": [source]}],
        "note": [{"text": f"Suggested by medlabel with score {code['score']:.4f}.{principal}"}],
    }


def _build_reference(key: str, literal_pattern: re.Pattern[str]) -> Element:
    """A table's key is not a server's resource id, so it becomes an identifier and points at no other patient."""
    return {"reference": key} if literal_pattern.fullmatch(key) else {"identifier": {"value": _to_fhir_string(key)}}


def _to_fhir_string(value: str) -> str:
    return _INVALID_STRING_CHARACTER.sub(" ", value)
