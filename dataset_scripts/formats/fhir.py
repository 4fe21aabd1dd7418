"""FHIR R4 `DocumentReference` and `DiagnosticReport` resources as rows. A URL is never fetched."""

import base64
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from typing import Any

from ..errors import InputError
from ..files import check_encoding
from ..tables.rows import Row
from .documents import EXTENSIONS_BY_MEDIA_TYPE, convert_document

_HEADER = ("id", "text", "group")
_NOTE_TYPES = ("DocumentReference", "DiagnosticReport")

Resource = dict[str, Any]


def is_fhir_resource(record: Resource) -> bool:
    """Return whether a JSON object is a FHIR resource, rather than a row that was flattened from one."""
    return isinstance(record.get("resourceType"), str) and not isinstance(record.get("text"), str)


def read_fhir_rows(resource: Resource, location: str) -> Iterator[Row | InputError | None]:
    """Yield a row for a resource, or for each resource of a Bundle.

    The id is `DocumentReference/abc`, and the group is the subject's reference. A resource that is not a note, or was
    entered in error, gives None.
    """
    try:
        entries = list(_list_entries(resource, location, None))
    except (AttributeError, TypeError):
        yield InputError(f"{location}: this is not a valid FHIR Bundle.")
        return
    binaries = {
        key: entry
        for _, url, entry in entries
        if entry.get("resourceType") == "Binary"
        for key in (str(url), f"Binary/{entry.get('id')}")
    }
    for entry_location, url, entry in entries:
        try:
            yield _convert_resource(entry, url, binaries, entry_location)
        except InputError as error:
            yield error
        except (AttributeError, TypeError, KeyError):
            yield InputError(f"{entry_location}: this is not a valid FHIR R4 {entry['resourceType']}.")


def _list_entries(resource: Resource, location: str, url: str | None) -> Iterator[tuple[str, str | None, Resource]]:
    if resource.get("resourceType") != "Bundle":
        yield location, url, resource
        return
    for number, entry in enumerate(resource.get("entry") or (), 1):
        yield from _list_entries(entry.get("resource") or {}, f"{location}, entry {number}", entry.get("fullUrl"))


def _convert_resource(resource: Resource, url: str | None, binaries: dict[str, Resource], location: str) -> Row | None:
    resource_type = resource.get("resourceType")
    if resource_type not in _NOTE_TYPES or "entered-in-error" in (resource.get("status"), resource.get("docStatus")):
        return None
    attachments = resource.get("presentedForm") or [content["attachment"] for content in resource.get("content") or ()]
    contained = {f"#{item.get('id')}": item for item in resource.get("contained") or ()}
    embedded = ChainMap(contained, binaries)
    attachments = [item if "data" in item else embedded.get(item.get("url"), item) for item in attachments]
    if attachments or resource_type == "DocumentReference":
        text = _read_attachments(attachments, location)
    elif "conclusion" in resource:
        text = resource["conclusion"]
    else:
        return None  # a report of coded results only

    subject = resource.get("subject") or {}
    group = subject.get("reference") or (subject.get("identifier") or {}).get("value")
    return Row(location, _HEADER, [f"{resource_type}/{resource['id']}" if resource.get("id") else url, text, group])


def _read_attachments(attachments: list[Resource], location: str) -> str:
    """Attachments in different formats are renditions of one document; several in one format are its parts."""
    inline = [(_parse_content_type(item.get("contentType")), item["data"]) for item in attachments if "data" in item]
    if not inline:
        raise InputError(f"{location}: no attachment has inline data, and medlabel never fetches a URL.")
    media_types = {media_type for (media_type, _), _ in inline}
    if (best_type := next((name for name in EXTENSIONS_BY_MEDIA_TYPE if name in media_types), None)) is None:
        raise InputError(f"{location}: no attachment is plain text, HTML, Word, RTF or PDF.")
    return "\n\n".join(
        convert_document(_decode_base64(data, location), EXTENSIONS_BY_MEDIA_TYPE[best_type], location, charset)
        for (media_type, charset), data in inline
        if media_type == best_type
    )


def _parse_content_type(content_type: str | None) -> tuple[str, str | None]:
    """Return the media type, by default `text/plain`, and the charset, if it is stated."""
    message = Message()
    message["Content-Type"] = content_type or "text/plain"
    charset = message.get_content_charset()
    with suppress(InputError):
        return message.get_content_type(), charset and check_encoding(charset)
    return message.get_content_type(), None


def _decode_base64(data: str, location: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InputError(f"{location}: the attachment's data is not valid base64.") from None
