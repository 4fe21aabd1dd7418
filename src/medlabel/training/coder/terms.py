"""Builds a coder's terms from code names, evidence spans and the training notes' own words."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress, groupby, islice

import numpy as np
from scipy import sparse

from ...dataset_scripts.records import CodedNote
from ...modeling.context.context_rules import CATEGORIES
from ...modeling.dlac.constants_dlac import DlacConstants
from ...modeling.dlac.processing_dlac import DlacProcessor
from ...modeling.dlac.term_matcher import (
    CITATION_COUNT,
    COLUMN_COUNT,
    COOCCURRENCE_COUNT,
    DOCUMENT_FREQUENCY,
    FILLER_WORD,
    IS_DESCRIBED,
    MAX_TERM_LENGTH,
    TermMatcher,
    is_predictive_term,
)
from ...modeling.dlac.words import split_phrase
from .corpus_index import CorpusIndex
from .phrase_privacy import PhraseFilter

Term = tuple[str, int]  # normalized words, and a code index

_MAX_MINED_LENGTH = 3  # words
_MAX_MINED_TERMS_PER_CODE = 200
_SUBSTITUTE_NAME_COUNT = 1
_STOP_WORD_FRACTION, _MIN_STOP_WORD_FREQUENCY = 0.7, 20  # of the notes
# A category is coded if this fraction of all (note, code) pairs, as a count within this range, rest on it alone.
_MIN_CODED_FRACTION, _MIN_CODED_COUNT_RANGE = 0.02, (10, 40)
_MIN_RELIABLE_COUNT = 3
_MAX_ASSERTION_WORDS = 1_000_000  # the decision needs only a sample


def extract_cited_terms(record: CodedNote, code_rows: Mapping[str, int], processor: DlacProcessor) -> list[Term]:
    """Return the terms of a note's evidence spans. The fragments of one mention form one term."""
    terms = set()
    for (code, _), spans in groupby(record.get("evidence") or (), key=lambda span: (span["code"], span["mention"])):
        text = " ".join(record["text"][span["start"] : span["end"]] for span in spans)
        words = split_phrase(processor.normalize_phrase(text))
        if code in code_rows and 0 < len(words) <= MAX_TERM_LENGTH:
            terms.add((" ".join(words), code_rows[code]))
    return sorted(terms)


def build_terms(
    phrase_filter: PhraseFilter,
    labels: sparse.csr_array,
    *,
    described: set[Term],
    citations: Sequence[Sequence[Term]],
    constants: DlacConstants,
    inherited: TermMatcher | None = None,
) -> TermMatcher:
    """Return the terms, with their counts over the training notes.

    Args:
        phrase_filter: The training notes, and the rule for what may be saved from them.
        labels: `[notes, codes]`, 1 for each note's codes.
        described: The terms of the codes' names, which are public.
        citations: The terms of each note's evidence spans.
        constants: The model's constants.
        inherited: A base model's terms. They keep their counts.
    """
    index = phrase_filter.index
    word_counts, positions = index.count_ngrams(1, np.ones(len(index.word_ids), bool), 1)
    frequencies = np.zeros(len(index.vocabulary), np.int64)
    frequencies[index.word_ids[positions]] = np.bincount(word_counts.indices, minlength=len(positions))
    citation_counts = Counter(term for terms in citations for term in terms)
    mined = _mine_terms(index, labels, frequencies, constants)
    candidates = {*citation_counts, *mined}
    cited_phrases = [[phrase for phrase, _ in terms] for terms in citations]
    allowed = phrase_filter.select_allowed((phrase for phrase, _ in candidates), cited_phrases)
    described = described | _select_substitute_names([term for term in mined if term[0] in allowed], described)
    allowed |= {phrase for phrase, _ in described}
    inherited_counts = {} if inherited is None else dict(zip(inherited.pairs, inherited.counts, strict=True))
    terms = sorted({term for term in described | candidates if term[0] in allowed} | inherited_counts.keys())

    max_idf = math.log(index.note_count + 2) + 0.1
    # Even a public word's frequency would reveal what a single note says, so the rule applies to these too.
    word_frequencies = dict(zip(index.vocabulary, frequencies.tolist(), strict=True))
    words = phrase_filter.select_allowed(word_frequencies.keys() & {word for term in terms for word in term[0].split()})
    idf = {word: round(max_idf - math.log(word_frequencies[word] + 1), 2) for word in sorted(words)}
    if inherited is not None and inherited.max_idf > max_idf:  # it was counted on more notes
        idf, max_idf = inherited.idf, inherited.max_idf
    counts = np.zeros((len(terms), COLUMN_COUNT), dtype=np.int64)
    for row, term in zip(counts, terms, strict=True):
        row += inherited_counts.get(term, 0)
        row[IS_DESCRIBED] |= term in described
        row[CITATION_COUNT] += citation_counts[term]
    phrases, codes = [phrase for phrase, _ in terms], [code for _, code in terms]
    matcher = TermMatcher(phrases, codes, counts.tolist(), idf, max_idf, constants=constants)
    _add_note_counts(matcher, index, labels)
    return matcher


def _select_substitute_names(mined: list[Term], described: set[Term]) -> set[Term]:
    """Return the best mined terms of each code that has no name. As names, they also match approximately."""
    named_codes = {code for _, code in described}
    by_code = groupby((term for term in mined if term[1] not in named_codes), key=lambda term: term[1])
    return {term for _, terms in by_code for term in islice(terms, _SUBSTITUTE_NAME_COUNT)}


