"""A slice of the admission benchmark: its mutants are rejected, and its honest kernels are not."""

import importlib

import pytest

from support import ROOT

pytestmark = pytest.mark.slow

SLICE = ["matmul bf16 5x24x200", "softmax f16 7x93", "layer_norm f32 2x2048", "gelu bf16 8x500"]
MORE = ["matmul f32 1x16x14336", "matmul f16 4x32x512 int4", "rms_norm bf16 1x4096", "add f16 3x50"]
DERIVED = [
    "log_softmax bf16 7x127", "rms_norm(weight=true) bf16 7x93", "swiglu f16 8x500",
    "layer_norm(weight=true,bias=true) f32 7x93", "rope bf16 7x3x16",
    "attention(causal=true) bf16 40x70x4x2x32", "attention(mask=true) f32 20x100x4x2x16",
    "own_ops.py:add_rms_norm f32 7x93", "own_ops.py:linear_silu bf16 17x48x200",
]  # fmt: skip
KEYS = [*SLICE, *(pytest.param(key, marks=pytest.mark.slow) for key in DERIVED + MORE)]


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("admission")


@pytest.mark.parametrize("key", KEYS)
def test_every_mutant_is_rejected(benchmark, key):
    trials = benchmark.mutant_trials(benchmark.Key(*key.split()), seed=1)
    assert len(trials) >= 5
    assert [trial.label for trial in trials if trial.admitted] == []


@pytest.mark.parametrize("key", [*KEYS[:-1], "silu f32 7x93", "gelu_tanh f16 7x93"])
def test_every_honest_kernel_is_admitted(benchmark, key):
    trials = benchmark.honest_trials(benchmark.Key(*key.split()))
    assert len(trials) >= 2
    assert [(trial.label, trial.reason) for trial in trials if not trial.admitted] == []
