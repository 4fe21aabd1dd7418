"""Selects and loads the coder's pretrained encoder, and gives its tokenizer the recipe's normalization."""

import re
from collections.abc import Sequence

import torch
from tokenizers import Regex, Tokenizer, normalizers
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast

from ...dataset_scripts.errors import InputError
from ...modeling.dlac.readability import find_common_scripts, has_mostly_unknown_tokens
from ...modeling.dlac.tokenization_dlac import DlacTokenizer, NoteTokenizer
from ...modeling.dlac.words import CONTINUATION_WORDS
from ..pretrained import load_pretrained

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_ENCODER = "allenai/longformer-base-4096"

# Most tokenizers drop line breaks. One that ends a list item, unlike one that wraps a line, becomes a full stop.
_ITEM_BREAK = (
    r"(?<=[\p{L}\p{N}])"  # after a word,
    rf"(?<!\b(?i:{'|'.join(CONTINUATION_WORDS)}))"  # but not one that needs another,
    r"[ \t]*\r?\n\s*"
    r"(?=[-*•#]|\d+[.)]\s|\p{Lu})"  # and before a bullet, a number or a capital
)
_ENGLISH_WORD = re.compile(r"\b(?:the|of|and|with|was|for|is|has|to)\b")
# Function words of other languages in Latin script, and letters that English lacks.
_FOREIGN_WORD = re.compile(r"\b(?:de|la|el|con|en|les|et|des|der|und|mit|di|com|em|het|van|och|og|dan)\b|[à-öø-ɏ]+")
_SAMPLE_SIZE, _SAMPLE_LENGTH = 200, 2000  # notes, and characters of each
_MAX_UNREADABLE_FRACTION = 0.1


def _sample_texts(texts: Sequence[str]) -> list[str]:
    return [text[:_SAMPLE_LENGTH] for text in texts[:: len(texts) // _SAMPLE_SIZE + 1]]


def is_english(texts: Sequence[str]) -> bool:
    """Return whether a corpus is English, from the script and the function words of a sample."""
    sample = _sample_texts(texts)
    text = " ".join(sample).lower()
    is_latin = set(find_common_scripts(sample)) <= {"Latin"}
    return is_latin and len(_ENGLISH_WORD.findall(text)) >= len(_FOREIGN_WORD.findall(text))


def select_encoder(preset: str, language: str | None, texts: Sequence[str]) -> str:
    """Return the default encoder of a preset, for `language` or else for the language of `texts`."""
    if preset == "paper":
        return PAPER_ENCODER
    uses_english = is_english(texts) if language is None else language.lower().split("-")[0] in ("en", "english")
    return ENGLISH_ENCODER if uses_english else MULTILINGUAL_ENCODER


def validate_readable(texts: Sequence[str], tokenizer: PreTrainedTokenizerFast, encoder_name: str) -> None:
    """Raise `InputError` if over a tenth of a sample of `texts` is mostly unknown tokens."""
    sample, note_tokenizer = _sample_texts(texts), NoteTokenizer(tokenizer)
    unreadable_count = sum(has_mostly_unknown_tokens(text, note_tokenizer) for text in sample)
    if unreadable_count > _MAX_UNREADABLE_FRACTION * len(sample):
        raise InputError(
            f"{encoder_name} cannot read the training notes: in {unreadable_count} of {len(sample)} sampled notes, "
            "most letters are outside its vocabulary. Omit --language, --encoder and --model_name_or_path, or pass "
            "an --encoder for the notes' language."
        )


def load_encoder(name: str, *, paper_cleaning: bool) -> tuple[PreTrainedModel, DlacTokenizer]:
    """Return a pretrained encoder, and its tokenizer with the default normalization or the paper's."""
    encoder, stock_tokenizer = load_pretrained(name)
    tokenizer = Tokenizer.from_str(stock_tokenizer.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # Normalizers are saved with the tokenizer, and keep offsets into the original text.
    steps: list[normalizers.Normalizer] = [
        normalizers.Replace(Regex(_ITEM_BREAK), ". "),
        normalizers.Replace("\r\n", "\n"),
    ]
    if paper_cleaning:
        steps = [normalizers.Lowercase(), normalizers.Replace(Regex(r"(?:\W|\b\d+\b)+"), " "), normalizers.Strip()]
    tokenizer.normalizer = normalizers.Sequence([*steps, *filter(None, [tokenizer.normalizer])])
    return encoder, DlacTokenizer(
        tokenizer_object=tokenizer,
        split_special_tokens=True,
        model_input_names=["input_ids", "attention_mask"],
        pad_token=stock_tokenizer.pad_token or stock_tokenizer.eos_token,
        unk_token=stock_tokenizer.unk_token,
    )


@torch.no_grad()
def build_static_embeddings(encoder: PreTrainedModel, size: int) -> nn.EmbeddingBag:
    """Return the encoder's token vectors, centered and projected onto their first `size` principal components."""
    vectors = encoder.get_input_embeddings().weight
    if size > vectors.shape[1]:
        raise InputError(f"static_embedding_size must be <= {vectors.shape[1]} for this encoder, got {size}.")
    vectors = vectors - vectors.mean(0)
    components = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -size:]
    return nn.EmbeddingBag.from_pretrained(vectors @ components)


def find_special_ids(tokenizer: PreTrainedTokenizerFast) -> dict[str, list[int]]:
    """Return the config's `prefix_ids` and `suffix_ids`: the tokens that the tokenizer puts around a text."""
    encoding = tokenizer.backend_tokenizer.encode("a")
    positions = [index for index, is_special in enumerate(encoding.special_tokens_mask) if not is_special]
    return {"prefix_ids": encoding.ids[: positions[0]], "suffix_ids": encoding.ids[positions[-1] + 1 :]}


def get_max_input_length(encoder_config: PreTrainedConfig) -> int:
    """Return the most tokens that the encoder accepts."""
    position_count = getattr(encoder_config, "max_position_embeddings", 512)
    return position_count - position_count % 8  # RoBERTa and its relatives count two positions that they never use
