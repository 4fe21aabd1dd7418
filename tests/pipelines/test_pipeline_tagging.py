import copy
import itertools
import multiprocessing
import random
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from opencc import OpenCC

from medlabel.pipelines.pipeline_tagging import TaggingPipeline
from tests.tiny_tagger import build_untrained_model, fit_model, get_trained_model, make_entity, make_records

NOTE = (
    "患者有2型糖尿病病史，近期复查HbA1c。医生建议关注二甲双胍，门诊记录提到糖尿病肾病。"
    "今日无不适。患者有高血压病史，近期复查空腹血糖。"
)
WORDS = ["2型糖尿病", "HbA1c", "二甲双胍", "糖尿病肾病", "高血压", "空腹血糖"]


@pytest.fixture(scope="module")
def tagger():
    return TaggingPipeline(get_trained_model(), device="cpu")


@pytest.fixture(scope="module")
def english_tagger():
    return TaggingPipeline(get_trained_model(chinese=False), device="cpu")


def get_words(entities):
    return ["".join(entity["word"].split()) for entity in entities]


def assert_same_entities(actual, expected, keys=("entity_group", "start", "end")):
    assert [[entity[key] for key in keys] for entity in actual] == [[e[key] for key in keys] for e in expected]
    assert [entity["score"] for entity in actual] == pytest.approx([e["score"] for e in expected], abs=1e-4)


def test_an_entity_has_the_stock_fields(tagger):
    assert get_words(tagger(NOTE)) == WORDS
    expected = {
        "entity_group": "Disease",
        "score": pytest.approx(1, abs=0.1),
        "word": "2型糖尿病",
        "start": 3,
        "end": 8,
    }
    assert tagger(NOTE, context=False)[0] == expected
    assert tagger(NOTE)[0].keys() == {*expected, "assertion", "section"}


@pytest.mark.parametrize(
    "rewrite",
    [
        OpenCC("s2t").convert,
        OpenCC("s2tw").convert,
        str.upper,
        str.lower,
        lambda text: "".join(chr(ord(c) + 0xFEE0) if c.isascii() else c for c in text),
        lambda text: text.replace("，", ","),
    ],
)
def test_script_width_and_case_change_nothing(tagger, rewrite):
    assert rewrite(NOTE) != NOTE
    assert_same_entities(tagger(rewrite(NOTE)), tagger(NOTE))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_wrapping_changes_nothing(tagger, line_end):
    for width in range(4, len(NOTE)):
        actual = tagger(line_end.join(textwrap.wrap(NOTE, width)))
        assert get_words(actual) == WORDS
        assert_same_entities(actual, tagger(NOTE), keys=["entity_group"])


def test_a_line_break_inside_a_word_does_not_split_it(tagger):
    assert [entity["word"] for entity in tagger("患者有2型糖\n尿病病史，")] == ["2型糖\n尿病"]
    assert get_words(tagger("二甲\n双胍")) == ["二甲双胍"]


@pytest.mark.parametrize("before", ["", "诊断：\n", NOTE + "\n", "今日无不适。\n"])
@pytest.mark.parametrize("after", ["", "\n", "\n高血压", "\n" + NOTE])
def test_list_items_are_not_merged(tagger, before, after):
    actual = tagger(before + "糖尿病\n肾病" + after)
    assert {"糖尿病", "肾病"} <= {entity["word"] for entity in actual}


@pytest.mark.parametrize(("chinese_spaces", "expected"), [(True, ["血肾", "心糖"]), (False, ["血肾心糖"])])
def test_space_separates_diagnoses_although_the_corpus_has_none(chinese_spaces, expected):
    generator = random.Random(0)
    terms = ["".join(generator.choices("血肾心糖", k=generator.randint(2, 5))) for _ in range(3200)]
    records = [{"text": f"患者有{term}。", "entities": [make_entity(3, 3 + len(term), "Disease")]} for term in terms]
    tagger = TaggingPipeline(fit_model(build_untrained_model(chinese_spaces=chinese_spaces), records), device="cpu")
    assert get_words(tagger("患者有血肾心糖。")) == ["血肾心糖"]
    assert get_words(tagger("患者有血肾 心糖。")) == get_words(tagger("患者有血肾\u3000心糖。")) == expected


@pytest.mark.parametrize("text", ["患者有 2 型糖尿病病史，", "患 者 有 2 型 糖 尿 病 病 史 ，"])
def test_typographic_spaces_change_nothing(tagger, text):
    assert_same_entities(tagger(text), tagger(text.replace(" ", "")), keys=["entity_group"])


def test_nested_model_returns_inner_entities_unless_overlap_is_off():
    tagger = TaggingPipeline(get_trained_model(nested=True), device="cpu")
    assert get_words(tagger(NOTE)) == [WORDS[0], "2型", *WORDS[1:4], "糖尿病", *WORDS[4:]]
    assert get_words(tagger(NOTE, allow_overlap=False)) == WORDS
    flat_tagger = TaggingPipeline(tagger.model, device="cpu", allow_overlap=False)
    assert get_words(flat_tagger(NOTE)) == WORDS
    assert flat_tagger(NOTE, allow_overlap=True) == tagger(NOTE)


