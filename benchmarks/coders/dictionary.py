"""A dictionary of the training notes' evidence phrases: the strongest simple coder on a whole code set.

The longest match wins. A phrase's score for a code is the fraction of the training notes that hold the
phrase which have that code.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import strip_accents_unicode

from medlabel.training.vocabulary import PrivacyRule, build_vocabulary

Phrase = tuple[str, ...]


def split_words(text: str) -> Phrase:
    return tuple(re.findall(r"\w+", strip_accents_unicode(text.lower())))


def extract_evidence_phrases(record: Mapping[str, Any]) -> set[tuple[Phrase, str]]:
    """(phrase, code) of each mention, the fragments of one with gaps joined."""
    fragments = defaultdict(list)
    for span in record["evidence"]:
        fragments[span["mention"], span["code"]].append(record["text"][span["start"] : span["end"]])
    return {(split_words(" ".join(texts)), code) for (_, code), texts in fragments.items()}


class PhraseFinder:
    def __init__(self, phrases: set[Phrase]) -> None:
        self.by_first_word = defaultdict(list)
        for phrase in sorted(phrases - {()}, key=len, reverse=True):
            self.by_first_word[phrase[0]].append(phrase)

    def find_phrases_at(self, note: Phrase, position: int) -> list[Phrase]:
        """Return the phrases that start at `position`, longest first."""
        candidates = self.by_first_word.get(note[position], ())
        return [phrase for phrase in candidates if note[position : position + len(phrase)] == phrase]

    def find_all_matches(self, text: str) -> set[Phrase]:
        note = split_words(text)
        return {phrase for position in range(len(note)) for phrase in self.find_phrases_at(note, position)}

    def find_longest_matches(self, text: str) -> set[Phrase]:
        note, position, matches = split_words(text), 0, set()
        while position < len(note):
            longest = self.find_phrases_at(note, position)[:1]
            matches.update(longest)
            position += len(longest[0]) if longest else 1
        return matches


class DictionaryCoder:
    """`published=False` keeps only the phrases that occur in three groups, as for private notes.

    `count_nested` also counts a note that holds a phrase only inside a longer one. `smoothing` is added to a
    phrase's count of notes, so that one seen once is not taken as certain.
    """

    def __init__(
        self,
        records: Sequence[Mapping[str, Any]],
        labels: list[str],
        *,
        published: bool,
        count_nested: bool,
        smoothing: float,
    ) -> None:
        self.columns = {label: column for column, label in enumerate(labels)}
        codes_by_phrase = defaultdict(set)
        for record in records:
            for phrase, code in extract_evidence_phrases(record):
                codes_by_phrase[phrase].add(code)
        cited = PhraseFinder(set(codes_by_phrase))
        occurrences = ((record["group"], cited.find_all_matches(record["text"])) for record in records)
        rule = PrivacyRule.UNRESTRICTED if published else PrivacyRule.MIN_GROUPS
        self.finder = PhraseFinder(set(build_vocabulary(occurrences, rule=rule)))

        find = self.finder.find_all_matches if count_nested else self.finder.find_longest_matches
        document_frequency: Counter[Phrase] = Counter()
        cooccurrence_counts: defaultdict[Phrase, Counter[str]] = defaultdict(Counter)
        for record in records:
            for phrase in find(record["text"]):
                document_frequency[phrase] += 1
                cooccurrence_counts[phrase].update(
                    codes_by_phrase[phrase].intersection(record["codes"]) & self.columns.keys()
                )
        self.scores = {
            phrase: {code: count / (document_frequency[phrase] + smoothing) for code, count in counts.items()}
            for phrase, counts in cooccurrence_counts.items()
        }

    def score_matrix(self, texts: Sequence[str]) -> np.ndarray:
        matrix = np.zeros((len(texts), len(self.columns)))
        for row, text in zip(matrix, texts, strict=True):
            for phrase in self.finder.find_longest_matches(text):
                for code, score in self.scores.get(phrase, {}).items():
                    row[self.columns[code]] = max(row[self.columns[code]], score)
        return matrix
