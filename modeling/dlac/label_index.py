"""The codes that one call scores, and the tables that the processor and the network keep for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from ...configuration.configuration_dlac import DlacConfig

_CATEGORY_LENGTH = 4  # at most, before the dot


class LabelTensors(TypedDict):
    """Kept on the network's device. Rows are the trained codes, then the new ones; columns are the scored codes."""

    new_embeddings: Tensor  # [new codes, d]
    scored_rows: Tensor  # [columns]
    is_family_history: Tensor  # [columns]
    log_training_counts: Tensor  # [columns]
    regression_indices: Tensor  # [columns] into `config.regression_codes`, or -1


@dataclass(frozen=True)
class LabelIndex:
    """Per-row facts of the trained codes, followed by any new ones."""

    rows: dict[str, int]
    term_counts: np.ndarray  # of the notes that the terms were counted on
    categories: np.ndarray  # equal for sibling codes
    is_family_history: np.ndarray  # such a code is supported by a relative's illness


def build_label_index(config: DlacConfig, new_codes: Mapping[str, str]) -> LabelIndex:
    """Return the index of `config.codes` and of `new_codes`, which maps untrained codes to descriptions."""
    codes, descriptions = [*config.codes, *new_codes], {**config.descriptions, **new_codes}
    categories = [
        code if config.code_system == "other" else code.partition(".")[0][:_CATEGORY_LENGTH] for code in codes
    ]
    return LabelIndex(
        rows={code: row for row, code in enumerate(codes)},
        term_counts=np.array([config.term_counts.get(code, 0) for code in codes]),
        categories=np.unique(categories, return_inverse=True)[1],
        is_family_history=np.array(["family history" in descriptions.get(code, "").lower() for code in codes]),
    )


def build_label_tensors(
    config: DlacConfig, index: LabelIndex, scored_codes: Sequence[str], new_embeddings: Tensor
) -> LabelTensors:
    """Return the tensors for `scored_codes`, on the device of `new_embeddings`."""
    rows = [index.rows[code] for code in scored_codes]
    counts = [config.training_counts.get(code) or 1 for code in scored_codes]
    regression_indices = {code: position for position, code in enumerate(config.regression_codes)}
    device = new_embeddings.device
    return {
        "new_embeddings": new_embeddings,
        "scored_rows": torch.tensor(rows, device=device),
        "is_family_history": torch.tensor(index.is_family_history[rows], device=device),
        "log_training_counts": torch.tensor(counts, device=device).log(),
        "regression_indices": torch.tensor([regression_indices.get(code, -1) for code in scored_codes], device=device),
    }
