"""Each rule computes NumPy's value, with a bound that float32 meets and a small fault does not."""

import numpy as np
import pytest
import scipy.special

from ulpmap import InputError, ops
from ulpmap.floats import BF16, F32
from ulpmap.ml.ops.derived.bounded import MASKED, MAY_BE_NAN, UNDEFINED, Bounded
from ulpmap.ml.ops.op import Context


def assigned(x, y):
    out = np.zeros_like(x)
    out[:, ::2], out[:, 1::2] = x[:, ::2] * y[:, ::2], y[:, 1::2] / 3
    out[0] += 1
    return out


FORMULAS = {
    "arithmetic": lambda x, y: (x * y + 0.1) / (2 + y * y) - x,
    "powers": lambda x, y: (x * y) ** 3 + (1 + y * y) ** -0.5 + abs(x * y) ** 1.3 + 2.0 ** (x / 3),
    "roots": lambda x, y: np.sqrt(np.square(x - y / 3)) + np.reciprocal(1 + np.fabs(y)),
    "exponentials": lambda x, y: np.exp(9 * x * y) + np.exp2(x / 3) + np.expm1(y / 7),
    "logarithms": lambda x, y: np.log(x * x) + np.log2(y * y) * np.log10(x * x) + np.log1p(y * y),
    "angles": lambda x, y: np.sin(99 * x) * np.cos(x * y) + np.arctan(y / 3) + np.tanh(x * y),
    "special": lambda x, y: scipy.special.erf(x / 3) + scipy.special.erfc(y * 1.7),
    "gates": lambda x, y: scipy.special.expit(x * 7.1) * np.logaddexp(x * y, 0),
    "choices": lambda x, y: np.where((x * y > 0.1) & ~(y < -1), np.clip(x / 3, -0.2, 0.3), y),
    "extremes": lambda x, y: np.maximum(x / 3, y).max(0) - np.minimum(x * y, 0).min(0),
    "steps": lambda x, y: np.floor(x * 10) + np.round(y * 10) * np.sign(x),
    "sums": lambda x, y: (x * x).sum(-1) + np.mean(x * y, 1) + np.cumsum(y, 1)[:, -9],
    "spreads": lambda x, y: x.var(1, ddof=1) + np.std(y + 9, axis=1) + np.linalg.norm(x, axis=1),
    "products": lambda x, y: (x / 3) @ y.T + np.einsum("ik,jk->ij", x, x * y) + x.dot(y[0]),
    "moves": lambda x, y: np.concatenate(np.split(np.flip(x * y, 1), 4, 1)[::-1]).reshape(-1, 8).mT,
    "padding": lambda x, y: np.pad(np.tril(np.stack([x / 3, y])), 1, constant_values=2).ravel(),
    "assignment": assigned,
}


def bounded(values, dtype=F32):
    return Bounded(np.array(values, np.float64), Context(dtype, is_random=True))


def flags_of(result):
    return result.spread(result.errors.flags).tolist()


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_float32_is_within_the_bound_and_the_bound_is_near_it(formula):
    x, y = np.random.default_rng(0).standard_normal((2, 40, 64)).astype(np.float32)
    with np.errstate(all="ignore"):
        result, plain = formula(bounded(x), bounded(y)), formula(x, y)
        wide = formula(x.astype(np.float64), y.astype(np.float64))
    assert plain.dtype == np.float32
    assert np.allclose(result.value, wide, rtol=1e-12, atol=1e-13)
    errors = np.abs(plain - result.value)
    worst, typical = (result.spread(each) * F32.epsilon for each in result.errors[:2])
    assert (errors <= worst).all()
    assert np.mean(np.square(errors / (typical + 1e-300))) <= 1
    assert np.median(worst / np.maximum(np.abs(wide), 0.1)) < 1000 * F32.epsilon


def test_softmax_carries_the_errors_of_its_scores():
    x = np.random.default_rng(0).standard_normal((50, 99)).astype(np.float32)
    scores = x * np.float32(3.3) + np.float32(1000)
    result = ops.softmax(bounded(x) * 3.3 + 1000)
    errors = np.abs(scipy.special.softmax(scores, -1) - result.value)
    assert (errors <= result.errors.worst * F32.epsilon).all()
    assert (errors > ops.softmax(bounded(scores)).errors.worst * F32.epsilon).any()


def test_softplus_has_a_relative_bound_in_its_tail():
    result = np.logaddexp(bounded([-20]), 0)
    assert result.errors.worst * F32.epsilon < result.value / 10_000


def test_only_may_round_allows_a_rounding_to_16_bits():
    x = BF16.values(BF16.round(np.random.default_rng(0).standard_normal(999)))
    errors = np.abs(BF16.values(BF16.round(x / 3)) - x / 3) / F32.epsilon
    third = bounded(x, BF16) / 3
    assert (errors <= ops.may_round(third).errors.worst).all()
    assert np.median(errors / third.errors.worst) > 100
    assert ops.may_round(bounded(x)).errors.worst is None


def test_a_test_that_float32_may_decide_otherwise_allows_both_branches():
    result = np.where(bounded([1, 2]) / 3 * 3 >= 1, bounded([5, 5]), 7)
    assert (result.errors.worst * F32.epsilon).round().tolist() == [2, 0]


@pytest.mark.parametrize(
    ("formula", "x", "flags"),
    [
        (lambda x: x / x, [0, 1], [UNDEFINED, 0]),
        (lambda x: np.log1p(np.exp(x)), [1000, 100], [UNDEFINED, 0]),
        (lambda x: np.where(x > 0, np.log(x), 0), [-1, 0], [0, 0]),
        (lambda x: x * 2 + 1, [np.nan, np.inf], [0, 0]),
        (lambda x: x * 0, [np.nan, np.inf], [UNDEFINED, UNDEFINED]),
        (lambda x: 1 / x, [np.inf, 2], [MAY_BE_NAN, 0]),
        (ops.softmax, [-np.inf, -np.inf], [MASKED, MASKED]),
        (ops.softmax, [-np.inf, np.nan], [0, 0]),
        (lambda x: x @ np.array([[1, 0], [1, 1]]), [np.nan, 1], [0, MAY_BE_NAN]),
    ],
)
def test_what_has_no_agreed_value_is_flagged(formula, x, flags):
    with np.errstate(all="ignore"):
        assert flags_of(formula(bounded(x))) == flags


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (np.fft.fft, "no error bound for fft. A reference may use: absolute"),
        (np.add.reduce, "no error bound for add.reduce"),
        (np.asarray, "cannot turn its operands into plain"),
        (lambda x: x[x > 0], "cannot turn its operands into plain"),
        (lambda x: x if x[0] > 0 else -x, "np.where in place of `if`"),
        (lambda x: x.astype(np.float16), "use ops.may_round"),
        (lambda x: np.zeros(2).__iadd__(x), "total = total \\+ x"),
        (lambda x: x[:].__setitem__(0, 1), "slice of a slice"),
        (lambda x: np.broadcast_to(x, (2**13, 2)).reshape(-1, 1) * np.ones(2**13), "at most"),
    ],
)
def test_a_step_that_would_lose_the_bound_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        formula(bounded([1, 2]))
