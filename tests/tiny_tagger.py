"""Small taggers, trained once on synthetic sentences, for the tests of the tagger's parts."""

import random
from functools import cache

import pytest
import torch

from medlabel.configuration.configuration_fcn_crf import FcnCrfConfig
from medlabel.modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from medlabel.training.tagger.augmentation import AugmentationRates, Augmenter
from medlabel.training.tagger.building import build_model
from medlabel.training.tagger.calibration import calibrate_model
from medlabel.training.tagger.collator import AugmentingCollator
from medlabel.training.tagger.key_tables import build_key_tables, iterate_documents
from medlabel.training.vocabulary import PrivacyRule

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
SMALL = {"hidden_size": 32, "num_layers": 3, "unit_size": 24, "pair_size": 8, "clue_size": 16, "context_layers": [1]}
NESTED = {"num_levels": 2, "allow_overlap": True}

_CHINESE_TERMS = {
    "Disease": ["2型糖尿病", "糖尿病", "高血压", "肾病", "糖尿病肾病", "冠心病"],
    "Drug": ["二甲双胍", "阿卡波糖", "胰岛素", "阿司匹林"],
    "Test": ["HbA1c", "空腹血糖"],
}
_ENGLISH_TERMS = {"Disease": ["asthma", "breast cancer", "type 2 diabetes", "gout"], "Drug": ["metformin", "insulin"]}
_INNER_ENTITIES = {"2型糖尿病": (0, 2, "Class"), "糖尿病肾病": (0, 3, "Disease")}
_TEMPLATES = {
    True: ["患者有{}病史，", "近期复查{}。", "医生建议关注{}，", "门诊记录提到{}。", "今日无不适。", "{}", "{}、"],
    False: ["She has {}. ", "No sign of {} was seen, ", "We discussed {} today. ", "All is well. ", "{} "],
}


def make_entity(start, end, label):
    return {"start": start, "end": end, "label": label}


def make_records(*, chinese=True, nested=False, count=120, seed=0):
    generator, terms = random.Random(seed), _CHINESE_TERMS if chinese else _ENGLISH_TERMS
    records = []
    for index in range(count):
        text, entities = "", []
        for template in generator.choices(_TEMPLATES[chinese], k=generator.randint(1, 4)):
            prefix, slot, suffix = template.partition("{}")
            text += prefix
            if slot:
                term = generator.choice(terms[label := generator.choice(list(terms))])
                entities.append(make_entity(len(text), len(text) + len(term), label))
                if nested and term in _INNER_ENTITIES:
                    start, end, label = _INNER_ENTITIES[term]
                    entities.append(make_entity(len(text) + start, len(text) + end, label))
                text += term + suffix
        records.append({"id": str(index), "group": str(index), "text": text, "entities": entities})
    return records


def build_untrained_model(*, chinese=True, nested=False, encoder=None, **settings):
    torch.manual_seed(0)
    entity_types = [*(_CHINESE_TERMS if chinese else _ENGLISH_TERMS), *["Class"] * nested]
    config = FcnCrfConfig(entity_types=entity_types, chinese=chinese, **SMALL | (NESTED if nested else {}) | settings)
    documents = list(iterate_documents(make_records(chinese=chinese, nested=nested), config))
    model = build_model(FcnCrfModel, config, build_key_tables(documents, config, PrivacyRule.MIN_GROUPS), encoder)
    model.compute = "fp32"
    return model.eval()


def fit_model(model, records):
    collator = AugmentingCollator(model, Augmenter(model.config, records, AugmentationRates(standalone=0.1)))
    optimizer = torch.optim.AdamW(model.train().parameters(), 1e-2, fused=True)
    for start in range(0, len(records), 16):
        model(**collator(records[start : start + 16])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval()


@cache
def get_trained_model(*, chinese=True, nested=False):
    """The result is shared between tests: copy it before changing it."""
    records = make_records(chinese=chinese, nested=nested, count=1600)
    model = fit_model(build_untrained_model(chinese=chinese, nested=nested), records)
    calibrate_model(model, records[:120], make_records(chinese=chinese, nested=nested, seed=1), PrivacyRule.MIN_GROUPS)
    return model


def list_mentions(records):
    return [
        (record["text"][entity["start"] : entity["end"]], entity["label"])
        for record in records
        for entity in record["entities"]
    ]
