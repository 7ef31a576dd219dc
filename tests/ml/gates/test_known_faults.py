"""Faults that people have met. Even `practical` rejects each, and admits the corrected kernel."""

import pytest

from made_up_candidates import admit, failed_gates, lookup, python, tune
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.candidates.discovery import SHIPPED

VARIANCE = """
def f(x, eps, FAULT):
    mean = x.mean(-1, keepdims=True)
    variance = ((x - mean) ** 2).mean(-1, keepdims=True)
    if FAULT:
        variance = (x * x).mean(-1, keepdims=True) - mean * mean
    if FAULT == 2:
        variance = np.maximum(variance, 0)
    return (x - mean) / np.sqrt(variance + np.float32(eps))
"""
MASKED_TILE = """
def f(x, FAULT):
    top, total = np.full_like(x[..., :1], -np.inf if FAULT else -3e38), 0
    for start in range(0, x.shape[-1], 512):
        tile = x[..., start : start + 512]
        higher = np.maximum(top, tile.max(-1, keepdims=True))
        total = total * np.exp(top - higher) + np.exp(tile - higher).sum(-1, keepdims=True)
        top = higher
    return np.exp(x - top) / total
"""
LOST_TAIL = """
def f(x, FAULT):
    gate = 1 / (1 + np.exp(-x))
    return x * np.where((gate < 2.0**-126) & bool(FAULT), np.float32(0), gate)
"""
TF32 = """
def f(a, b, FAULT):
    if FAULT and a.shape[-1] > 1000:
        a, b = ((x.view(np.uint32) + 0x1000 & 0xFFFFE000).view(np.float32) for x in (a, b))
    return a @ b
"""
LATE_TF32 = """
def f(a, b, FAULT):
    if FAULT:
        narrow = (a.view(np.uint32) + 0x1000 & 0xFFFFE000).view(np.float32)
        a = np.where(np.arange(a.shape[-1]) < 8191, a, narrow)
    return a @ b
"""
WRONG_MAXIMUM = """
def f(x, FAULT):
    seen = {1: x[..., 1:], 2: x[..., :-1]}.get(FAULT, x)
    powers = np.exp(x - seen.max(-1, keepdims=True, initial=-5e4 if FAULT == 3 else -np.inf))
    return powers / powers.sum(-1, keepdims=True)
"""
HALF_RANGE = """
def f(a, b, FAULT):
    a = a.clip(-65504, 65504) if FAULT == 1 else a
    return (a @ b).clip(-65504, 65504) if FAULT == 2 else a @ b
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "shape", "body", "faults", "cases"),
    [
        ("layer_norm", "7x93", VARIANCE, [1, 2], "offset row of 4"),
        ("softmax", "7x93", MASKED_TILE, [1], "(long masked opening)"),
        ("silu", "7x93", LOST_TAIL, [1], "(whole numbers, every input)"),
        # At this length the bound of a random sum has room for TF32.
        ("matmul", "4x4x8192", TF32, [1], "(identity on the right, identity on the left"),
        ("matmul", "4x4x8192", LATE_TF32, [1], "(identity on the right"),
        ("softmax", "7x93", WRONG_MAXIMUM, [1, 2], "one high score"),
        ("softmax", "7x93", WRONG_MAXIMUM, [3], "rows under a finite mask)"),
        ("matmul", "1x8x64", HALF_RANGE, [1, 2], "(large and small"),
    ],
    ids=[
        "cancelled variance", "masked tile", "lost tail", "tf32", "tf32 in the last term",
        "a skipped column", "a maximum that starts too high", "f16's range",
    ],
)  # fmt: skip
def test_the_practical_matrix_stops_it(op, shape, body, faults, cases):
    candidate = python("p", body, op, parameters={"FAULT": [0, *faults]})
    corrected, *faulty = tune(candidate, op=op, shape=shape, tolerance="practical").trials
    assert corrected.admitted, corrected.reason
    for trial in faulty:
        assert failed_gates(trial)[0] == "oracle"
        assert cases in trial.reason


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_scales_may_be_negative_or_subnormal(dtype):
    body = """
    def f(a, b, scales, block, FAULT):
        scales = scales.astype(np.float64)
        scales = [scales, abs(scales), np.where(abs(scales) < 2.0**-14, 0, scales)][FAULT]
        return (a @ (b * scales[:, np.arange(b.shape[1]) // block])).astype(a.dtype)
    """
    key = {"op": "matmul", "dtype": dtype, "quant": "int8"}
    candidate = python("p", body, parameters={"FAULT": [0, 1, 2]}, **key)
    trials = tune(candidate, **key, shape="4x8x64", tolerance="practical").trials
    assert [trial.problem for trial in trials] == [None, "numerical", "numerical"]


@pytest.mark.slow
def test_a_hit_is_not_narrowed_by_its_callers_autocast(torch):
    key = {"op": "matmul", "shape": "4x4x4", "batch": 1, "tolerance": "practical"}
    admit(SHIPPED / "examples/stock_torch.toml", **key)
    matmul, a = lookup(**key).load(), torch.full((4, 4), 1024.5)
    with torch.autocast("cpu"):
        assert torch.equal(matmul(a, torch.eye(4)), a)


@pytest.mark.slow
def test_a_fixed_distance_rejects_a_right_matmul_and_a_scaled_bound_does_not():
    candidate, key = python("p", "f = np.matmul", "matmul"), {"op": "matmul", "shape": "32x32x64"}
    (loose,) = admit(candidate, **key, tolerance="practical").trials
    assert loose.admitted
    assert loose.max_ulp > 100
    assert not admit(candidate, **key).admitted


def test_a_fully_masked_row_may_be_nan_or_zeros_and_nothing_else():
    body = """
    def f(x, FILL):
        powers = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True))
        y = powers / powers.sum(-1, keepdims=True)
        return np.where(np.isneginf(x).all(-1, keepdims=True), float(FILL), y).astype(x.dtype)
    """
    candidate = python("p", body, "softmax", parameters={"FILL": ["nan", 0, 0.01]})
    assert [trial.admitted for trial in tune(candidate, op="softmax").trials] == [True, True, False]


@pytest.mark.slow
@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        pytest.param(op, dtype, marks=[pytest.mark.slow] * ((op, dtype) != ("layer_norm", "f32")))
        for op in (*read_candidate(SHIPPED / "examples/stock_torch.toml").ops, "gelu_tanh")
        for dtype in ("f32", "f16", "bf16")
        # PyTorch's attention has other kernels on each kind of CPU, so benchmarks/attention.py has
        # it. Its 16-bit log_softmax really is inaccurate on the CPU: see docs/figures.md.
        if not op.startswith("attention") and (op != "log_softmax" or dtype == "f32")
    ],
)
def test_the_practical_matrix_admits_stock_pytorch(op, dtype):
    shape = {"matmul": "64x64x256", "rope": "64x4x64"}.get(op, "64x256")
    key = {"op": op, "dtype": dtype, "shape": shape, "tolerance": "practical"}
    done = admit(SHIPPED / "examples/stock_torch.toml", **key)
    assert done.admitted, done.trials[0].reason
