"""Fits the sparse regression over the whole note, on TF-IDF features.

Each frequent code gets the mean of two logistic regressions. One with an L1 penalty finds the few words and word
pairs that name the code; one with an L2 penalty, over words, adds up the many weak cues of a topic.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ...modeling.dlac.ngram_regression import NgramVectorizer, compute_ngram_values
from .phrase_privacy import PhraseFilter

MIN_NOTE_COUNT = 200
_MIN_CODE_COUNT, _MAX_CODES = 10, 200
_MIN_DOCUMENT_FREQUENCY = 3
_MAX_CANDIDATES = (20_000, 200_000)  # words, and word pairs
_MAX_L1_FEATURES = 3000  # for each code, by chi-squared
LENGTH_SMOOTHING = 50.0
_FEATURE_SCALE = 0.25  # gives a note's vector a norm near 1
_INVERSE_PENALTY = 10.0
_TOLERANCE = 0.01


class FittedRegression(NamedTuple):
    vectorizer: NgramVectorizer
    code_rows: list[int]
    weight: np.ndarray  # [n-grams, codes]
    bias: np.ndarray


def fit_regression(
    phrase_filter: PhraseFilter, labels: sparse.csr_array, is_counted: np.ndarray
) -> FittedRegression | None:
    """Return the regression, or None if the corpus is too small for one.

    Args:
        phrase_filter: The training notes, and the rule for what may be saved from them.
        labels: `[notes, codes]`, 1 for each note's codes.
        is_counted: For each word, false if it is in a heading or an ignored mention.
    """
    note_count, code_counts = labels.shape[0], labels.sum(0)
    is_trainable = np.minimum(code_counts, note_count - code_counts) >= _MIN_CODE_COUNT
    code_rows = [row for row in np.argsort(-code_counts, kind="stable").tolist() if is_trainable[row]][:_MAX_CODES]
    if note_count < MIN_NOTE_COUNT or not code_rows:
        return None
    ngrams, features = build_features(phrase_filter, is_counted)
    if not ngrams:
        return None
    frequencies = np.bincount(features.indices, minlength=len(ngrams))
    idf = _FEATURE_SCALE * (np.log((1 + note_count) / (1 + frequencies)) + 1)
    features = (features @ sparse.diags_array(idf)).tocsc()
    is_word = np.array([" " not in ngram for ngram in ngrams])
    word_features, totals = features[:, is_word].tocsr(), features.sum(0)
    weight, bias = np.zeros((len(ngrams), len(code_rows)), np.float32), np.zeros(len(code_rows), np.float32)
    for code, target in enumerate((labels[:, code_rows].toarray() > 0).T):
        expected = target.mean() * totals
        columns = np.argsort(-((target @ features - expected) ** 2) / expected, kind="stable")[:_MAX_L1_FEATURES]
        for rows, inputs, l1_ratio in ((columns, features[:, columns], 1), (is_word, word_features, 0)):
            regression = LogisticRegression(
                C=_INVERSE_PENALTY,
                l1_ratio=l1_ratio,
                dual=not l1_ratio,
                tol=_TOLERANCE,
                class_weight="balanced",
                solver="liblinear",
                random_state=0,
            ).fit(inputs, target)
            weight[rows, code] += regression.coef_[0] * idf[rows] / 2
            bias[code] += regression.intercept_[0] / 2
    rows = np.flatnonzero(weight.any(1))
    vectorizer = NgramVectorizer([ngrams[row] for row in rows], LENGTH_SMOOTHING)
    return FittedRegression(vectorizer, code_rows, weight[rows], bias)


def build_features(phrase_filter: PhraseFilter, is_counted: np.ndarray) -> tuple[list[str], sparse.csr_array]:
    """Return the words and word pairs that may be saved, in alphabetical order, and their `[notes, n-grams]` values."""
    index, matrices, ngrams = phrase_filter.index, [], []
    for length, max_count in enumerate(_MAX_CANDIDATES, 1):
        counts, positions = index.count_ngrams(length, is_counted, _MIN_DOCUMENT_FREQUENCY)
        frequent = np.argsort(-np.bincount(counts.indices, minlength=len(positions)), kind="stable")[:max_count]
        matrices.append(counts[:, frequent])
        ngrams += [index.get_phrase(position, length) for position in positions[frequent].tolist()]
    allowed = phrase_filter.select_allowed(ngrams)
    # The order of first occurrence would reproduce the text.
    columns = sorted((column for column, ngram in enumerate(ngrams) if ngram in allowed), key=ngrams.__getitem__)
    features = sparse.hstack(matrices, "csr")[:, columns]
    word_counts = np.repeat(np.bincount(index.note_indices, minlength=index.note_count), np.diff(features.indptr))
    features.data = compute_ngram_values(features.data, word_counts, LENGTH_SMOOTHING)
    return [ngrams[column] for column in columns], features
