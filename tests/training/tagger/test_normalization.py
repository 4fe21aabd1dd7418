import pytest

from medlabel.modeling.fcn_crf.characters import encode_characters
from medlabel.training.tagger.normalization import build_character_tables, build_character_tokenizer, is_chinese


def normalize_text(text):
    table = build_character_tables(chinese=True)["normalization_table"]
    return "".join(map(chr, table[encode_characters([text])[0]]))


def test_the_tokenizer_gives_the_pipelines_ids_and_exact_offsets():
    text = "".join(chr(point) for point in range(0x10100) if not 0xD800 <= point < 0xE000) + "<d800>😀😀"
    encoding = build_character_tokenizer()(text, return_offsets_mapping=True)
    assert encoding["input_ids"] == encode_characters([text])[0].tolist()
    assert encoding["offset_mapping"] == [(start, start + 1) for start in range(len(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("腎臟衰竭", "肾脏衰竭"),
        ("ＨｂＡ１Ｃ％，", "hba1c%,"),
        ("發髮裡裏", "发发里里"),
        ("ÉéΒµ", "eeβμ"),
        ("㎎℃≠ß", "㎎℃≠ß"),
    ],
)
def test_normalization(text, expected):
    assert normalize_text(text) == expected


def test_normalization_is_idempotent():
    table = build_character_tables(chinese=True)["normalization_table"]
    assert (table[table] == table).all()


def test_majority_script_decides():
    assert is_chinese(["患者复查 haemoglobin", "正常", "ok"])
    assert not is_chinese(["She takes 当归 every day"])
