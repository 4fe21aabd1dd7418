"""The training corpus of `medical-zh`: cMedQANER, and synthetic medical records."""

import re
from pathlib import Path

from ..dataset_scripts.corpora import cmedqaner
from ..dataset_scripts.corpus import Corpus, build_tagged_corpus
from .grammar import Grammar

GRAMMAR_FILES = ("names_zh.txt", "records_zh.txt")
SYNTHETIC_TEXT_COUNT = 6000
# Keeps the synthetic records from outweighing the real text.
CORPUS_REPEATS = 2

_DISEASE_NAME = re.compile(r"[\u4e00-\u9fff]{2,14}")
_PROCEDURE_NAME = re.compile(r"[\u4e00-\u9fff]{2,16}术")
# Residual categories, combinations and diagnostic procedures.
_NOT_A_NAME = re.compile("其他|其它|未特指|不可归类|引起|所致|[伴和或及的]|后遗症|术后|活检|活组织|检查|造影|诊断")
# Symptoms, poisonings, external causes and health-status factors are not of the type `disease`.
_EXCLUDED_CHAPTERS = ("R", "T", "U", "V", "W", "X", "Y", "Z")


def build_corpus(data_directory: Path, seed: int) -> Corpus:
    """Return the training data, with cMedQANER's own validation and test splits.

    Args:
        data_directory: Holds `cmedqaner`, and `icd10_zh` with the CHS-DRG tables.
        seed: Seeds the synthetic records.
    """
    tables = data_directory / "icd10_zh"
    word_lists = {
        "table_disease": _read_names(tables / "chs_drg_diagnoses.txt", _DISEASE_NAME),
        "table_procedure": _read_names(tables / "chs_drg_procedures.txt", _PROCEDURE_NAME),
    }
    splits = cmedqaner.read_splits(data_directory / "cmedqaner")
    train = [
        *list(splits["train"]) * CORPUS_REPEATS,
        *Grammar(GRAMMAR_FILES, word_lists).generate_texts(SYNTHETIC_TEXT_COUNT, seed),
    ]
    return build_tagged_corpus({**splits, "train": train}, published=True)


def _read_names(path: Path, pattern: re.Pattern[str]) -> list[str]:
    rows = (line.partition(" ") for line in path.read_text(encoding="utf-8").splitlines())
    return [
        name
        for code, _, name in rows
        if not code.startswith(_EXCLUDED_CHAPTERS) and pattern.fullmatch(name) and not _NOT_A_NAME.search(name)
    ]
