import pickle
import tempfile

from medlabel.training.coder.spill_cache import SpillCache

VALUES = {bytes([key]): f"Patient {key} has asthma. ".encode() * 10 for key in range(5)}


def test_values_beyond_memory_limit_are_computed_once_and_unreadable_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cache, computed = SpillCache(max_memory_bytes=300), []
    for _ in range(2):
        for key, value in VALUES.items():
            assert cache.get_or_compute(key, lambda key=key: computed.append(key) or VALUES[key]) == value
    assert computed == list(VALUES)
    assert list(tmp_path.iterdir()) == []
    cache._file.seek(0)
    ciphertext = cache._file.read()
    assert len(ciphertext) == 4 * len(VALUES[b"\0"])
    assert b"asthma" not in ciphertext
    assert ciphertext[20:40] != ciphertext[len(VALUES[b"\0"]) :][20:40]  # equal text, so no keystream is reused


def test_pickled_cache_holds_no_values():
    cache = SpillCache(max_memory_bytes=1000)
    cache.get_or_compute(b"key", lambda: b"asthma")
    assert pickle.loads(pickle.dumps(cache)).get_or_compute(b"key", lambda: b"recomputed") == b"recomputed"
