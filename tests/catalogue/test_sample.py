import hashlib
import itertools

import numpy as np
import pytest

from support import INF, NAN, ONE, SIGN, bits
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import DEFAULT_LANES, sample, special_lanes
from ulpmap.catalogue.inputs.sample import BATCH_LANES

CORE = [0, SIGN, ONE, INF, SIGN | INF, NAN, 1, 0x007FFFFF]


def drawn(name, lanes=DEFAULT_LANES, seed=0):
    return np.hstack(list(sample(CATALOGUE[name], lanes, seed)))


def digest():
    hashed = hashlib.sha256()
    for name in ("sin", "powf", "fmaf", "bfi"):
        hashed.update(drawn(name).astype("<u4").tobytes())
    return hashed.hexdigest()[:16]


def test_a_seed_means_the_same_lanes_on_every_machine():
    assert digest() == "3c3a8a9653a07911"


def test_the_hosts_mode_changes_nothing(changed_mode):
    expected = digest()
    special_lanes.cache_clear()
    with changed_mode():
        assert digest() == expected


def test_seeds_differ():
    assert (drawn("sin", seed=1) != drawn("sin", seed=2)).mean() > 0.9


@pytest.mark.parametrize("lanes", [1, 7, 1000, BATCH_LANES + 5])
def test_the_count_is_exact(lanes):
    assert drawn("powf", lanes).shape == (2, lanes)


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUE)
def test_the_default_holds_all_specials_and_every_binade(name):
    operands = drawn(name)
    assert set(map(tuple, special_lanes(CATALOGUE[name]).T)) <= set(map(tuple, operands.T))
    for row in operands[: len(operands) - CATALOGUE[name].ends_with_integer]:
        assert set(range(512)) - set((row >> 23).tolist()) <= {255, 511}


@pytest.mark.parametrize(
    ("name", "value"),
    [("tanh", 46.0), ("sin", 1e-7), ("sin", 1e20), ("roundeven", 2.5), ("cvti", 2.0**31)],
)
def test_values_that_have_caught_devices_are_there(name, value):
    assert bits(value) in drawn(name)


@pytest.mark.parametrize(("name", "lanes"), [("sin", 20), ("add", 300), ("fmaf", 5000)])
def test_a_short_run_keeps_the_special_values_crossed(name, lanes):
    crossed = itertools.product(CORE, repeat=CATALOGUE[name].arity)
    assert set(crossed) <= set(map(tuple, drawn(name, lanes).T.tolist()))


def test_vectors_hold_mixed_magnitudes():
    exponents = (drawn("sin")[0] >> 23 & 0xFF).reshape(-1, 4)
    assert (np.ptp(exponents, axis=1) > 30).mean() > 0.8
