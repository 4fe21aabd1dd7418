"""Terms and the regression, fitted on notes without training a network."""

import random

import numpy as np
import pytest
from scipy import sparse

from medlabel.loading import load_model
from medlabel.modeling.dlac.mentions import LeaveOneOutLabels, find_mentions
from medlabel.modeling.dlac.ngram_regression import NgramVectorizer
from medlabel.modeling.dlac.term_matcher import COOCCURRENCE_COUNT, DOCUMENT_FREQUENCY
from medlabel.training.coder.corpus_index import index_corpus
from medlabel.training.coder.phrase_privacy import PhraseFilter
from medlabel.training.coder.regression import LENGTH_SMOOTHING, build_features
from medlabel.training.coder.terms import build_terms, find_coded_categories
from medlabel.training.vocabulary import PrivacyRule
from tests.tiny import ROOT


@pytest.fixture(scope="module")
def processor():
    return load_model(ROOT / "tests" / "fixtures" / "format-2" / "coder").processor


def build_filter(processor, texts, rule=PrivacyRule.MIN_GROUPS, groups=None):
    return PhraseFilter(index_corpus(texts, groups or list(map(str, range(len(texts)))), processor), rule, [])


def fit_terms(processor, phrase_filter, targets, citations=None):
    labels = sparse.csr_array(np.array(targets, np.int32)[:, None])
    citations = citations or [[]] * len(targets)
    return build_terms(phrase_filter, labels, described=set(), citations=citations, constants=processor.constants)


def test_term_counts_cover_every_note(processor):
    texts = ["Rash."] * 60 + ["Acute gout flare."] * 9 + ["Gout. Acute rash."]
    matcher = fit_terms(processor, build_filter(processor, texts), [0] * 60 + [1] * 9 + [0])
    counts = matcher.counts[:, [DOCUMENT_FREQUENCY.start, COOCCURRENCE_COUNT.start]].tolist()
    counts_by_term = dict(zip(matcher.terms, counts, strict=True))
    assert (counts_by_term["gout"], counts_by_term["acute gout flare"]) == ([10, 9], [9, 9])
    assert "rash" not in counts_by_term


def test_training_note_is_scored_without_its_own_citation(processor):
    def fit_cited(rule):
        phrase_filter = build_filter(processor, ["podagra", "rash"], rule)
        return fit_terms(processor, phrase_filter, [1, 0], [[("podagra", 0)], []])

    matcher = fit_cited(PrivacyRule.UNRESTRICTED)
    words = processor.split_words(["podagra"], [processor.context_detector.analyze("podagra")])
    options = {"is_heading": np.zeros(1, bool), "code_frequencies": np.ones((1, 1)), "note_count": 2}
    mentions = [
        find_mentions(matcher, words, held_out=[labels], **options) for labels in (None, LeaveOneOutLabels([0], [0]))
    ]
    assert [len(note.codes) for note in mentions] == [1, 0]
    assert fit_cited(PrivacyRule.MIN_GROUPS).terms == []


@pytest.mark.parametrize(
    ("rule", "is_one_patient", "expected"),
    [
        (PrivacyRule.MIN_GROUPS, False, {"zyxwell", "chest", "pain", "zyxwell chest", "chest pain"}),
        (PrivacyRule.MIN_GROUPS, True, set()),
        (PrivacyRule.PUBLIC_ONLY, False, {"chest", "pain", "chest pain"}),
    ],
)
def test_terms_and_ngrams_obey_privacy_rule(processor, rule, is_one_patient, expected):
    texts = ["Zyxwell chest pain."] * 5 + ["Rash."] * 20
    groups = ["one" if is_one_patient and index < 5 else str(index) for index in range(25)]
    phrase_filter = build_filter(processor, texts, rule, groups)
    matcher = fit_terms(processor, phrase_filter, [1] * 5 + [0] * 20)
    assert {term for term in matcher.terms if term.count(" ") < 2} == expected
    assert set(build_features(phrase_filter, ~phrase_filter.index.is_heading)[0]) == expected | {"rash"}


@pytest.mark.parametrize("is_coded", [False, True])
def test_denied_mentions_are_judged_for_code_without_description(processor, is_coded):
    phrase_filter = build_filter(processor, ["Has gout."] * 30 + ["No gout."] * 15 + ["Rash."] * 100)
    targets = [1] * 30 + [is_coded] * 15 + [0] * 100
    labels = sparse.csr_array(np.array(targets, np.int32)[:, None])
    matcher = fit_terms(processor, phrase_filter, targets)
    assert find_coded_categories(matcher, phrase_filter.index, labels) == ({"denied"} if is_coded else set())


def test_training_and_prediction_compute_same_ngram_values(processor):
    generator, vocabulary = random.Random(0), ["gout", "rash", "acute", "pain", "no", ".", "."]
    texts = [" ".join(generator.choices(vocabulary, k=generator.randint(0, 30))) for _ in range(40)]
    phrase_filter = build_filter(processor, texts)
    is_counted = ~phrase_filter.index.in_scope.any(1)
    ngrams, expected = build_features(phrase_filter, is_counted)
    words = processor.split_words(texts, list(map(processor.context_detector.analyze, texts)))
    features = NgramVectorizer(ngrams, LENGTH_SMOOTHING).extract_features(words, is_counted)
    values = np.zeros(expected.shape)
    np.add.at(values, (np.repeat(range(40), features["ngram_counts"]), features["ngram_ids"]), features["ngram_values"])
    assert values == pytest.approx(expected.toarray(), abs=1e-5)
