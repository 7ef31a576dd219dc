"""The derived ops' references, against mpmath and against the values that are known."""

import mpmath
import numpy as np
import pytest

from ulpmap.floats import F32
from ulpmap.ml.ops.cases import CaseMaker
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.operands import values_of
from ulpmap.ml.ops.reference import reference

MP = mpmath.MPContext()
MP.prec = 200
exp, log, cos, sin = (np.frompyfunc(f, 1, 1) for f in (MP.exp, MP.log, MP.cos, MP.sin))
EPS = MP.mpf(float(np.float32(1e-5)))


def rope(x, positions, first, second):
    d, out = x.shape[-1], x.copy()
    for pair in range(d // 2):
        angle = positions[..., None] * MP.mpf(10_000) ** (MP.mpf(-2 * pair) / d)
        a, b = x[..., first(pair)], x[..., second(pair)]
        out[..., first(pair)] = a * cos(angle) - b * sin(angle)
        out[..., second(pair)] = a * sin(angle) + b * cos(angle)
    return out


def attention(query, key, value, mask):
    out, (_, heads, m, d), n = query.copy(), query.shape, key.shape[2]
    for z, head, i in np.ndindex(*query.shape[:3]):
        seen = [j for j in range(i + 1 + n - m) if mask[z, i, j]]
        shared = head * key.shape[1] // heads
        powers = exp(key[z, shared, seen] @ query[z, head, i] / MP.sqrt(d))
        out[z, head, i] = powers @ value[z, shared, seen] / powers.sum() if seen else MP.nan
    return out


def rms(x):
    return x / ((x * x).mean(-1, keepdims=True) + EPS) ** MP.mpf(0.5)


FORMULAS = {
    "log_softmax 3x7": lambda x: x - log(exp(x).sum(-1, keepdims=True)),
    "log_softmax:axis=0 3x7": lambda x: x - log(exp(x).sum(-2, keepdims=True)),
    "swiglu 3x7": lambda a, b: a / (1 + exp(-a)) * b,
    "rms_norm:weight=true 3x7": lambda x, weight: rms(x) * weight,
    "rms_norm:weight=true,axis=0 3x7": lambda x, weight: (rms(x.mT) * weight).mT,
    "layer_norm:bias=true 3x7": lambda x, bias: rms(x - x.mean(-1, keepdims=True)) + bias,
    "layer_norm:weight=true,bias=true 3x7": lambda x, weight, bias: (
        rms(x - x.mean(-1, keepdims=True)) * weight + bias
    ),
    "rope 3x2x6": lambda x, positions: rope(x, positions, lambda i: 2 * i, lambda i: 2 * i + 1),
    "rope:pairs=halves 3x2x6": lambda x, positions: rope(x, positions, int, lambda i: i + 3),
    "attention:causal=true,mask=true 3x5x4x2x3": attention,
}


@pytest.mark.slow
@pytest.mark.parametrize("title", FORMULAS)
def test_the_reference_is_within_float64s_share_of_its_bound(title):
    key = Key.of("numpy", title.split()[0], "f32", title.split()[1], 2, None)
    cases, judged = CaseMaker(key, extremes=False).cases(), 0
    for case in (cases.plain, *cases.directed):
        operands = values_of(key, case.operands)
        if case.sizes != key.sizes or not all(np.isfinite(a).all() for a in operands.values()):
            continue
        right = reference(key, operands)
        precise = {n: np.frompyfunc(MP.mpf, 1, 1)(1.0 * a) for n, a in operands.items()}
        exact = FORMULAS[title](**precise)
        counts = np.isfinite(right.value)
        assert not np.isfinite(exact[~counts].astype(float)).any(), case
        counts &= True if right.is_undefined is None else ~right.is_undefined
        errors = np.abs(exact[counts] - right.value[counts]).astype(float)
        assert (errors <= right.bound[counts] * F32.epsilon * 2.0**-28).all(), case
        judged += counts.sum()
    assert judged > 300


def test_log_softmax_of_two_huge_scores_is_minus_ln_2():
    key = Key.of("numpy", "log_softmax", "f32", "4x100", 1, None)
    cases = CaseMaker(key, extremes=False).cases().directed
    (operands,) = (values_of(key, c.operands) for c in cases if c.name == "two equal, huge scores")
    right = reference(key, operands)
    assert operands["x"].tolist() == [[[1e8, 1e8]]]
    assert F32.values(right.bits).tolist() == [[[np.float32(-0.6931472)] * 2]]
    assert right.bound.max() * F32.epsilon < 1e-5


def test_attention_meets_a_nan_at_the_keys_own_lengths():
    key = Key.of("numpy", "attention", "bf16", "2x600x2x1x8", 1, None)
    cases = CaseMaker(key, extremes=False).cases().directed
    operands = [values_of(key, case.operands) for case in cases if case.sizes == key.sizes]
    assert all(any(np.isnan(each[name]).any() for each in operands) for name in key.operands)


def test_a_nan_in_a_hidden_value_may_reach_any_row_and_must_reach_those_that_see_it():
    key = Key.of("numpy", "attention:causal=true", "bf16", "70x500x8x2x8", 1, None)
    operands = {name: np.ones(shape) for name, shape in key.operand_shapes(key.sizes).items()}
    operands["value"][0, -1, -1, -1] = np.nan
    right = reference(key, operands)
    assert np.argwhere(np.isnan(right.value)).tolist() == [[0, h, 69, 7] for h in range(4, 8)]
    assert right.may_be_nan[0, 4:, :69, 7].all()
    assert right.may_be_nan.sum() == 4 * 69


def test_rope_is_tried_past_position_100_000():
    key = Key.of("numpy", "rope", "bf16", "1x2x8", 1, None)
    cases = CaseMaker(key, extremes=False).cases().directed
    positions = {int(each) for case in cases for each in case.operands["positions"].ravel()}
    assert {0, 65_537, 100_001, 131_073, 2**20 - 1} <= positions
