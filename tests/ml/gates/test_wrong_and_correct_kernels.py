"""Wrong kernels that once were admitted, and correct ones that once were not."""

import re

import pytest

from made_up_candidates import admit, python, tune
from support import ROOT

HELPERS = (
    (ROOT / "benchmarks/kernels/floats16.py").read_text()
    + """
np.seterr(all="ignore")

def wide(x):
    return widened(x).astype(np.float64)

def softmax(x):
    powers = np.exp(wide(x) - wide(x).max(-1, keepdims=True))
    return (powers / powers.sum(-1, keepdims=True)).astype(F32)

def rms(x, eps):
    return wide(x) / np.sqrt((wide(x) ** 2).mean(-1, keepdims=True) + eps)

def layer(x, eps, ddof=0):
    centred = wide(x) - wide(x).mean(-1, keepdims=True)
    centred -= centred.mean(-1, keepdims=True)
    return centred / np.sqrt((centred**2).sum(-1, keepdims=True) / (x.shape[-1] - ddof) + eps)

def one_pass(x, eps):
    mean, square = (np.cumsum(v, -1)[..., -1:] / F32(x.shape[-1]) for v in (x, x * x))
    return (x - mean) / np.sqrt(square - mean * mean + F32(eps))

def fused(x):
    scale = F32(np.log2(np.e))
    powers = np.exp2((wide(x) * scale - (x * scale).max(-1, keepdims=True)).astype(F32))
    return powers / powers.sum(-1, keepdims=True)

def without(a, terms):
    return np.where(np.isin(np.arange(a.shape[-1]), terms), F32(0), a)

def in_bf16(a, b, total=F32(0)):
    for k in range(0, a.shape[-1], 1024):
        part = widened(a)[..., k : k + 1024] @ widened(b)[:, k : k + 1024]
        total = rounded(total + part, np.uint16)
    return narrowed(total, np.uint16)
"""
)
BOTH, PRACTICAL = ("strict", "practical"), ("practical",)

#: The key, the matrices, the kernel's result, and what the reason must say.
WRONG = {
    "hides NaN": ("softmax f32 8x512", BOTH, "np.nan_to_num(softmax(x))", "NaN and infinity"),
    "masks by length": (
        "softmax f32 7x127", BOTH,
        "np.where(np.isneginf(x).all(-1, keepdims=True) * (x.shape[-1] % 128), F32(0), softmax(x))",
        "must always be the same",
    ),
    "scales first": ("softmax f32 7x127", PRACTICAL, "fused(x)", "equal scores"),
    "saturates": (
        "matmul f16 16x64x512", BOTH, "(wide(x) @ wide(b)).clip(-65504, 65504).astype(x.dtype)",
        "sums that overflow the output",
    ),
    "products in f16": (
        "matmul f16 2x3x5", PRACTICAL,
        "wide(x[..., None] * b[:, None]).sum(2).astype(x.dtype)", "products that overflow f16",
    ),
    "splits K wrongly": (
        "matmul f32 4x128x14336", PRACTICAL, "without(x, [4096, 8192, 12288]) @ b", "whole numbers",
    ),
    "sums in bf16": ("matmul bf16 1x64x14336", PRACTICAL, "in_bf16(x, b)", "whole numbers"),
    "drops terms": (
        "matmul f32 1x64x14336", PRACTICAL, "without(x, range(5100, 5108)) @ b", "whole numbers",
    ),
    "0 at infinity": (
        "silu f16 8x512", BOTH, "np.where(np.isinf(x), np.float16(0), right(x))", "infinities",
    ),
    "has a hole": (
        "silu f16 8x512", BOTH, "np.where(x == 33.1875, np.float16(0), right(x))", "(every input)",
    ),
    "has a hole in bf16": (
        "silu bf16 8x512", BOTH, "narrowed(right(widened(x)), x.dtype) * (widened(x) != 20.5)",
        "(every input)",
    ),
    "loses its tail in bf16": (
        "silu bf16 8x512", PRACTICAL,
        "narrowed((h := widened(x) / 2) + h * np.tanh(h), x.dtype)", "whole numbers",
    ),
    "truncates": (
        "rms_norm bf16 8x512", BOTH, "truncated(rms(x, eps).astype(F32), x.dtype)",
        "a bias toward zero",
    ),
    "is unbiased when wide": (
        "layer_norm f32 4x2048", PRACTICAL, "layer(x, eps, x.shape[-1] > 1024).astype(F32)",
        "root mean square",
    ),
    "takes one pass in bf16": (
        "layer_norm bf16 4x1024", PRACTICAL, "narrowed(one_pass(widened(x), eps), x.dtype)",
        "nearly constant rows",
    ),
    "clamps to f16's range": (
        "rms_norm f32 4x100", PRACTICAL,
        "rms(np.where(np.isinf(x), x, x.clip(-65504, 65504)), eps).astype(F32)", "(large values)",
    ),
    "flushes f16": (
        "add f16 4x64", PRACTICAL, "np.where(abs(x + b) < 2**-14, (x + b) * 0, x + b)", "subnormal",
    ),
    "loses a block's first score": (
        "softmax bf16 1x50257", PRACTICAL,
        "narrowed((p := softmax(x)) / without(p, 32768).sum(-1, keepdims=True), x.dtype)",
        "few terms at a time",
    ),
    "cancels on constant rows": (
        "layer_norm f32 7x256", BOTH,
        "np.where(np.ptp(x, -1, keepdims=True), layer(x, eps).astype(F32), one_pass(x, eps))",
        "(constant rows)",
    ),
}  # fmt: skip


