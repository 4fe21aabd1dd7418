"""The training corpus of `clinical-en`: three public corpora, and synthetic notes for the styles that they lack."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ..dataset_scripts.corpora import bc5cdr, maccrobat, ncbi_disease
from ..dataset_scripts.corpus import Corpus, build_tagged_corpus
from ..dataset_scripts.records import Entity, TaggedText
from ..dataset_scripts.terminology.releases import read_installed_release
from ..dataset_scripts.terminology.synonyms import read_synonyms
from .grammar import Grammar

GRAMMAR_FILES = ("names_en.txt", "notes_en.txt")
SYNTHETIC_TEXT_COUNT = 10000
ABSTRACTS_PER_CORPUS = 300

_SENTENCE_END = re.compile(r"\n|(?<=[.?!]) (?=[A-Z])")
_HISTORY_TYPES = ("History", "Family_history")
_TABLE_NAME = re.compile(r"[A-Z][a-z'-]+( [A-Za-z][a-z'-]+){0,3}")
_NOT_A_NAME = re.compile(
    r"(?i)\b(other|unspecified|specified|with|without|due|in|and|or|of|on|to|after|history|status)\b"
)
# External causes and health-status factors are not problems.
_EXCLUDED_CHAPTERS = ("V", "W", "X", "Y", "Z")


def build_corpus(data_directory: Path, seed: int) -> Corpus:
    """Return the training data, with MACCROBAT's dev documents for validation.

    Args:
        data_directory: Holds `maccrobat`, `bc5cdr` and `ncbi_disease`.
        seed: Seeds the synthetic notes.
    """
    diseases = list(ncbi_disease.read_splits(data_directory / "ncbi_disease")["train"])
    analytes = {name.lower() for name in Grammar(GRAMMAR_FILES, {}).rules["analyte_name"]}
    abstracts = bc5cdr.read_splits(data_directory / "bc5cdr")["train"]
    chemicals = [_convert_bc5cdr(record, analytes) for record in abstracts]
    grammar = Grammar(GRAMMAR_FILES, _list_table_names(chemicals))
    train = [
        *_read_case_reports(data_directory / "maccrobat"),
        *chemicals[:ABSTRACTS_PER_CORPUS],
        *(_relabel(record, {"Disease": "Problem"}) for record in diseases[:ABSTRACTS_PER_CORPUS]),
        *grammar.generate_texts(SYNTHETIC_TEXT_COUNT, seed),
    ]
    validation = maccrobat.read_clinical_splits(data_directory / "maccrobat")["validation"]
    return build_tagged_corpus({"train": train, "validation": validation}, published=True)


def remove_sentences(record: TaggedText, spans: Sequence[Entity]) -> TaggedText:
    """Return `record` without the sentences that overlap any of `spans`."""
    text = record["text"]
    boundaries = [
        match.end()
        for match in _SENTENCE_END.finditer(text)
        if not any(entity["start"] < match.end() < entity["end"] for entity in record["entities"])
    ]
    remaining_text = ""
    entities: list[Entity] = []
    for start, end in pairwise([0, *boundaries, len(text)]):
        if not any(span["start"] < end and start < span["end"] for span in spans):
            shift = len(remaining_text) - start
            remaining_text += text[start:end]
            entities += [
                {"start": entity["start"] + shift, "end": entity["end"] + shift, "label": entity["label"]}
                for entity in record["entities"]
                if start <= entity["start"] < end
            ]
    return {**record, "text": remaining_text, "entities": entities}


def _read_case_reports(directory: Path) -> Iterator[TaggedText]:
    """MACCROBAT often labels a past illness only as `History`, which would teach that it is no problem."""
    clinical_records = maccrobat.read_clinical_splits(directory)["train"]
    for record, clinical in zip(maccrobat.read_splits(directory)["train"], clinical_records, strict=True):
        unlabelled_histories = [
            history
            for history in record["entities"]
            if history["label"] in _HISTORY_TYPES
            and not any(history["start"] <= entity["start"] < history["end"] for entity in clinical["entities"])
        ]
        yield remove_sentences(clinical, unlabelled_histories)


def _convert_bc5cdr(record: TaggedText, analytes: Collection[str]) -> TaggedText:
    """A `Chemical` is a drug, unless it is a laboratory analyte such as creatinine."""
    spans = [entity for entity in record["entities"] if _get_mention(record, entity).lower() in analytes]
    return _relabel(remove_sentences(record, spans), {"Chemical": "Drug", "Disease": "Problem"})


def _relabel(record: TaggedText, labels: dict[str, str]) -> TaggedText:
    entities: list[Entity] = [{**entity, "label": labels[entity["label"]]} for entity in record["entities"]]
    return {**record, "entities": entities, "labelled_types": list(labels.values())}


def _get_mention(record: TaggedText, entity: Entity) -> str:
    return record["text"][entity["start"] : entity["end"]]


def _list_table_names(chemical_records: Iterable[TaggedText]) -> dict[str, list[str]]:
    """Return the word lists that the grammar draws rarer names from."""
    titles = (
        title.removesuffix(", unspecified").removesuffix(" NOS")
        for entry in read_installed_release().entries.values()
        if not entry.code.startswith(_EXCLUDED_CHAPTERS)
        for title in (entry.title, *entry.inclusion_terms)
    )
    chemicals = (
        _get_mention(record, entity)
        for record in chemical_records
        for entity in record["entities"]
        if entity["label"] == "Drug"
    )
    synonyms = (term for term, code in read_synonyms() if not code.startswith(_EXCLUDED_CHAPTERS))
    return {
        "synonym": sorted({term for term in synonyms if not _NOT_A_NAME.search(term)}),
        "table_disease": sorted(
            {
                title[0].lower() + title[1:]
                for title in titles
                if _TABLE_NAME.fullmatch(title) and not _NOT_A_NAME.search(title)
            }
        ),
        "table_drug": sorted({name.lower() for name in chemicals if re.fullmatch(r"[A-Za-z][a-z]{6,}", name)}),
    }
