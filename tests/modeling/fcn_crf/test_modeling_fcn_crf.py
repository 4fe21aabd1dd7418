import copy

import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from medlabel.modeling.fcn_crf.tags import IGNORE_INDEX
from medlabel.pipelines.pipeline_tagging import TaggingPipeline
from medlabel.training.tagger.collator import TaggingCollator
from tests.tiny_tagger import DEVICES, build_untrained_model, get_trained_model, make_entity, make_records, needs_cuda

TEXTS = [
    "😀患者有2 型糖尿病病史，\n\n近期复查HbA1c。",
    "",
    "二甲双胍\n胰岛素",
    "今日无不适。" * 2200 + "患者有高血压病史，",
]


def tokenize(model, texts, **options):
    return model.tokenizer(texts, padding=True, return_tensors="pt", **options).to(model.device)


def compute_loss(model, text, *spans, **fields):
    entities = [make_entity(start, end, "Disease") for start, end in spans]
    return model(**TaggingCollator(model)([{"text": text, "entities": entities, **fields}])).loss.item()


@pytest.mark.parametrize(("side", "nested"), [("right", False), ("left", True)])
@pytest.mark.parametrize("device", DEVICES)
def test_forward_gives_the_entities_of_the_pipeline(device, side, nested):
    model = copy.deepcopy(get_trained_model(nested=nested)).to(device)
    output = model(**tokenize(model, TEXTS, padding_side=side))
    expected = TaggingPipeline(model, device=device)(TEXTS)
    assert [len(entities) for entities in expected] == [2 + nested, 0, 2, 1]
    assert output.logits.shape[2:] == ((2, 17) if nested else (13,))
    for spans, scores, entities in zip(output.spans, output.scores, expected, strict=True):
        types = model.config.entity_types
        actual = [(start, end, types[index]) for start, end, index in spans.tolist() if index != IGNORE_INDEX]
        assert actual == [(entity["start"], entity["end"], entity["entity_group"]) for entity in entities]
        assert scores[scores != IGNORE_INDEX].tolist() == pytest.approx([e["score"] for e in entities], abs=1e-4)


def test_logits_are_per_character_and_independent_of_the_batch():
    model = get_trained_model()
    batched, single = (model(**tokenize(model, texts)).logits for texts in (TEXTS[::-1], TEXTS[:1]))
    torch.testing.assert_close(batched[-1, : len(TEXTS[0])], single[0], atol=1e-4, rtol=0)
    assert model.config.id2label[single[0, TEXTS[0].index("2")].argmax().item()] == "B-Disease"
    assert not single[0, TEXTS[0].index(" ")].any()


def test_return_dict_selects_the_output_type():
    model = get_trained_model()
    inputs = tokenize(model, TEXTS[:1])
    output, values = model(**inputs, return_dict=True), model(**inputs, return_dict=False)
    assert type(values) is tuple
    torch.testing.assert_close(values, (output.logits, output.spans, output.scores))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.bfloat16, 0.05), (torch.float16, 0.05)])
def test_saved_model_gives_the_same_entities(tmp_path, dtype, tolerance):
    model = get_trained_model(nested=True)
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path, dtype=dtype)
    loaded.compute = model.compute
    output = loaded(**AutoTokenizer.from_pretrained(tmp_path)(TEXTS[:3], padding=True, return_tensors="pt"))
    expected = model(**tokenize(model, TEXTS[:3]))
    assert torch.equal(output.spans, expected.spans)
    torch.testing.assert_close(output.scores, expected.scores, atol=tolerance, rtol=0)


def test_loss_is_lower_for_the_correct_labels():
    model, text = get_trained_model(), "患者有高血压病史，"
    assert compute_loss(model, text, (3, 6)) < 0.1 < compute_loss(model, text, (3, 5))


def test_entity_of_an_unlabelled_type_adds_no_loss():
    model, text = get_trained_model(), "患者有高血压病史，近期复查二甲双胍。"
    assert compute_loss(model, text, (3, 6), labelled_types=["Disease"]) < 0.02
    assert compute_loss(model, text, (3, 6), labelled_types=["Disease", "Drug"]) > 0.2
    assert compute_loss(model, text, labelled_types=["Disease"]) > 0.2
    assert compute_loss(model, text, labelled_types=[]) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("高血\n\n压", [(0, 5)]),
        ("a b", [(1, 2)]),
        ("ALTAST", [(0, 3), (3, 6)]),
        (" 高血压 ", [(0, 5)]),
        ("", []),
        (" ", []),
    ],
)
def test_labels_that_do_not_fit_the_tokens_leave_a_valid_path(text, spans):
    assert -1e-6 <= compute_loss(build_untrained_model(), text, *spans) < 10


def test_ignored_characters_add_no_loss():
    model = get_trained_model()
    batch = TaggingCollator(model)([{"text": "患者有高血压病史，", "entities": []}])
    wrong_label_loss = model(**batch).loss
    batch["labels"][0, 3:6] = IGNORE_INDEX
    assert model(**batch).loss < wrong_label_loss / 10


def replicate_module(module):
    """Copy a module as `nn.DataParallel` does for each GPU: its weights become plain attributes."""
    replica = module._replicate_for_data_parallel()
    for name, child in module._modules.items():
        replica._modules[name] = None if child is None else replicate_module(child)
    for name, weight in module._parameters.items():
        setattr(replica, name, weight.clone())
    return replica


def test_data_parallel_replicas_train_and_give_outputs_of_one_shape():
    model = copy.deepcopy(get_trained_model())
    records = [{"text": "患者有高血压", "entities": [make_entity(3, 6, "Disease")]}, {"text": "今日", "entities": []}]
    batch, replica = TaggingCollator(model)(records), replicate_module(model)
    assert not list(replica.parameters())
    with torch.no_grad():
        outputs = [replica(**{name: tensor[[index]] for name, tensor in batch.items()}) for index in range(2)]
    assert torch.cat([output.spans for output in outputs])[:, 0, 0].tolist() == [3, IGNORE_INDEX]
    replica.train()(**batch).loss.backward()
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.bfloat16), *(pytest.param("cuda", t, marks=needs_cuda) for t in (torch.bfloat16, torch.float16))],
)
def test_mixed_precision_gradient_is_close_to_the_fp32_one(device, dtype):
    model = build_untrained_model(nested=True).to(device)
    records = make_records(count=8, nested=True)
    batch = {name: tensor.to(device) for name, tensor in TaggingCollator(model)(records).items()}
    expected = torch.autograd.grad(model(**batch).loss, list(model.parameters()))
    with torch.autocast(device, dtype):
        loss = model(**batch).loss
    actual = torch.autograd.grad(loss, list(model.parameters()))
    flattened = [torch.cat([gradient.flatten() for gradient in gradients]) for gradients in (expected, actual)]
    assert torch.cosine_similarity(*flattened, dim=0) > 0.99