def trial_of(key, result, tolerance="practical", quant="none", **fields):
    op, dtype, shape = key.split()
    body = f"{HELPERS}\ndef f(x, b=None, scales=None, eps=0, block=0):\n    return {result}"
    candidate = python("p", body, op, dtype=dtype, quant=quant, **fields)
    asked = {"op": op, "dtype": dtype, "shape": shape, "quant": quant, "batch": 1}
    (trial,) = admit(candidate, **asked, tolerance=tolerance).trials
    return trial


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "tolerance", "result", "words"),
    [
        pytest.param(
            key, matrix, result, words, id=f"{name}, {matrix}",
            marks=[pytest.mark.slow] * (matrix == "strict" or bool(re.search(r"\d{5}", key))),
        )
        for name, (key, matrices, result, words) in WRONG.items()
        for matrix in matrices
    ],
)  # fmt: skip
def test_a_wrong_kernel_is_rejected_for_its_fault(key, tolerance, result, words):
    trial = trial_of(key, result, tolerance)
    assert trial.problem == "numerical"
    assert words in trial.reason
    assert "would admit" not in trial.reason


@pytest.mark.slow
@pytest.mark.parametrize("tolerance", BOTH)
def test_batch_invariance_is_recorded(tolerance):
    by_row_count = "(rms(x, eps) * (1 + 2**-26 * (x.shape[1] >= 64))).astype(F32)"
    for result, is_invariant in ((by_row_count, False), ("rms(x, eps).astype(F32)", True)):
        trial = trial_of("rms_norm f32 7x93", result, tolerance)
        assert (trial.admitted, trial.batch_invariant) == (True, is_invariant)


