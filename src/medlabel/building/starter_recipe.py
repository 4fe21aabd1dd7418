"""Trains the weights that all codes share, which `icd10-en` and every built coder start from.

`python -m medlabel.building.starter_recipe` rewrites the starter's weights. It needs no corpus.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from ..modeling.context.detector import get_default_detector
from ..modeling.dlac.table.table_head import TableHead
from ..modeling.dlac.table.table_scoring import TableScorer, compute_table_loss
from .code_tables import build_installed_table
from .coders import SHARED_WEIGHTS_PATH
from .generated_notes import TrainingNote, generate_notes
from .table_targets import build_example, collate_examples

_SEED = 0
_GENERATED_NOTE_COUNT, _GENERATED_NOTE_WEIGHT = 3000, 0.2
_STEP_COUNT, _LEARNING_RATE = 300, 0.02
_L2_PENALTIES = {"linear": 0.3, "interactions": 5.0}  # in units of one candidate's loss


def read_written_notes() -> list[TrainingNote]:
    """Return the invented, model-labelled training notes."""
    paths = sorted(Path(__file__).with_name("data").glob("notes_*.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def train_shared_weights(scorer: TableScorer) -> TableHead:
    """Return a head trained on the written and the generated notes. It is small, so each step takes them all."""
    detector = get_default_detector()
    generated = generate_notes(scorer.table, _GENERATED_NOTE_COUNT, _SEED)
    examples = [
        build_example(
            scorer.processor.find_candidates(note["text"], detector.analyze(note["text"])),
            note["codes"],
            note["principal"],
            scorer.rules,
            weight=weight,
        )
        for notes, weight in ((read_written_notes(), 1.0), (generated, _GENERATED_NOTE_WEIGHT))
        for note in notes
    ]
    batch, targets = collate_examples(examples)
    torch.manual_seed(_SEED)
    head = TableHead(len(scorer.table.codes))
    groups = [
        {"params": getattr(head, name).parameters(), "weight_decay": 2 * penalty}
        for name, penalty in _L2_PENALTIES.items()
    ]
    optimizer = torch.optim.Adam(groups, _LEARNING_RATE)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.02, _STEP_COUNT)
    for _ in range(_STEP_COUNT):
        compute_table_loss(head(*batch), targets).backward()
        optimizer.step()
        scheduler.step()
        head.zero_grad()
    return head


def main() -> None:
    head = train_shared_weights(TableScorer(build_installed_table()))
    save_file({name: weight for name, weight in head.state_dict().items() if name != "code_bias"}, SHARED_WEIGHTS_PATH)


if __name__ == "__main__":
    main()
