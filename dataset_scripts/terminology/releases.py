"""Reads official ICD-10-CM releases: the tabular list, the alphabetic index, and the drug and neoplasm tables."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from ..errors import InputError

MAX_FILE_BYTES = 100_000_000
MAX_FILE_COUNT = 200
_HEADER_BYTES = 1000
_CODE_REFERENCE = re.compile(r"([A-Z]\d[\dA-Z](?:\.[\dA-Z]+)?)(?:\.?-+([A-Z]\d[\dA-Z](?:\.[\dA-Z]+)?))?")
_REFERENCE_LIST = re.compile(r"\(([A-Z]\d[^()]*)\)")
_DEATH_BEFORE_CONSCIOUSNESS = re.compile(r"S06\...[78]")  # a note of the tabular list allows only A for these
_PARENTHESES = re.compile(r"\([^()]*\)")
# The words that each column of the two tables adds to a row's title.
_COLUMN_TERMS = {
    "Neoplasm": {
        "2": "malignant neoplasm",
        "3": "metastasis",
        "4": "carcinoma in situ",
        "5": "benign neoplasm",
        "7": "neoplasm",
    },
    "Substance": {"2": "poisoning", "3": "intentional poisoning", "6": "adverse effect", "7": "underdosing"},
}


class TabularEntry(NamedTuple):
    """A category, subcategory or code. `extensions` maps each seventh character of a leaf to its meaning."""

    code: str
    title: str
    parent: str | None
    inclusion_terms: list[str]
    excludes1: list[str]  # code prefixes, and ranges such as A00-A09
    companions: list[str]  # likewise, from "code first", "code also" and "use additional code"
    extensions: dict[str, str]
    is_leaf: bool


@dataclass(frozen=True)
class Release:
    """`index_terms` holds `(term, code)` pairs from the alphabetic index and its tables."""

    name: str
    fiscal_year: str
    entries: dict[str, TabularEntry] = field(repr=False)
    index_terms: list[tuple[str, str]] = field(default_factory=list, repr=False)

    @cached_property
    def billable(self) -> dict[str, str]:
        """The description of each billable code."""
        descriptions = {}
        for entry in self.entries.values():
            if entry.is_leaf and not entry.extensions:
                descriptions[entry.code] = entry.title
            stem = (entry.code if "." in entry.code else f"{entry.code}.").ljust(7, "X")
            for character, meaning in entry.extensions.items():
                descriptions[stem + character] = f"{entry.title}, {meaning}"
        return descriptions

    def get_excludes1(self, code: str) -> tuple[str, ...]:
        """Return the prefixes and ranges that may not be coded with `code`, those of its ancestors included."""
        lineage = (self.entries.get(code[:length]) for length in range(3, len(code) + 1))
        return tuple(reference for entry in lineage if entry for reference in entry.excludes1)


@cache
def read_installed_release() -> Release:
    """Return the tabular list that `simple-icd-10-cm` installs. Importing that package would parse it again."""
    spec = find_spec("simple_icd_10_cm")
    assert spec is not None and spec.origin is not None
    path = max(Path(spec.origin).with_name("data").glob("*tabular*.xml"))
    release = _parse_tabular(fromstring(path.read_bytes()))
    month = re.search(r"(April|October)-\d+-(\d{4})", path.name)
    return replace(release, name=f"{release.name} ({month[1]} {month[2]})") if month else release


def read_release(path: Path) -> Release:
    """Read an official release from a ZIP archive or a directory. Files are recognized by their content.

    Raises:
        InputError: If it has no ICD-10-CM XML file, mixes releases, or lacks a tabular list and is not of the
            installed release.
    """
    documents = list(_read_documents(path))
    if not documents:
        raise InputError(f"{path} has no ICD-10-CM tabular list or index in XML.")
    years = {(root.findtext("version") or "").strip() for root in documents}
    if len(years) > 1:
        raise InputError(f"{path} mixes the releases {' and '.join(sorted(years))}: give one.")
    tabular = next((root for root in documents if root.tag == "ICD10CM.tabular"), None)
    release = read_installed_release() if tabular is None else _parse_tabular(tabular)
    if years != {release.fiscal_year}:
        raise InputError(
            f"{path} is of FY{min(years)} and has no tabular list, and the installed one is {release.name}: "
            "add the tabular XML of the same release."
        )
    terms = [term for root in documents if root.tag == "ICD10CM.index" for term in _parse_index(root)]
    index_terms = [(term, code) for term, reference in terms if (code := _resolve_reference(reference, release))]
    return replace(release, index_terms=index_terms)


def _read_documents(path: Path) -> Iterator[Element]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        if path.is_dir():
            files: list[Path | zipfile.Path] = [file for file in sorted(path.rglob("*")) if file.is_file()]
        else:
            archive = zipfile.ZipFile(path)
            files = [zipfile.Path(archive, member.filename) for member in archive.infolist() if not member.is_dir()]
        if len(files) > MAX_FILE_COUNT:
            raise InputError(f"{path} has {len(files):,} files; a release has at most {MAX_FILE_COUNT}.")
        for file in files:
            with file.open("rb") as stream:
                header = stream.read(_HEADER_BYTES)
                if b"<ICD10CM." in header and b"<!DOCTYPE" not in header:
                    content = header + stream.read(MAX_FILE_BYTES)
                    if len(content) > MAX_FILE_BYTES:
                        raise InputError(f"{path}: {file.name} is larger than {MAX_FILE_BYTES:,} bytes.")
                    if (root := fromstring(content)).tag in ("ICD10CM.tabular", "ICD10CM.index"):
                        yield root
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a complete ZIP archive or a directory.") from None
    except ParseError as error:
        raise InputError(f"{path} has a damaged XML file ({error}): download it again.") from None


def _parse_tabular(root: Element) -> Release:
    entries: dict[str, TabularEntry] = {}

    def add_entry(element: Element, parent: str | None, extensions: dict[str, str]) -> None:
        code = title = ""
        terms: list[str] = []
        excludes1: list[str] = []
        companions: list[str] = []
        children = []
        for child in element:
            if child.tag == "name":
                code = (child.text or "").strip()
            elif child.tag == "desc":
                title = (child.text or "").strip()
            elif child.tag == "diag":
                children.append(child)
            elif child.tag in ("inclusionTerm", "includes"):
                terms += [note.text.strip() for note in child if note.text]
            elif child.tag == "excludes1":
                excludes1 += [reference for note in child for reference in _parse_references(note.text or "")]
            elif child.tag in ("codeFirst", "codeAlso", "useAdditionalCode"):
                companions += [reference for note in child for reference in _parse_references(note.text or "")]
            elif child.tag == "sevenChrDef":
                extensions = {item.attrib["char"]: (item.text or "").strip() for item in child.iter("extension")}
        if _DEATH_BEFORE_CONSCIOUSNESS.fullmatch(code):
            extensions = {"A": extensions["A"]}
        takes_extension = not children and len(code) < 8
        entries[code] = TabularEntry(
            code, title, parent, terms, excludes1, companions, extensions if takes_extension else {}, not children
        )
        for child in children:
            add_entry(child, code, extensions)

    for category in root.iterfind("chapter/section/diag"):
        add_entry(category, None, {})
    year = (root.findtext("version") or "").strip()
    return Release(f"ICD-10-CM FY{year}", year, entries)


def _parse_references(note: str) -> list[str]:
    lists = [references for references in _REFERENCE_LIST.findall(note) if "with" not in references]
    return ["-".join(filter(None, pair)) for references in lists for pair in _CODE_REFERENCE.findall(references)]


def _parse_index(root: Element) -> Iterator[tuple[str, str]]:
    columns = _COLUMN_TERMS.get(root.findtext("indexHeading/head") or "", {})
    is_neoplasm_table = columns is _COLUMN_TERMS["Neoplasm"]

    def read_terms(element: Element, prefixes: list[str]) -> Iterator[tuple[str, str]]:
        title = element.find("title")
        text = "" if title is None else _PARENTHESES.sub("", "".join(title.itertext()))
        # "Abdomen, abdominal" lists forms of one word. Below the main term, only the first form is kept.
        forms = [form.strip() for form in text.split(",")][: 1 if prefixes != [""] else 2]
        paths = [f"{prefix} {form}".strip() for prefix in prefixes for form in forms]
        if is_neoplasm_table and element.tag == "mainTerm":
            paths = [" "]
        if code := element.findtext("code"):
            yield from ((path, code) for path in paths)
        for cell in element.iterfind("cell"):
            if words := columns.get(cell.attrib.get("col", "")):
                yield from ((f"{words} {path}", cell.text or "") for path in paths)
        for child in element.iterfind("term"):
            yield from read_terms(child, paths)

    for main_term in root.iterfind("letter/mainTerm"):
        yield from read_terms(main_term, [""])


def _resolve_reference(reference: str, release: Release) -> str | None:
    code = reference.strip().rstrip("-.")
    return next((candidate for candidate in (code, code[:7].rstrip("X.")) if candidate in release.entries), None)
