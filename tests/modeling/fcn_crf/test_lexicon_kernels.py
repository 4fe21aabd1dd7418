import numba
import numpy as np
import pytest

from medlabel.modeling.fcn_crf.lexicon_kernels import hash_spans, look_up_ids, match_phrases
from medlabel.modeling.runtime.jit import compile_kernel


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
def test_ids_are_one_based_table_indices(size):
    keys = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, size + 50)
    table = np.sort(keys[:size])
    assert look_up_ids(table, keys).tolist() == [*(table.searchsorted(keys[:size]) + 1), *[0] * 50]


def test_short_strings_have_distinct_keys():
    characters = np.stack(np.meshgrid(*[np.arange(0x4E00, 0x4E00 + 300)] * 2), -1).astype(np.int32).ravel()
    starts = np.arange(0, len(characters), 2)
    assert len(np.unique(hash_spans(characters, starts, starts + 2, 0))) == 300 * 300


def test_phrases_match_within_one_segment():
    characters = np.array([1, 2, 3, 1, 2, 3], np.int32)
    keys = hash_spans(characters, np.array([0, 0, 0, 2]), np.array([1, 2, 3, 3]), 0)  # 1, 12, 123 and 3
    table, is_entity = np.sort(keys), np.array([False, True, True, True])[keys.argsort()]
    phrases = match_phrases(table, is_entity, characters, np.arange(7), np.array([0, 4, 6]))
    assert phrases.tolist() == [[0, 2], [0, 3], [2, 3], [5, 6]]


def test_kernel_compiles_without_a_writable_cache_directory(monkeypatch):
    def deny_access(locator):
        raise PermissionError

    def increment(value):
        return value + 1

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", deny_access)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(increment, cache=True)
    assert compile_kernel(increment)(1) == 2
