from itertools import pairwise

import pytest
import torch
from transformers import DataCollatorWithPadding, PreTrainedTokenizerFast, Trainer, TrainingArguments

import medlabel
from medlabel.loading import load_model
from medlabel.modeling.dlac import note_segments, processing_dlac
from medlabel.modeling.dlac.chunking import plan_chunks
from tests.tiny import EXAMPLES, ROOT, SAMPLES, make_encoder, read_examples, train_tiny

FIXTURES = ROOT / "tests" / "fixtures" / "format-2"
READERS = {
    "truncated": ("bert", "chunk_length=24,max_length=24"),
    "hierarchical": ("bert", "chunk_length=24,chunk_overlap=4,max_length=null,average_chunks=true"),
    "longformer": ("longformer", "chunk_length=64,max_length=64"),
}


def score_texts(model, texts):
    return model(**model.tokenizer(texts, padding=True, return_tensors="pt")).logits.sigmoid()


@pytest.mark.parametrize("head", ["lrc", "paper"])
@pytest.mark.parametrize("reader", READERS)
def test_each_reader_and_head_trains_saves_loads_and_predicts(tmp_path, reader, head):
    model_type, reading = READERS[reader]
    encoder = make_encoder(tmp_path / "encoder", model_type, attention_window=8)
    flags = ["--preset", "paper", "--code_system", "other", "--config_overrides", f"head={head},{reading}"]
    schedule = ["--learning_rate", 0.01, "--gradient_accumulation_steps", 1, "--per_device_train_batch_size", 16]
    coder = medlabel.load(train_tiny("coder", tmp_path / "out", encoder, *flags, *schedule, "--num_train_epochs", 1))

    before = dict(type(coder.model.encoder).from_pretrained(encoder).named_parameters())
    assert not torch.equal(before["embeddings.LayerNorm.weight"], coder.model.encoder.embeddings.LayerNorm.weight)
    note = "Seen 12/03: ASTHMA, 40 mg!  " * 12
    results = coder(note, top_k=None)
    assert len(results) == 10
    spans = [span for code in results for span in code["evidence"]]
    assert spans
    assert all(note[span["start"] : span["end"]] == span["text"] for span in spans)
    together = score_texts(coder.model, [note, "Fever."])
    torch.testing.assert_close(together[1], score_texts(coder.model, ["Fever."])[0])
    # The paper's cleaning: case, punctuation and numbers change nothing.
    torch.testing.assert_close(together[0], score_texts(coder.model, ["seen asthma mg " * 12])[0])
    reads_the_end = not torch.equal(
        score_texts(coder.model, [note * 3 + "fever"]), score_texts(coder.model, [note * 3 + "anemia"])
    )
    assert reads_the_end == (reader == "hierarchical")


@pytest.mark.parametrize("average_chunks", [False, True])
def test_paper_head_matches_paper_equations(average_chunks):
    model = load_model(FIXTURES / "coder-paper")
    model.config.update({"average_chunks": average_chunks, "max_length": None, "chunk_length": 16})
    head, (inputs,) = model.head, model.processor(["fever " * 30, "asthma"])
    states = torch.randn(31, 32)
    chunk_logits = []
    for start, end in pairwise(plan_chunks(30, model.config).boundaries if average_chunks else [0, 30]):
        attention = (head.projection(states[start:end]) @ head.descriptions.weight.T / 600**0.5).softmax(0)
        chunk_logits.append(((attention.T @ states[start:end]) * head.output.weight).sum(1) + head.output.bias)
    logits = head(states, inputs, model.get_scored_codes().tensors).logits
    torch.testing.assert_close(logits[0], torch.stack(chunk_logits).mean(0))


def test_deleting_top_evidence_removes_code_and_deleting_other_words_does_not(coder_dir):
    coder = medlabel.load(coder_dir)
    note = "Appetite and sleep are good. Admitted with pneumonia. Treated for asthma."
    scores = {code["label"]: code for code in coder(note)}
    assert len(scores) == 2
    for label, code in scores.items():
        column, evidence = coder.labels.index(label), code["evidence"][0]
        edited_notes = [note.replace(evidence["text"], ""), note.replace("Appetite and sleep", "")]
        without_evidence, without_other_words = coder.score_matrix(edited_notes)[:, column]
        assert without_evidence < code["score"] / 4
        assert without_other_words == pytest.approx(code["score"], abs=0.1)


@pytest.mark.parametrize("name", ["coder", "coder-paper", "coder-lrc"])
def test_exported_network_gives_same_logits(name):
    model = load_model(FIXTURES / name)
    arguments = model.processor(SAMPLES["coder"])[0], model.get_scored_codes().tensors
    exported = torch.export.export(model.network, arguments).module()
    torch.testing.assert_close(exported(*arguments).head.logits, model.network(*arguments).head.logits)