def _add_note_counts(matcher: TermMatcher, index: CorpusIndex, labels: sparse.csr_array) -> None:
    term_count, batches = len(matcher.terms), []
    for _, words in index.iterate_batches():
        matches = matcher.find_matches(words)
        matches = matches[matches.is_complete]
        note_indices = words.note_indices[matches.anchor]
        rows = np.unique(note_indices * term_count + matches.term, return_index=True)[1]
        is_standalone = matcher.compute_match_flags(matches, note_indices)[rows, 1]
        terms, note_indices = matches.term[rows], note_indices[rows]
        first_note = note_indices[0] if len(rows) else 0
        batch_labels = labels[first_note : note_indices.max(initial=0) + 1].toarray()
        is_coded = batch_labels[note_indices - first_note, matcher.codes[terms]] > 0
        batches.append((terms.astype(np.int32), note_indices.astype(np.int32), is_coded, is_standalone))

    def add_counts(flag: int, terms: np.ndarray, is_coded: np.ndarray) -> None:
        np.add.at(matcher.counts[:, DOCUMENT_FREQUENCY.start + flag], terms, 1)
        np.add.at(matcher.counts[:, COOCCURRENCE_COUNT.start + flag], terms[is_coded], 1)

    for terms, _, is_coded, is_standalone in batches:
        add_counts(0, terms, is_coded)
        add_counts(1, terms[is_standalone], is_coded[is_standalone])
    for terms, note_indices, is_coded, _ in batches:  # the third flag depends on the totals of the first
        is_unexplained = matcher.is_unexplained(terms, note_indices.astype(np.int64))
        add_counts(2, terms[is_unexplained], is_coded[is_unexplained])


def find_best_terms(matcher: TermMatcher) -> dict[int, int]:
    """Return, by code index, the index of the term with the highest product of precision and recall."""
    frequency, cooccurrence = (matcher.counts[:, part.start] for part in (DOCUMENT_FREQUENCY, COOCCURRENCE_COUNT))
    order = np.argsort(cooccurrence**2 / (frequency + 1), kind="stable")
    return dict(zip(matcher.codes[order].tolist(), order.tolist(), strict=True))


def find_coded_categories(matcher: TermMatcher, index: CorpusIndex, labels: sparse.csr_array) -> set[str]:
    """Return the assertion categories, such as "denied", whose mentions the training notes often and mostly code."""
    frequency, cooccurrence = (matcher.counts[:, part.start] for part in (DOCUMENT_FREQUENCY, COOCCURRENCE_COUNT))
    is_reliable = matcher.is_named & (cooccurrence >= _MIN_RELIABLE_COUNT) & (2 * cooccurrence >= frequency)
    pair_count, case_counts, coded_counts = 0, np.zeros(len(CATEGORIES)), np.zeros(len(CATEGORIES))
    step = len(index.word_ids) // _MAX_ASSERTION_WORDS + 1
    for start, words in islice(index.iterate_batches(), 0, None, step):
        matches = matcher.find_matches(words)
        matches = matches[matches.is_exact & is_reliable[matches.term]]
        if not len(matches.term):
            continue
        keys = words.note_indices[matches.first] * labels.shape[1] + matcher.codes[matches.term]
        pairs, rows = np.unique(keys, return_inverse=True)
        is_always_in_scope = np.ones((len(pairs), len(CATEGORIES)), bool)
        np.logical_and.at(is_always_in_scope, rows, index.in_scope[start + matches.first])
        pair_count += len(pairs)
        case_counts += is_always_in_scope.sum(0)
        coded_counts += is_always_in_scope[labels[np.divmod(pairs, labels.shape[1])] > 0].sum(0)
    is_coded = coded_counts > np.maximum(
        case_counts / 2, np.clip(_MIN_CODED_FRACTION * pair_count, *_MIN_CODED_COUNT_RANGE)
    )
    return set(compress(CATEGORIES, is_coded))


def _mine_terms(
    index: CorpusIndex, labels: sparse.csr_array, word_frequencies: np.ndarray, constants: DlacConstants
) -> list[Term]:
    """Return the n-grams that occur mostly in the notes of one code, by code and then best first."""
    is_stop_word = word_frequencies > max(_STOP_WORD_FRACTION * index.note_count, _MIN_STOP_WORD_FREQUENCY)
    is_stop_word |= np.array([bool(FILLER_WORD.fullmatch(word)) for word in index.vocabulary], bool)
    is_number = np.array([word.isdigit() for word in index.vocabulary], bool)[index.word_ids]
    is_edge = ~is_stop_word[index.word_ids] & ~index.is_heading
    matrices, locations = [], []
    for length in range(1, _MAX_MINED_LENGTH + 1):
        counts, positions = index.count_ngrams(length, is_edge, constants.min_cooccurrence_count)
        has_letters = ~is_number[positions[:, None] + np.arange(length)].all(1)
        matrices.append(counts[:, has_letters].sign())
        locations.append(np.stack([positions, np.full_like(positions, length)], 1)[has_letters])
    presence, location = sparse.hstack(matrices, "csr"), np.concatenate(locations)
    frequencies = np.bincount(presence.indices, minlength=presence.shape[1])
    terms = []
    for code, notes in enumerate(labels.T.tocsr()):
        cooccurrences = (notes.reshape(1, -1) @ presence).tocoo()
        columns, cooccurrence = cooccurrences.coords[1], cooccurrences.data.astype(np.int64)
        # One miss is allowed, because training scores each note by the counts of the others.
        frequency, prior = np.maximum(frequencies[columns] - 1, cooccurrence), max(notes.nnz - 1, 1) / index.note_count
        rows = np.flatnonzero(is_predictive_term(frequency, cooccurrence, prior, constants))
        rows = rows[np.argsort(-(cooccurrence[rows] ** 2) / frequencies[columns[rows]], kind="stable")]
        terms += [(index.get_phrase(*location[column]), code) for column in columns[rows[:_MAX_MINED_TERMS_PER_CODE]]]
    return terms
