import pickle

import numpy as np
import pytest
from tokenizers import ByteLevelBPETokenizer, SentencePieceBPETokenizer, Tokenizer
from transformers import PreTrainedTokenizerFast

from medlabel.loading import load_model
from medlabel.modeling.dlac.note_segments import MAX_SEGMENT_LENGTH, split_segments
from medlabel.modeling.dlac.readability import ReadabilityChecker
from medlabel.modeling.dlac.tokenization_dlac import NoteTokenizer
from medlabel.modeling.dlac.word_context import CATEGORY_COLUMNS, compute_word_context
from tests.tiny import ROOT


@pytest.fixture(scope="module")
def processor():
    return load_model(ROOT / "tests" / "fixtures" / "format-2" / "coder").processor


def test_assertion_strength_decays_from_cue_to_floor(processor):
    texts = ["Denies rash, itch, nausea, chills, sweats, tremor, cough, pain or fever. Asthma."]
    contexts = [processor.context_detector.analyze(texts[0])]
    context = compute_word_context(processor.split_words(texts, contexts), contexts, processor.constants)
    decay = [1 - (min(distance, 6) / 7) ** 2 for distance in range(10)]
    assert context.strengths[:, CATEGORY_COLUMNS["denied"]].tolist() == pytest.approx([0, *decay, 0])


def test_mentions_point_at_their_own_note_and_characters(processor):
    texts = ["Rash.", "", "  😀 Treated for ASTHMA."]
    mentions = processor(texts)[0]["mentions"]
    rows = mentions["codes"] == processor.label_index.rows["J45.909"]
    assert mentions["note_indices"][rows].unique().tolist() == [2]
    assert "ASTHMA" in {texts[2][start:end] for start, end in mentions["spans"][rows].tolist()}


def test_pickled_processor_extracts_same_features(processor):
    texts = ["No fever. Treated for asthma."]
    np.testing.assert_equal(
        pickle.loads(pickle.dumps(processor)).extract_features(texts), processor.extract_features(texts)
    )


@pytest.mark.parametrize("unit", ["No fever. ", "fever ", "x"])
def test_segments_cover_text_within_length_limit(processor, unit):
    text = unit * (5 * MAX_SEGMENT_LENGTH // 2 // len(unit))
    segments = [segment for _, segment, _ in split_segments(text, processor.context_detector.analyze(text))]
    assert "".join(segments) == text
    assert all(len(segment) <= MAX_SEGMENT_LENGTH and segment.endswith(unit) for segment in segments)


@pytest.mark.parametrize("tokenizer_class", [ByteLevelBPETokenizer, SentencePieceBPETokenizer])
def test_text_is_restored_from_ids_of_any_subword_model(tokenizer_class):
    text, trained = "Dolor abdominal, 37.5 C. No fiebre", tokenizer_class()
    trained.train_from_iterator([text, "a"], vocab_size=300, min_frequency=3, show_progress=False)
    tokenizer = NoteTokenizer(PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(trained.to_str())))
    restored, tokens = tokenizer.restore_text(tokenizer.tokenize_notes([text])[0].ids.tolist())
    assert restored.strip() == text
    assert tokens.spans[-1, 1] == len(restored)


@pytest.mark.parametrize(
    ("scripts", "text", "reason"),
    [
        (["Chinese"], "COPD", None),
        (["Chinese"], "Admitted with pneumonia and treated with antibiotics.", "script"),
        (["Chinese", "Latin"], "患者有高血压。", "vocabulary"),
        (["Latin"], "β", None),
    ],
)
def test_unreadable_text_is_explained(processor, scripts, text, reason):
    explanation = ReadabilityChecker(processor.tokenizer, scripts, []).explain_unreadable(text)
    assert explanation is None if reason is None else reason in explanation
