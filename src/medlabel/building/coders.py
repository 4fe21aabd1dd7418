"""Makes a coder from a code table, or adds a table to a trained coder."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from ..configuration.configuration_dlac import DlacConfig
from ..model_cards.table_card import render_table_card
from ..modeling.dlac.modeling_dlac import DlacModel
from ..modeling.dlac.readability import find_common_scripts
from ..modeling.dlac.table.code_table import CodeTable
from ..modeling.dlac.table.table_head import TableHead
from ..modeling.dlac.tokenization_dlac import DlacTokenizer
from ..modeling.runtime.garbage_collection import pause_garbage_collection
from .code_tables import build_installed_table

STARTER_DIRECTORY = Path(__file__).parents[1] / "starters" / "icd10-en"
SHARED_WEIGHTS_PATH = STARTER_DIRECTORY / "weights.safetensors"
THRESHOLD = 0.5
_SCRIPT_SAMPLE_STEP = 20


def build_table_head(table: CodeTable) -> TableHead:
    """Return a head with the shared weights, and the biases that the table's rules give to some codes."""
    with torch.device("meta"):  # no random initialization, which would advance the caller's generator
        head = TableHead(len(table.codes))
    code_bias = torch.zeros(len(table.codes))
    for prefixes, bias in table.coding_rules.get("code_biases", {}).items():
        starts = tuple(prefixes.split())
        code_bias[[node for node, code in enumerate(table.codes) if code.startswith(starts)]] = bias
    head.load_state_dict(load_file(SHARED_WEIGHTS_PATH) | {"code_bias": code_bias}, assign=True)
    return head


def build_table_coder(table: CodeTable, *, name: str, language: str | None = None) -> DlacModel:
    """Return a coder that has `table` and no encoder.

    Args:
        table: The codes.
        name: The model's name, for its card.
        language: The language of the notes, for its card. Default: English, or Chinese for Chinese descriptions.
    """
    scripts = find_common_scripts(table.titles[::_SCRIPT_SAMPLE_STEP])
    # Chinese notes hold whole diagnoses in Latin letters, such as "COPD".
    config = DlacConfig(
        head="table",
        code_system=table.system,
        threshold=THRESHOLD,
        trained_code_count=0,
        scripts=sorted({*scripts, *["Latin"] * ("Chinese" in scripts)}),
    )
    config.unbillable_codes = []
    model = DlacModel(config)
    model.attach_table(table, build_table_head(table))
    model.tokenizer = _build_byte_tokenizer()
    model.card = render_table_card(
        name=name,
        language=language or ("zh" if "Chinese" in scripts else "en"),
        release=table.release,
        code_count=len(table.descriptions),
    )
    return model.eval()


@pause_garbage_collection()
def load_ready_coder() -> DlacModel:
    """Return `icd10-en`: the installed ICD-10-CM release with the shared weights."""
    model = build_table_coder(build_installed_table(), name=STARTER_DIRECTORY.name)
    model.card = (STARTER_DIRECTORY / "README.md").read_text(encoding="utf-8")
    model.name_or_path = model.config.name_or_path = STARTER_DIRECTORY.name
    return model


def _build_byte_tokenizer() -> DlacTokenizer:
    """Ids are bytes, so that ids alone give the text back exactly."""
    vocabulary = {token: index for index, token in enumerate(["[PAD]", *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    backend = Tokenizer(models.BPE(vocabulary, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.decoder = decoders.ByteLevel()
    return DlacTokenizer(
        tokenizer_object=backend,
        pad_token="[PAD]",
        split_special_tokens=True,
        model_input_names=["input_ids", "attention_mask"],
    )
