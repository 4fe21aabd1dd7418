"""Splits by group, so that no patient or source is on both sides."""

import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from datasets import Dataset

from .errors import InputError
from .records import UNKNOWN_GROUP


def split_by_group(dataset: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Return the training rows, and held-out whole groups that add up to about `share` of the rows.

    Raises:
        InputError: `dataset` has only one group.
    """
    groups = _shuffle_groups(dataset, seed)
    if len(groups) < 2:
        raise InputError("The training data has only one group, so none can be held out: give --validation_file.")
    target_count = share * len(dataset)
    held_out: list[int] = []
    for rows in groups:
        if len(held_out) + len(rows) / 2 <= target_count and len(held_out) + len(rows) < len(dataset):
            held_out += rows
    return _partition(dataset, held_out or min(groups, key=len))


def split_into_folds(dataset: Dataset, fold_count: int, seed: int) -> Iterator[tuple[Dataset, Dataset]]:
    """Yield the training and held-out rows of `fold_count` folds of nearly equal size. Each row is held out once.

    Raises:
        InputError: `fold_count` is below 2 or above the number of groups.
    """
    from sklearn.model_selection import GroupKFold  # slow to import

    groups = _shuffle_groups(dataset, seed)
    if not 2 <= fold_count <= len(groups):
        raise InputError(f"--folds must be from 2 to the number of groups, {len(groups)}, got {fold_count}.")
    # `GroupKFold(shuffle=True)` does not balance the folds; shuffled group numbers vary only its tie-breaking.
    group_numbers = np.empty(len(dataset), np.int64)
    for number, rows in enumerate(groups):
        group_numbers[rows] = number
    splits = GroupKFold(fold_count).split(group_numbers, groups=group_numbers)
    return (_partition(dataset, held_out.tolist()) for _, held_out in splits)


def _shuffle_groups(dataset: Dataset, seed: int) -> list[list[int]]:
    """Return the row indices of each group. Rows of unknown patients are split one by one."""
    rows_by_group = defaultdict(list)
    for index, group in enumerate(dataset["group"][:]):
        rows_by_group[index if group == UNKNOWN_GROUP else group].append(index)
    groups = list(rows_by_group.values())
    random.Random(seed).shuffle(groups)
    return groups


def _partition(dataset: Dataset, held_out: list[int]) -> tuple[Dataset, Dataset]:
    remaining = sorted(set(range(len(dataset))).difference(held_out))
    return dataset.select(remaining, keep_in_memory=True), dataset.select(sorted(held_out), keep_in_memory=True)
