import pytest
from datasets import Dataset

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.splitting import split_by_group, split_into_folds


def build_dataset(groups):
    return Dataset.from_dict({"id": range(len(groups)), "group": list(groups)})


UNEVEN = build_dataset([f"p{index % 37 % 23}" for index in range(200)])


def test_split_by_group_takes_whole_groups_by_seed():
    train, held_out = split_by_group(UNEVEN, 0.2, seed=1)
    assert set(train["group"]).isdisjoint(held_out["group"])
    assert sorted([*train["id"], *held_out["id"]]) == list(range(200))
    assert 35 <= len(held_out) <= 45
    assert (
        held_out["id"][:]
        == split_by_group(UNEVEN, 0.2, seed=1)[1]["id"][:]
        != split_by_group(UNEVEN, 0.2, seed=2)[1]["id"][:]
    )


def test_split_by_group_leaves_both_sides_non_empty():
    assert [len(part) for part in split_by_group(build_dataset("aaab"), 0.1, seed=0)] == [3, 1]
    with pytest.raises(InputError, match="--validation_file"):
        split_by_group(build_dataset("aa"), 0.1, seed=0)


def test_folds_hold_out_each_row_once():
    pairs = list(split_into_folds(UNEVEN, 5, seed=0))
    assert sorted(row for _, held_out in pairs for row in held_out["id"]) == list(range(200))
    assert all(
        set(train["group"]).isdisjoint(held_out["group"]) and 34 <= len(held_out) <= 46 for train, held_out in pairs
    )
    with pytest.raises(InputError, match="--folds"):
        split_into_folds(build_dataset("aab"), 3, seed=0)
