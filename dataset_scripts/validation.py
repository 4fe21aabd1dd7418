"""Checks of a corpus before training. Warnings hold counts, never text or ids."""

from collections.abc import Iterator
from itertools import combinations
from unicodedata import normalize

from datasets import Dataset

from .corpus import Corpus
from .records import UNKNOWN_GROUP
from .terminology.code_systems import is_known

_SPLIT_NAMES = {"train": "training", "validation": "validation", "test": "test"}
_TEXTS_PER_BATCH = 256


def validate_corpus(corpus: Corpus) -> list[str]:
    """Return one warning for each property of `corpus` that would make a score misleading or a model weaker."""
    splits = {display_name: corpus[split] for split, display_name in _SPLIT_NAMES.items() if split in corpus}
    labels = {name: _collect_labels(dataset) for name, dataset in splits.items()}
    text_hashes = {name: _hash_texts(dataset) for name, dataset in splits.items()}
    warnings = list(_find_overlaps(splits, text_hashes))

    noun = "entity types" if corpus.code_set is None else "codes"
    for name, split_labels in labels.items():
        if unseen := split_labels - labels.get("training", split_labels):
            warnings.append(
                f"{len(unseen)} of the {len(split_labels)} {noun} in the {name} data never occur in training."
            )

    for name, dataset in splits.items():
        if blank_count := len(dataset) - len(text_hashes[name]):
            warnings.append(f"{blank_count} of the {len(dataset)} {name} texts are blank.")

    for split, name in (("train", "training"), ("unlabelled", "unlabelled")):
        if split in corpus and (unknown_count := corpus[split]["group"][:].count(UNKNOWN_GROUP)):
            warnings.append(
                f"{unknown_count} of the {len(corpus[split])} {name} texts name no patient, and count as one patient"
                " when rare words are filtered."
            )

    all_labels = set().union(*labels.values())
    if variant_count := len(all_labels) - len({normalize("NFKC", label).casefold() for label in all_labels}):
        warnings.append(f"{variant_count} of the {len(all_labels)} {noun} differ from another only in case or width.")

    if corpus.code_set is not None:
        system = corpus.code_set.system
        if unknown_count := sum(not is_known(code, system) for code in all_labels):
            warnings.append(f"{unknown_count} of the {len(all_labels)} codes are not in the {system} code tables.")
    return warnings


def _find_overlaps(splits: dict[str, Dataset], text_hashes: dict[str, list[int]]) -> Iterator[str]:
    groups = {name: set(dataset["group"][:]) - {UNKNOWN_GROUP} for name, dataset in splits.items()}
    for first, second in combinations(splits, 2):
        first_hashes = set(text_hashes[first])
        if count := sum(text_hash in first_hashes for text_hash in text_hashes[second]):
            yield f"{count} of the {len(splits[second])} {second} texts also occur in the {first} data."
        if count := len(groups[first] & groups[second]):
            yield f"{count} of the {len(groups[second])} {second} groups also occur in the {first} data."


def _hash_texts(dataset: Dataset) -> list[int]:
    """Hash the texts that are not blank, ignoring case and whitespace."""
    batches = dataset.select_columns("text").iter(_TEXTS_PER_BATCH)
    return [hash("".join(text.lower().split())) for batch in batches for text in batch["text"] if text.strip()]


def _collect_labels(dataset: Dataset) -> set[str]:
    if "codes" in dataset.column_names:
        return {code for codes in dataset["codes"][:] for code in codes}
    return {entity["label"] for entities in dataset["entities"][:] for entity in entities}
