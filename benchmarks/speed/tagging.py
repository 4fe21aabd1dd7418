"""The CRF and the taggers against their peers, on a GPU where there is one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from torchcrf import CRF
from transformers import BertConfig, BertForTokenClassification, BertTokenizer, Pipeline, pipeline

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.plain_taggers import SENTENCE, PlainBiLstm, PlainFcn, PlainTagger
from benchmarks.speed.timing import Job, Row, compare, find_best_batch_size
from benchmarks.taggers.crfsuite import CrfSuiteTagger
from medlabel.dataset_scripts.records import TaggedText
from medlabel.modeling.crf import FastCRF
from medlabel.modeling.runtime.precision import get_default_compute
from medlabel.training.tagger.adversarial import iterate_adversarial_passes
from medlabel.training.tagger.augmentation import AugmentationRates, Augmenter
from medlabel.training.tagger.collator import AugmentingCollator
from medlabel.training.tagger.examples import iterate_segments
from medlabel.training.tagger.presets import PRESETS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HAS_BF16 = get_default_compute(DEVICE) == "bf16"
TAGGING_CHARACTERS, TRAINING_CHARACTERS, BERT_CHARACTERS = 60_000, 20_000, 2_000
TRAINING_EPOCHS = 2  # the default recipe's adversarial pass covers the second half of training
PEERS = {
    "paper": ("ruijin-paper", PlainFcn, "the same network on nn.Conv1d + pytorch-crf"),
    "default": ("ruijin", PlainBiLstm, "nn.LSTM (2 x 200) + pytorch-crf"),
}


def _synchronize(job: Job) -> Job:
    return job if DEVICE == "cpu" else lambda: (job(), torch.cuda.synchronize())


def _take_characters(texts: list[str], character_count: int) -> list[str]:
    """Return the first texts, the last one truncated so that their total length is `character_count`."""
    prefixes = []
    for text in texts:
        if character_count > 0:
            prefixes.append(text[:character_count])
        character_count -= len(text)
    return prefixes


def _measure_crf(call_count: int = 10) -> Iterator[Row]:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        fast_crf, plain_crf = FastCRF(61, batch_first=True), CRF(61, batch_first=True)
        emissions, tags = torch.randn(32, 100, 61, requires_grad=True), torch.randint(61, (32, 100))
        mask = torch.ones(32, 100, dtype=torch.bool)
    fast_crf.load_state_dict(plain_crf.state_dict())

    def run_loss(crf: CRF) -> None:
        for _ in range(call_count):
            crf(emissions, tags, mask).backward()

    @torch.inference_mode()
    def run_viterbi(crf: CRF) -> None:
        for _ in range(call_count):
            crf.decode(emissions, mask)

    for work, job in (("CRF loss with gradient", run_loss), ("Viterbi", run_viterbi)):
        jobs = {"ours": _synchronize(partial(job, fast_crf)), "theirs": _synchronize(partial(job, plain_crf))}
        note = "batch 32, length 100, 61 tags"
        yield compare(work, "pytorch-crf", **jobs, amount=call_count * tags.numel(), unit="steps", note=note)


def _measure_tagging(work: str, peer: str, directory: Path, texts: list[str], peer_job: Job, note: str = "") -> Row:
    """No peer detects sections or assertions, so ours runs with `context=False`."""
    default_job, fp32_job = (
        partial(medlabel.load(directory, device=DEVICE, compute=compute), texts, context=False)
        for compute in (None, "fp32")
    )
    return compare(
        work,
        peer,
        ours=default_job,
        theirs=peer_job,
        ours_fp32=fp32_job if HAS_BF16 else None,
        amount=sum(map(len, texts)),
        unit="characters",
        note=note,
    )


def make_training_job(directory: Path, records: list[TaggedText], preset: str, *, bf16: bool) -> Job:
    """Return a job of whole steps, from records to updated weights, as the preset makes them on a large corpus."""
    recipe = PRESETS[preset]
    model = medlabel.load(directory, device=DEVICE).model.train()
    segments = list(iterate_segments(records, model.processor))
    rates = AugmentationRates(swap=recipe.swap_rate[0], standalone=recipe.standalone_rate)
    collator = AugmentingCollator(model, Augmenter(model.config, segments, rates))
    batch_count = max(round(sum(segment["token_count"] for segment in segments) / recipe.batch_tokens[0]), 1)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def train() -> None:
        for step in range(TRAINING_EPOCHS * batch_count):
            batch = collator(segments[step % batch_count :: batch_count])
            progress = step / (TRAINING_EPOCHS * batch_count)
            for _ in iterate_adversarial_passes(model.network.embeddings, progress, recipe.adversarial_fraction[0]):
                with torch.autocast(DEVICE, torch.bfloat16, enabled=bf16):
                    loss = model(**batch).loss
                loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return _synchronize(train)


def _measure_preset(
    preset: str, directory: Path, texts: list[str], records: list[TaggedText], tag_count: int
) -> Iterator[Row]:
    _, network_class, peer_name = PEERS[preset]
    training_texts = [record["text"] for record in records]
    peer = PlainTagger(network_class, [*texts, *training_texts], tag_count).to(DEVICE)
    size = find_best_batch_size(partial(peer.tag, texts), (32, 64, 128))
    work, peer_job = f"{preset.title()} tagger, tagging", partial(peer.tag, texts, size)
    yield _measure_tagging(work, peer_name, directory, texts, peer_job, f"peer batch {size}")

    size = find_best_batch_size(lambda size: _synchronize(partial(peer.fit, training_texts, size))(), (16, 32, 64))
    yield compare(
        f"{preset.title()} tagger, training",
        peer_name,
        ours=make_training_job(directory, records, preset, bf16=HAS_BF16),
        ours_fp32=make_training_job(directory, records, preset, bf16=False) if HAS_BF16 else None,
        theirs=_synchronize(partial(peer.fit, training_texts, size, TRAINING_EPOCHS)),
        amount=TRAINING_EPOCHS * sum(map(len, training_texts)),
        unit="characters",
        note=f"peer batch {size}",
    )


def _build_stock_bert(texts: list[str], tags: list[str]) -> Pipeline:
    """Return BERT-base with random weights, which take as long as trained ones. It predicts O everywhere."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(texts).lower()))]
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    model = BertForTokenClassification(BertConfig(vocab_size=len(tokens), id2label=dict(enumerate(tags))))
    model.classifier.bias.data[0] = 10
    return pipeline("ner", model=model.eval(), tokenizer=tokenizer, aggregation_strategy="simple", device=DEVICE)


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Row]:
    yield from _measure_crf()

    corpus = inputs.load_corpus("tagger", data_dir)
    texts = _take_characters(list(corpus["unlabelled"]["text"]), TAGGING_CHARACTERS)
    validation = corpus["validation"].to_list()
    training_texts = _take_characters([record["text"] for record in validation], TRAINING_CHARACTERS)
    records = [
        record | {"text": text, "entities": [entity for entity in record["entities"] if entity["end"] <= len(text)]}
        for text, record in zip(training_texts, validation, strict=False)
    ]
    tagger = medlabel.load(get_model("ruijin"), device=DEVICE)
    tags = tagger.model.config.tags
    for preset, (name, *_) in PEERS.items():
        yield from _measure_preset(preset, get_model(name), texts, records, len(tags))

    jobs = {"ours": partial(tagger, texts), "theirs": partial(tagger, texts, context=False)}
    work = "Default tagger, tagging with sections and assertions"
    yield compare(work, "`context=False`", **jobs, amount=sum(map(len, texts)), unit="characters")

    bert_texts = _take_characters(texts, BERT_CHARACTERS)
    bert, sentences = _build_stock_bert(bert_texts, tags), sorted(SENTENCE.findall("".join(bert_texts)), key=len)
    size = find_best_batch_size(lambda size: bert(sentences, batch_size=size), (4, 16))
    peer, peer_job = "BERT-base in the stock pipeline", partial(bert, sentences, batch_size=size)
    yield _measure_tagging(
        "Default tagger, tagging", peer, get_model("ruijin"), bert_texts, peer_job, f"peer batch {size}"
    )

    peer_job = partial(CrfSuiteTagger.load(get_model("crfsuite-ruijin")), texts)
    yield _measure_tagging("`--preset fast`, tagging", "CRFsuite", get_model("ruijin-fast"), texts, peer_job)