@pytest.mark.slow
def test_a_split_of_k_that_follows_the_row_count_is_seen_through_16_bit_outputs():
    terms = "widened(x)[..., None] * widened(b)[:, None]"
    serial = f"narrowed(np.cumsum(({terms})[:, :, ::{{}}], 2)[:, :, -1], x.dtype)"
    for step, is_invariant in (("1", True), ("1 if x.shape[1] > 1 else -1", False)):
        trial = trial_of("matmul bf16 2x8x64", serial.format(step))
        assert (trial.admitted, trial.batch_invariant) == (True, is_invariant)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_weights_may_be_dequantised_to_the_dtype(dtype):
    dequantised = "rounded(weights(b, scales, x.shape[2], block), x.dtype)"
    result = f"narrowed(widened(x) @ {dequantised}, x.dtype)"
    trial = trial_of(f"matmul {dtype} 16x64x512", result, quant="int4")
    assert trial.admitted, trial.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "quant"),
    [
        ("f16 4x32x512", "int4"), ("f16 8x8x64", "int4"), ("f16 1x16x4096", "int8"),
        ("bf16 1x16x4096", "int8"), ("bf16 4x4x32", "int4"),
    ],
)  # fmt: skip
def test_truncation_shows_in_a_small_quantised_matmul(key, quant):
    product = "widened(x) @ weights(b, scales, x.shape[2], block)"
    wrong, right = (
        trial_of(f"matmul {key}", f"{narrow}({product}, x.dtype)", quant=quant)
        for narrow in ("truncated", "narrowed")
    )
    assert right.admitted, right.reason
    assert wrong.gates[0].result == "fail"
    assert "a bias toward zero" in wrong.gates[0].detail


@pytest.mark.slow
def test_a_kernel_is_judged_within_its_constraints():
    aligned = "(widened(x) @ widened(b)).astype(x.dtype)[:, :, : b.shape[2] // 8 * 8]"
    result = f"{aligned} * (x.shape[2] % 8 == 0)"
    assert not trial_of("matmul f16 16x64x512", result).admitted
    trial = trial_of("matmul f16 16x64x512", result, constraints=["k % 8 == 0", "n % 8 == 0"])
    assert trial.admitted, trial.reason
    assert "17x72x520 batch 1" in trial.shapes


@pytest.mark.slow
@pytest.mark.parametrize(("hole", "admitted"), [(33.1875, False), ("np.nan", True)])
def test_no_case_is_lost_to_a_kernel_that_has_one_shape(hole, admitted):
    result = f"np.where(x.reshape(1, 4, 64) == {hole}, np.float16(0), right(x))"
    fixed = ["batch == 1 and m == 4 and n == 64"]
    assert trial_of("silu f16 4x64", result, constraints=fixed).admitted == admitted


@pytest.mark.slow
def test_strict_says_when_practical_would_admit_the_kernel(cli):
    result = "((h := widened(x) / 2) + h * np.tanh(h)).astype(x.dtype)"
    assert trial_of("silu f16 8x512", result).admitted
    reason = trial_of("silu f16 8x512", result, "strict").reason
    assert reason.endswith("`--tolerance practical` would admit it.")
    asked = "p.toml", "--backend=numpy", "--op=silu", "--dtype=f16", "--shape=8x512", "--oracle=4"
    assert "practical` would admit it" in cli("admit", *asked).out
    assert "practical would admit it" in cli("tune", *asked).out


@pytest.mark.slow
def test_only_practical_lets_an_activation_give_nan_at_minus_infinity():
    result = "np.where(x == -np.inf, F32('nan'), right(x))"
    assert [trial_of("silu f32 2x9", result, matrix).admitted for matrix in BOTH] == [False, True]


def test_an_error_is_told_in_absolute_and_relative_terms_and_as_a_share():
    trial = trial_of("silu f32 2x9", "np.where(x == 100, F32(101), right(x))")
    assert re.search(
        r"off by 1, a relative error of 0.01, which is \S+ times the allow", trial.worst
    )
    assert (trial.worst_abs_error, trial.worst_rel_error) == (1, 0.01)
    assert trial.allowance_used == pytest.approx(1 / (8 * 100 * 2**-23), rel=0.05)


def test_a_matrix_can_turn_the_statistics_off(tmp_path):
    (tmp_path / "own.toml").write_text("[ops]\nrms_norm = { ulp = 1, statistics = false }")
    assert trial_of("rms_norm bf16 8x512", WRONG["truncates"][2], tmp_path / "own.toml").admitted


def test_configs_with_different_constraints_each_get_their_own_shapes():
    body = "def f(x, TILE): return right(x) * (x.shape[2] % TILE == 0)"
    candidate = python("p", body, constraints=["n % TILE == 0"], parameters={"TILE": [3, 31]})
    assert tune(candidate).admitted
