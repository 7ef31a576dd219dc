"""The script that compares two releases' sweeps must notice a difference."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import ulpmap

ROOT = Path(__file__).parents[1]


@pytest.fixture
def differences(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    compare = importlib.import_module("sweep_agreement").differences

    def between(ours, earlier, earlier_range="1:1.001"):
        ulpmap.sweep(device=ours, kernels=["sqrt"], range="1:1.001", warehouse="ours")
        ulpmap.sweep(device=earlier, kernels=["sqrt"], range=earlier_range, warehouse="earlier")
        return [text for _, text in compare(Path("ours"), Path("earlier"))]

    return between


def root(x):
    return np.sqrt(x)


def test_equal_sweeps_do_not_differ(differences):
    assert differences(root, root) == []


def test_one_wrong_output_is_named(differences):
    found = differences(lambda x: np.where(x == 1, np.float32(1 + 2**-21), np.sqrt(x)), root)
    assert any(text.startswith("in all: max_ulp is 4 at 0x3f800000, and was 0") for text in found)
    for column in ("binade +2^0: classes", "binade +2^0: max_error", ": checksum"):
        assert any(column in text for text in found)


def test_a_block_that_one_release_lacks_is_a_difference(differences):
    assert any("only the earlier release" in text for text in differences(root, root, "1:1.002"))