@pytest.mark.parametrize("name", ["coder", "coder-paper", "coder-lrc"])
def test_stock_tokenizer_ids_give_pipeline_scores(name):
    coder = medlabel.load(FIXTURES / name)
    texts = [*SAMPLES["coder"], "No fever. She doesn't have asthma.\nAnemia", ""]
    inputs = PreTrainedTokenizerFast.from_pretrained(FIXTURES / name)(texts, padding=True, return_tensors="pt")
    assert "code_points" not in inputs
    torch.testing.assert_close(coder.model(**inputs).logits.sigmoid(), torch.from_numpy(coder.score_matrix(texts)))


def test_tokenizer_output_survives_padding_collator_and_truncation(coder_dir):
    model = load_model(coder_dir)
    texts = ["Diabetes: No\nHypertension: Yes", "Treated for asthma."]
    batch = DataCollatorWithPadding(model.tokenizer)([model.tokenizer(text) for text in texts])
    torch.testing.assert_close(model(**batch).logits.sigmoid(), score_texts(model, texts))
    truncated = model.tokenizer(["Treated for asthma. Fever."], truncation=True, max_length=6, return_tensors="pt")
    torch.testing.assert_close(model(**truncated).logits.sigmoid(), score_texts(model, texts[1:]))


@pytest.mark.parametrize("name", ["coder", "coder-paper"])
def test_long_note_in_segments_scores_like_whole_note(name, monkeypatch):
    coder = medlabel.load(FIXTURES / name, compute="fp32")
    coder.model.config.max_length = None
    coder.model.encoder.embeddings.position_embeddings.weight.data.zero_()  # segments move the chunk boundaries
    filler = "Appetite and sleep are good. " * 30
    texts = ["Fever.", f"Admitted with pneumonia. {filler}\nFamily history:\n{filler} Anemia.\nAssessment: asthma.", ""]
    expected_scores, expected_codes = score_texts(coder.model, texts), coder(texts[1])
    for module in (note_segments, processing_dlac):
        monkeypatch.setattr(module, "MAX_SEGMENT_LENGTH", 400)
    assert len(list(coder.model.processor(texts))) > 6
    torch.testing.assert_close(score_texts(coder.model, texts), expected_scores, atol=0.03, rtol=0)
    if name == "coder":
        evidence = [{code["evidence"][0]["start"] for code in codes} for codes in (coder(texts[1]), expected_codes)]
        assert evidence[0] == evidence[1] >= {texts[1].index("pneumonia"), texts[1].index("asthma")}


@pytest.mark.parametrize("side", ["left", "right"])
def test_direct_call_gives_pipeline_scores(coder_dir, side):
    coder = medlabel.load(coder_dir)
    coder.tokenizer.padding_side = side
    texts = [note["text"] for note in read_examples("coder")[:5]] + ["[SEP] fever", "Asthma: No\nFever: Yes", ""]
    torch.testing.assert_close(score_texts(coder.model, texts), torch.from_numpy(coder.score_matrix(texts)))


def test_changed_weights_change_the_predictions(coder_dir):
    model = load_model(coder_dir)
    before = score_texts(model, ["A chest film was taken."])
    with torch.no_grad():
        model.encoder.encoder.layer[0].output.dense.weight.normal_()
    assert not torch.equal(before, score_texts(model, ["A chest film was taken."]))


def test_stock_trainer_trains_with_public_collator(coder_dir, tmp_path):
    model = load_model(coder_dir)
    notes = medlabel.load_dataset(EXAMPLES["coder"], code_system="icd10")["train"]
    collator = medlabel.CodingCollator(model)
    batch = collator(notes.to_list()[:32])
    before = model(**batch).loss.item()
    arguments = TrainingArguments(
        tmp_path, max_steps=10, learning_rate=1e-3, remove_unused_columns=False, disable_tqdm=True
    )
    Trainer(model, arguments, train_dataset=notes, data_collator=collator).train()
    assert model.cpu().eval()(**batch).loss.item() < before
    assert medlabel.load(tmp_path / "checkpoint-10")("Treated for asthma.", top_k=1)[0]["label"] == "J45.909"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["--bf16", "--fp16"])
def test_trains_and_predicts_on_gpu(tmp_path, tiny_encoder, precision):
    directory = train_tiny("coder", tmp_path / "out", tiny_encoder, precision)
    on_gpu, on_cpu = (medlabel.load(directory, device=device, compute="fp32") for device in ("cuda", "cpu"))
    assert on_gpu("Treated for asthma.", top_k=1)[0]["label"] == "J45.909"
    assert on_gpu.score_matrix(SAMPLES["coder"]) == pytest.approx(on_cpu.score_matrix(SAMPLES["coder"]), abs=1e-3)
