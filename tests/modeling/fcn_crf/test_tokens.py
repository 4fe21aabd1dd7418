import itertools

import numpy as np
import pytest

from medlabel.configuration.configuration_fcn_crf import FcnCrfConfig
from medlabel.training.tagger.key_tables import tokenize_text


def split_tokens(text, **settings):
    tokens = tokenize_text(text, FcnCrfConfig(**settings))
    return [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]


def split_segments(text, **settings):
    tokens = tokenize_text(text, FcnCrfConfig(**settings))
    return [
        text[tokens.starts[low] : tokens.ends[high - 1]] for low, high in itertools.pairwise(tokens.segment_offsets)
    ]


def test_token_is_a_character_or_a_run_of_letters():
    assert split_tokens("查 HbA1c😀 7.5%") == ["查", "HbA", "1", "c", "😀", "7", ".", "5", "%"]
    assert split_tokens("Hb高", whole_words=False) == ["H", "b", "高"]
    words = ["cafe\u0301", "dia\u00adbetes", "mellitus"]
    assert split_tokens("cafe\u0301 dia\u00adbetes\nmellitus", chinese=False) == words
    assert split_tokens(" \n\u200b") == []


def test_line_wrap_does_not_split_a_latin_word_in_chinese():
    assert "H\r\nbA" in split_tokens("患者入院后，复查H\r\nbA1c，结果正常。")


def test_shapes_keep_case_outside_chinese():
    text = "the The THE tHe 3"
    assert tokenize_text(text, FcnCrfConfig(chinese=False)).shapes.tolist() == [2, 5, 7, 9, 1]
    assert tokenize_text(text, FcnCrfConfig(chinese=True)).shapes.tolist() == [2, 3, 3, 3, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("脑梗死 肺炎", "肺"),
        ("脑梗死\u3000 肺炎 腹泻", "肺腹"),
        ("2 型糖尿病， 复查 B 超", ""),  # typesetting
        ("糖 尿 病 肾 病", ""),  # letter spacing
        ("患者有，糖尿 \n 病", ""),  # wrapping
        (" 肺炎", ""),
    ],
)
def test_only_a_space_between_chinese_words_is_a_feature(text, expected):
    tokens = tokenize_text(text, FcnCrfConfig())
    assert "".join(text[start] for start in tokens.starts[tokens.shapes % 2 == 1]) == expected
    assert not (tokenize_text(text, FcnCrfConfig(chinese_spaces=False)).shapes % 2).any()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_items_and_paragraphs_are_segments_and_wrapped_lines_are_not(line_end):
    prose = "患者入院后完善各项检查，诊断明确，予以口\n服降糖药物治疗，血糖平稳。用药如下：\n二甲双胍"
    text = f"{prose}\n阿卡波糖\n盐酸吡格列酮片\n\n第二段，\t另一格".replace("\n", line_end)
    assert split_segments(text) == [prose.replace("\n", line_end), "阿卡波糖", "盐酸吡格列酮片", "第二段，", "另一格"]


def test_lines_of_equal_width_are_wrapped_only_in_chinese():
    items = ["Hypothyroidism", "Osteoarthritis", "Glaucoma"]
    assert split_segments("\n".join(items), chinese=False) == items
    assert len(split_segments("\n".join(["字" * 14, "字" * 14, "字" * 8]))) == 1


def test_long_segments_are_split_at_the_strongest_boundary():
    assert split_segments("一二三四。五六，七八九十。", max_piece_length=10) == ["一二三四。", "五六，七八九十。"]
    assert split_segments("一二三四五六，七八九十百", max_piece_length=10) == ["一二三四五六，", "七八九十百"]
    assert [len(segment) for segment in split_segments("字" * 25, max_piece_length=10)] == [10, 10, 5]
    text = "It is 2.5 mg. She is well now and stays so"
    assert split_segments(text, chinese=False, max_piece_length=10)[0] == "It is 2.5 mg."


def test_batches_hold_every_segment_once():
    tokens = tokenize_text("一二三四五六，七八九十。" * 50, FcnCrfConfig(max_piece_length=20))
    batches = list(tokens.iterate_batches(64))
    assert max(len(batch.starts) for batch in batches) <= 64
    assert np.concatenate([batch.starts for batch in batches]).tolist() == tokens.starts.tolist()
    assert sum(len(batch.segment_offsets) - 1 for batch in batches) == len(tokens.segment_offsets) - 1