def test_entities_have_their_assertion_and_section(tagger):
    entities = tagger("患者有冠心病病史。否认高血压、糖尿病病史。\n家族史：父亲有肾病病史。")
    assert [(entity["word"], entity["assertion"], entity["section"]) for entity in entities[1:]] == [
        ("高血压", "absent", None),
        ("糖尿病", "absent", None),
        ("肾病", "family", "family_history"),
    ]


def test_heading_is_never_an_entity():
    tagger, text = TaggingPipeline(build_untrained_model(chinese=False)), "PRESENT ILLNESS: She has gout."
    assert tagger(text, threshold=0, context=False)[0]["start"] < text.index(":")
    assert tagger(text, threshold=0) != []
    assert all(entity["start"] >= text.index(":") for entity in tagger(text, threshold=0))


def test_stock_options(tagger):
    assert get_words(tagger(NOTE, ignore_labels=["O", "Disease", "Test"])) == ["二甲双胍"]
    assert tagger(NOTE, aggregation_strategy="simple", stride=8, ignore_labels=[]) == tagger(NOTE)


def test_english_entities_are_whole_words(english_tagger):
    assert [entity["word"] for entity in english_tagger("She has breast\ncancer. All is well.")] == ["breast\ncancer"]
    text = "She has gouty asthmatic cafe\u0301s, nonasthma and preinsulin."
    actual = english_tagger(text, threshold=0) + TaggingPipeline(build_untrained_model(chinese=False))(
        text, threshold=0
    )
    assert actual
    for entity in actual:
        for offset in (entity["start"], entity["end"]):
            assert not (0 < offset < len(text) and text[offset - 1 : offset + 1].replace("\u0301", "e").isalpha())


def make_random_texts(count):
    generator = random.Random(0)
    fragments = [*" \t\n\r\0\u200b\u0301\ufeff\ufffd\u3000😀𠀀㎎ßİ½。.", "\r\n", "\n\n", "<d800>", "ab", *WORDS]
    return [
        "".join(
            generator.choice(fragments) if generator.random() < 0.9 else chr(generator.randrange(0xD800))
            for _ in range(generator.randrange(40))
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("chinese", [True, False])
def test_any_text_gives_exact_offsets_no_overlap_and_is_independent_of_its_batch(chinese):
    tagger, texts = TaggingPipeline(get_trained_model(chinese=chinese), device="cpu"), make_random_texts(100)
    results = tagger(texts, threshold=0.02)
    assert sum(map(len, results)) > 20
    for text, entities in zip(texts, results, strict=True):
        assert_same_entities(entities, tagger(text, threshold=0.02))
        assert all(left["end"] <= right["start"] for left, right in itertools.pairwise(entities))
        for entity in entities:
            assert entity["word"] == text[entity["start"] : entity["end"]] == entity["word"].strip() != ""
            assert 0.02 <= entity["score"] <= 1


def test_a_higher_threshold_keeps_exactly_the_more_probable(tagger):
    text = "".join(make_random_texts(30))
    low = tagger(text, threshold=0.01)
    assert tagger(text, threshold=0.6) == [entity for entity in low if entity["score"] >= 0.6] != low


def test_without_a_threshold_the_best_path_is_scored_by_its_marginals(tagger):
    model = copy.deepcopy(get_trained_model())
    model.config.threshold = None
    assert_same_entities(TaggingPipeline(model, device="cpu")(NOTE), tagger(NOTE))


@pytest.mark.parametrize(
    "options",
    [{"threshold": 2}, {"threshold": "high"}, {"treshold": 0.5}, {"allow_overlap": "no"}, {"ignore_labels": "Drug"}],
)
def test_invalid_option_is_named(tagger, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        tagger(NOTE, **options)


def test_a_long_text_is_read_to_its_end_without_holding_its_scores(tagger):
    text = "今日无不适。" * 40_000 + "患者有高血压病史，"
    tagger(NOTE)
    tracemalloc.start()
    actual = tagger(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(entity["word"], entity["start"]) for entity in actual] == [("高血压", 240_003)]
    assert peak < 130 * len(text)


def test_threads_get_their_own_results(tagger):
    texts = [record["text"] for record in make_records(count=40)]
    calls = list(zip(texts, itertools.cycle([0.01, 0.9])))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda call: tagger(call[0], threshold=call[1]), calls))
    assert results == [tagger(text, threshold=threshold) for text, threshold in calls]


def test_a_forked_worker_gets_the_same_results(tagger):
    expected, context = tagger(NOTE * 50), multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=lambda: results.put(tagger(NOTE * 50)), daemon=True)
    worker.start()
    assert_same_entities(results.get(timeout=60), expected)
    worker.join()
