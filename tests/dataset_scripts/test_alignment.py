import random
from pathlib import Path

import pytest

from medlabel.dataset_scripts.alignment import AnnotatedText, Annotation
from medlabel.dataset_scripts.annotations import extract_entities
from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.offsets import CODE_POINTS, CONVENTIONS, UTF16_UNITS, OffsetConvention, OffsetConverter

ENGLISH = ("Café 😞\r\nSeen\nHas asthma and 😞 gout.\r\nTakes insulin daily", ["asthma", "gout", "insulin"])
CHINESE = ("主诉😞\r\n\r\n患高血压，服氨氯地平。", ["高血压", "氨氯地平"])


def count_offset(prefix, convention):
    """An independent implementation: re-encode the text before the offset."""
    if convention.newline is not None:
        prefix = prefix.replace("\r\n", "\n").replace("\n", convention.newline)
    unit_bytes = {None: 4, "utf-16-le": 2, "utf-8": 1}[convention.encoding]
    return len(prefix.encode(convention.encoding or "utf-32-le")) // unit_bytes + convention.origin


def build_document(text, mentions, convention=CODE_POINTS, *, quoted=False):
    annotations = []
    for mention in mentions:
        prefix = text[: text.index(mention)]
        span = count_offset(prefix, convention), count_offset(prefix + mention, convention) - convention.inclusive_end
        annotations.append(Annotation("X", (span,), mention if quoted else None, "line 1"))
    return AnnotatedText(text, annotations)


def extract_mentions(*documents):
    entity_lists = extract_entities(documents, Path("a.jsonl"))
    return [
        [document.text[entity["start"] : entity["end"]] for entity in entities]
        for document, entities in zip(documents, entity_lists, strict=True)
    ]


@pytest.mark.parametrize("example", [ENGLISH, CHINESE])
def test_every_convention_is_recovered_from_quotes(example):
    for convention in CONVENTIONS:
        assert extract_mentions(build_document(*example, convention, quoted=True)) == [example[1]], convention


def test_every_convention_is_recovered_from_word_boundaries():
    text, mentions = ENGLISH
    example = (f"{text}, 😞\r\n\n\né then aspirin or ibuprofen tablets", [*mentions, "aspirin", "ibuprofen"])
    for convention in CONVENTIONS:
        assert extract_mentions(build_document(*example, convention)) == [example[1]], convention


def test_converter_agrees_with_reencoding():
    generator = random.Random(0)
    for _ in range(100):
        parts = generator.choices(["a", "é", "病", "😞", "\n", "\r\n"], k=8)
        start, end = sorted(generator.sample(range(9), 2))
        prefixes = "".join(parts[:start]), "".join(parts[:end])
        converter, span = OffsetConverter("".join(parts)), (len(prefixes[0]), len(prefixes[1]))
        for convention in CONVENTIONS:
            encoded = converter.encode_span(span, convention)
            assert [encoded[0], encoded[1] + convention.inclusive_end] == [
                count_offset(prefix, convention) for prefix in prefixes
            ]
            assert converter.decode_span(encoded, convention) == span


def test_file_convention_applies_to_texts_without_evidence():
    ambiguous = ("😞患高血压多年", ["高血压"])
    documents = [build_document(*example, UTF16_UNITS) for example in (ENGLISH, ambiguous)]
    assert extract_mentions(*documents) == [ENGLISH[1], ambiguous[1]]


def test_concatenated_files_may_differ_in_convention():
    conventions = [CODE_POINTS, CODE_POINTS, UTF16_UNITS, OffsetConvention(newline="\n")]
    assert extract_mentions(*(build_document(*ENGLISH, convention) for convention in conventions)) == [ENGLISH[1]] * 4


@pytest.mark.parametrize(
    "examples",
    [
        [("Two tumors", ["tumor"])],
        [("Two tumors and cysts", ["tumor", "cyst"]), ENGLISH],
        [("Note\r\nHas asthma and gout too", ["asthma ", "gout "])],
        [("患高血压，有糖尿病，多年", ["高血压，", "糖尿病，"]), ("诊断：肺炎。胃炎。", ["肺炎", "胃炎"])],
    ],
)
def test_irregular_spans_in_code_points_are_not_moved(examples):
    documents = [build_document(*example) for example in examples]
    assert extract_mentions(*documents) == [mentions for _, mentions in examples]


def test_unquoted_inclusive_ends_in_chinese_are_never_clipped():
    examples = [(f"患{name}，多年", [name]) for name in ("肺炎", "高血压", "糖尿病", "胃癌", "贫血", "痛风")] * 2
    assert extract_mentions(*(build_document(*example) for example in examples)) == [names for _, names in examples]
    with pytest.raises(InputError, match="inclusive"):
        extract_mentions(*(build_document(*example, OffsetConvention(inclusive_end=True)) for example in examples))


@pytest.mark.parametrize(("shifted", "refused"), [(range(20), True), (range(14, 20), True), ([3, 9], False)])
def test_isolated_mismatches_are_dropped_and_shifts_refused(write, caplog, shifted, refused):
    write("a.txt", "SECRET " * 21)
    starts = [7 * index + 3 * (index in shifted) for index in range(20)]
    path = write("a.ann", "".join(f"T{start}\tName {start} {start + 6}\tSECRET\n" for start in starts))
    if refused:
        with pytest.raises(InputError, match=r"a\.ann, line.*shifted") as error:
            load_dataset(path)
        assert "SECRET" not in str(error.value)
    else:
        assert [entity["start"] % 7 for entity in load_dataset(path)["train"][0]["entities"]] == [0] * 18
        assert "2 of the 20 annotations" in caplog.text
        assert "SECRET" not in caplog.text


def test_coder_evidence_is_converted_or_dropped(write):
    evidence = [
        {"code": "J45.909", "start": 3, "end": 9, "text": "asthma"},
        {"code": "M10.9", "start": 14, "end": 18, "text": "gout"},
        {"code": "M10.9", "start": 10, "end": 13, "text": "tophus"},
    ]
    path = write("a.jsonl", [{"text": "😞 asthma and gout", "codes": ["J45.909", "M10.9"], "evidence": evidence}])
    assert [(item["start"], item["end"]) for item in load_dataset(path)["train"][0]["evidence"]] == [(2, 8), (13, 17)]


def test_concept_name_is_not_taken_for_a_quote(write):
    entities = [{"start": 4, "end": 7, "label": "Disease", "entity": "hypertension"}]
    dataset = load_dataset(write("a.jsonl", [{"text": "Has HTN", "entities": entities}]))["train"]
    assert dataset[0]["entities"] == [{"start": 4, "end": 7, "label": "Disease"}]
