import re
from collections import Counter, defaultdict

import pytest
import simple_icd_10_cm

from medlabel.dataset_scripts.terminology.synonyms import read_chinese_synonyms, read_synonyms, read_word_equivalents


def test_every_code_is_in_the_installed_tabular_list():
    installed_codes = set(simple_icd_10_cm.get_all_codes(with_dots=True))
    assert {code for _, code in read_synonyms()} - installed_codes == set()


def test_no_term_has_two_codes_in_any_word_order():
    codes_by_words = defaultdict(list)
    for term, code in read_synonyms():
        codes_by_words[frozenset(re.findall(r"[a-z0-9+]+", term.lower().replace("'s", "")))].append(code)
    assert {words: codes for words, codes in codes_by_words.items() if len(codes) > 1} == {}


def test_the_most_usual_term_of_a_code_is_first():
    assert [term for term, code in read_synonyms() if code == "I10"][:2] == ["hypertension", "HTN"]


def test_an_unsupported_language_raises():
    with pytest.raises(ValueError, match="language must be 'en', got 'es'"):
        read_synonyms("es")


@pytest.mark.parametrize("read_pairs", [read_word_equivalents, read_chinese_synonyms])
def test_each_variant_resolves_to_one_canonical_form_in_one_step(read_pairs):
    pairs = read_pairs()
    variant_counts = Counter(variant.lower() for variant, _ in pairs)
    assert [variant for variant, count in variant_counts.items() if count > 1] == []
    assert set(variant_counts) & {canonical.lower() for _, canonical in pairs} == set()


def test_pairs_have_the_variant_before_the_canonical_form():
    assert ("renal", "kidney") in read_word_equivalents()
    assert ("甲亢", "甲状腺功能亢进症") in read_chinese_synonyms()
