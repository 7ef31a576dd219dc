"""`make bench` must leave no script out, and comparing two releases must notice a difference."""

import importlib
import runpy
from pathlib import Path

import numpy as np
import pytest

import ulpmap

ROOT = Path(__file__).parents[1]


@pytest.fixture
def agreement(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("sweep_agreement")


@pytest.fixture
def differences(agreement):
    def between(ours, earlier, earlier_range="1:1.001"):
        ulpmap.sweep(device=ours, kernels=["sqrt"], range="1:1.001", warehouse="ours")
        ulpmap.sweep(device=earlier, kernels=["sqrt"], range=earlier_range, warehouse="earlier")
        return [text for _, text in agreement.differences(Path("ours"), Path("earlier"), [])]

    return between


def test_make_bench_runs_every_script():
    lists = runpy.run_path(ROOT / "benchmarks" / "all.py")
    listed = {line.split()[0] for line in (*lists["ON_CPU"], *lists["ON_GPU"])}
    scripts = {p.stem for p in ROOT.glob("benchmarks/*.py") if "__main__" in p.read_text()}
    assert listed == scripts - {"all"}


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


@pytest.mark.parametrize(
    ("binade", "gap", "is_near_tie"), [(0, 1e-9, True), (0, 1e-6, False), (None, 1e-9, False)]
)
def test_only_a_binades_largest_error_may_nearly_tie(
    agreement, monkeypatch, binade, gap, is_near_tie
):
    def stored_rows(max_error, role):
        row = {"kernel": "sqrt", "sign": "+", "binade": binade, "max_error": max_error}
        row |= dict.fromkeys(("lanes", "diverged", "classes", "max_ulp"), 1)
        return [row] if role == "sweep_stats" else []

    monkeypatch.setattr(agreement, "stored_rows", stored_rows)
    near_ties = []
    found = list(agreement.differences(0.5, 0.5 + gap, near_ties))
    assert (len(near_ties), len(found)) == ((1, 0) if is_near_tie else (0, 1))
