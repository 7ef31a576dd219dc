import numpy as np
import pytest

from ulpmap import array_cache

ARRAYS = {"words": np.arange(90, dtype=np.uint32), "ends": np.array([3, 4])}


@pytest.fixture
def path(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    array_cache.cached("made-up", ["key", 1], lambda: ARRAYS)
    (path,) = (tmp_path / "cache").iterdir()
    return path


def test_arrays_are_found_only_under_their_own_key(path):
    found = array_cache.cached("made-up", ["key", 1], pytest.fail)
    assert {k: v.tolist() for k, v in found.items()} == {k: v.tolist() for k, v in ARRAYS.items()}
    assert array_cache.stored("made-up", ["key", 2]) is None


def test_any_changed_bit_or_lost_end_is_a_miss_and_is_mended(path):
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            path.write_bytes(damaged)
            assert array_cache.stored("made-up", ["key", 1]) is None
    array_cache.cached("made-up", ["key", 1], lambda: ARRAYS)
    assert array_cache.stored("made-up", ["key", 1])
