"""Words, their spelling, and the matching of terms."""

import pytest

from medlabel.modeling.dlac.constants_dlac import DlacConstants
from medlabel.modeling.dlac.term_matcher import TermMatcher, extract_description_terms
from medlabel.modeling.dlac.trigram_index import TrigramIndex
from medlabel.modeling.dlac.words import find_sentence_starts, split_words


def read_words(*texts):
    return split_words(texts, list(map(find_sentence_starts, texts)))


def build_matcher(*terms):
    matcher = TermMatcher.from_bytes(b"", DlacConstants())
    return matcher.add_described_terms([(term, code) for code, term in enumerate(terms)])


def test_words_are_normalized_and_keep_their_offsets():
    words = read_words("Dolor tora\u0301cico, 37.5 C. Náuseas", "", "肺炎")
    assert " ".join(words.vocabulary[index] for index in words.ids) == "dolor toracico 37 5 c nauseas 肺 炎"
    assert (words.starts[1], words.ends[1]) == (6, 15)
    assert words.note_indices.tolist() == [0, 0, 0, 0, 0, 0, 2, 2]


@pytest.mark.parametrize(
    ("text", "sentence_count"),
    [("Over 37.5 or cough", 1), ("Cough. Fever", 2), ("Cough\nFever", 2), ("- a\r\n- b", 2), ("Sign of\nFever", 1)],
)
def test_format_2_sentences_end_at_punctuation_and_list_items(text, sentence_count):
    assert len(set(read_words(text).sentence_indices)) == sentence_count


def test_trigram_index_finds_cognates_and_inflections_but_not_other_numbers():
    index = TrigramIndex(["nephrolithiasis", "seizure", "hypertension", "10000"], DlacConstants())
    ids, similarities = index.find_neighbors(["nefrolitiasis", "seizures", "hypertension", "10001", "cough"])
    assert ids[:, 0].tolist() == [0, 1, 2, -1, -1]
    assert (similarities[:, 0] == 1).tolist() == [False, False, True, False, False]


def test_description_terms_drop_filler_words_and_parentheticals():
    terms = extract_description_terms(["Essential (primary) hypertension", "Pneumonia, unspecified organism"])
    assert terms == ["essential hypertension", "pneumonia organism", "pneumonia"]


def test_term_matches_in_any_order_within_one_sentence_of_one_note():
    matches = build_matcher("chest pain").find_matches(read_words("Pain in the chest. Chest film. Pain", "chest"))
    complete = matches[matches.is_complete]
    assert (complete.first.tolist(), complete.last.tolist(), complete.gap_count.tolist()) == ([0], [3], [2])


def test_term_matches_across_blocks():
    matches = build_matcher("chest pain").find_matches(read_words("the " * 1023 + "chest pain"))
    assert (matches.first.tolist(), matches.is_exact.tolist()) == ([1023], [True])


def test_term_inside_longer_term_has_excess():
    matcher = build_matcher("chest pain", "pain")
    matches = matcher.find_matches(read_words("Chest pain."))
    assert dict(zip(matches.term.tolist(), matcher.compute_excess(matches) > 0, strict=True)) == {0: False, 1: True}
