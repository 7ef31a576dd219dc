"""The op `matmul`: its estimate and error bound, its precise result, and its directed cases."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...floats import F16, F32, Doubles, FloatFormat, Mask
from .interface import Interface, Operand
from .op import FLUSH_ERROR, Context, Estimate, Op, any_along, round_to_odd
from .recipes import Draw, Operands, Recipe, from_normal, spread, trimmed
from .sizes import Sizes

#: The largest whole number that f16, bf16 and an int8 weight all hold.
_MOST_WHOLE = 127
#: Sums of whole numbers are exact in float32 up to 2^24. This leaves room for other algorithms.
_MOST_EXACT_SUM = 2**22
#: The outputs that it takes to show a bias in 16 bits, and the most calls and operand elements
#: that are spent to get them.
_BIAS_OUTPUTS, _MOST_BIAS_CALLS, _MOST_BIAS_ELEMENTS = 1024, 64, 2**22


def _matmul(context: Context, a: Doubles, b: Doubles) -> Estimate:
    """The products are exact, so a sum of them in any order is off by under 2^-53 for each term."""
    finite_a, finite_b = (np.where(np.isfinite(array), array, 0) for array in (a, b))
    value, size = finite_a @ finite_b, np.abs(finite_a) @ np.abs(finite_b)
    may_overflow = size >= F32.overflow
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        special = _special_sums(a, b)
        value, may_overflow = value + special, may_overflow | np.isinf(special)
    if context.is_exact and size.max() <= 1 / F32.epsilon:
        return Estimate(value, 0.0, 0.0)
    # Adding a zero causes no rounding, so an identity matrix gets a very tight bound.
    terms = _count(a != 0, b != 0)
    bound = (terms + 1) * size
    uncertainty = bound * 2.0**-52
    # Errors of random sign leave a serial sum off by about a quarter of eps times `size`, whatever
    # its length. The root allows for tensor cores, which truncate once for each block of terms.
    typical = size * (1 + np.sqrt(terms) / 32)
    if context.is_quantised and context.dtype is not F32:
        lost = _dequantising_error(context.dtype, finite_b) / F32.epsilon
        bound, typical = bound + np.abs(finite_a) @ lost, typical + np.sqrt(finite_a**2 @ lost**2)
    return Estimate(
        value, uncertainty, bound + FLUSH_ERROR * terms, typical, may_overflow=may_overflow
    )


def _special_sums(a: Doubles, b: Doubles) -> Doubles:
    """The NaN or infinity of each sum, or 0 if all of its terms are finite.

    NumPy's product cannot be used, since a BLAS library may skip a zero that meets an infinity.
    """

    def has_infinity(sign: int) -> Mask:
        by_a = _count(a == np.inf, sign * b > 0) + _count(a == -np.inf, sign * b < 0)
        by_b = _count(sign * a > 0, b == np.inf) + _count(sign * a < 0, b == -np.inf)
        return by_a + by_b > 0

    has_nan = any_along(np.isnan(a), -1) | any_along(np.isnan(b), -2)
    has_nan |= _count(np.isinf(a), b == 0) + _count(a == 0, np.isinf(b)) > 0
    infinities = np.where(has_infinity(1), np.inf, 0) - np.where(has_infinity(-1), np.inf, 0)
    return np.where(has_nan, np.nan, infinities)


def _count(left: Mask, right: Mask) -> Doubles:
    return np.array(left.astype(np.float32) @ right.astype(np.float32), np.float64)


def _dequantising_error(dtype: FloatFormat, weights: Doubles) -> Doubles:
    """Kernels usually round each weight to the dtype. In bf16 they round the f16 scale first."""
    half_step = 2.0 ** -(dtype.fraction_width + 1)
    if dtype is F16:
        return np.where(weights, np.maximum(np.abs(weights), dtype.smallest_normal) * half_step, 0)
    return np.abs(weights) * (2 + half_step) * half_step


def _precise(mp: Any, operands: Sequence[Doubles], row: int, columns: Sequence[int]) -> list[float]:
    """The products are exact in float64, and `fsum` rounds their sum only once."""
    (a, b), results = operands, []
    for column in columns:
        products = (a[row] * b[:, column]).tolist()
        total = math.fsum(products)
        results.append(round_to_odd(total, math.fsum([*products, -total])))
    return results


def _recipes(sizes: Sizes) -> Iterator[Recipe]:
    yield Recipe("whole numbers that cancel", sizes, _whole_cancelling, is_exact=True)
    yield Recipe("whole numbers", sizes, _whole, is_exact=True, is_random=True)
    yield from_normal("identity on the right", sizes, lambda _, a, b: (a, _identity(b)))
    yield from_normal("identity on the left", sizes, lambda _, a, b: (_identity(a), b))
    for size in (1, 16, 128):  # A library chooses its arithmetic by size.
        yield from_normal(f"identity of {size}", Sizes(m=size, n=size, k=size), _identity_probe)
    yield from_normal("cancelling", sizes, _large_terms_cancel)
    yield from_normal("large and small", sizes, partial(_scaled, 1))
    yield from_normal("small and large", sizes, partial(_scaled, -1))
    few_rows = trimmed(sizes)
    yield Recipe("products that overflow f16", few_rows, _products_overflow, is_exact=True)
    yield from_normal("sums that overflow the output", few_rows, _output_overflows)
    yield from_normal("constant rows", few_rows, _constant)
    yield Recipe("NaN and infinities", few_rows, _not_finite)
    small = sizes.but(m=min(sizes.m, 4), n=min(sizes.n, 64), k=min(sizes.k, 64))
    yield from_normal("subnormal", small, _subnormal, is_extreme=True)
    yield from_normal("huge", Sizes(m=1, n=2, k=3), _partial_sum_overflows, is_extreme=True)


def _rounding_noise(draw: Draw) -> Iterator[Operands]:
    """Terms that cancel in pairs, so that each output is only the rounding error of its sum."""
    # Terms of like sizes would sum exactly, since 16-bit operands have so few digits.
    a = np.ldexp(draw.normal()[0], draw.random.integers(-10, 4, draw.shapes["a"]))
    b = draw.whole(_most_weight(draw, _MOST_WHOLE), draw.shapes["b"])
    a[:, :, _cancel_in_pairs(draw, a, b)] = 0
    yield a, b


def _whole_cancelling(draw: Draw) -> Iterator[Operands]:
    """No term is zero, and each result is so small that even bf16 shows a lost or repeated term."""
    most = _most_exact(draw)
    a = draw.whole(most, draw.shapes["a"])
    b = draw.whole(_most_weight(draw, most), draw.shapes["b"])
    unpaired = _cancel_in_pairs(draw, a, b)
    a[:, :, unpaired] = draw.whole(3, a[:, :, unpaired].shape)
    b[:, unpaired] = draw.whole(3, b[:, unpaired].shape)
    yield a, b


def _cancel_in_pairs(draw: Draw, a: Doubles, b: Doubles) -> np.typing.NDArray[np.intp]:
    """Make each term the negative of another, chosen at random. Return the one or two left over."""
    order, pairs = draw.random.permutation(draw.sizes.k), (draw.sizes.k - 1) // 2
    first, second = order[:pairs], order[pairs : 2 * pairs]
    a[:, :, second], b[:, second] = a[:, :, first], -b[:, first]
    return order[2 * pairs :]


def _whole(draw: Draw) -> Iterator[Operands]:
    """The sums are exact and large, so the only error is the last rounding, and its bias shows."""
    k = draw.sizes.k
    most = min(_most_exact(draw), max(math.isqrt(int(32_000 / math.sqrt(k))), 1))  # Within f16.
    most_weight = _most_weight(draw, most)
    # Beside int4 weights `a` must be large, or f16 would hold a short sum with no rounding.
    most_a = min(most * most // most_weight, 2**F16.precision if draw.dtype is F16 else _MOST_WHOLE)
    for _ in range(_calls_to_show_bias(draw)):
        yield draw.whole(most_a, draw.shapes["a"]), draw.whole(most_weight, draw.shapes["b"])


def _calls_to_show_bias(draw: Draw) -> int:
    """With quantised weights no other case shows a bias, and only inexact outputs show one."""
    if draw.dtype is F32:  # Every output is exact.
        return len(draw.random_calls)
    batch, m, n, _ = draw.sizes.values()
    affordable = _MOST_BIAS_ELEMENTS // sum(map(math.prod, draw.shapes.values()))
    wanted = min(math.ceil(_BIAS_OUTPUTS / (batch * m * n)), affordable, _MOST_BIAS_CALLS)
    return max(wanted, len(draw.random_calls))


def _most_exact(draw: Draw) -> int:
    return min(max(math.isqrt(_MOST_EXACT_SUM // draw.sizes.k), 1), _MOST_WHOLE)


def _most_weight(draw: Draw, most: int) -> int:
    return min(most, 7) if draw.quant_bits == 4 else most


def _products_overflow(draw: Draw) -> Iterator[Operands]:
    """The first and the last term are each over 65,504, and they cancel."""
    a, b = (draw.whole(2, shape) for shape in draw.shapes.values())
    if draw.sizes.k > 1:
        a[:, :, 0], a[:, :, -1] = 2.0**14, -(2.0**14)
        b[:, 0] = b[:, -1] = 7 * np.sign(b[:, 0])
    yield a, b


def _output_overflows(draw: Draw, a: Doubles, b: Doubles) -> Operands:
    """In every other row all terms of a sum have one sign, and the sum is far out of range."""
    a[:, ::2] = 2.0**draw.dtype.max_exponent / 2 ** max(draw.sizes.k.bit_length() - 2, 0)
    return a, np.broadcast_to(7 * np.sign(b[:, :1]), b.shape)


def _constant(draw: Draw, a: Doubles, b: Doubles) -> Operands:
    """Equal terms that do not sum exactly, so that rounding errors pile up and do not cancel."""
    return np.broadcast_to(a[:, :, :1] / 8, a.shape), np.broadcast_to(b[:, :1] / 8, b.shape)


def _not_finite(draw: Draw) -> Iterator[Operands]:
    """Each NaN or infinity must reach one row or one column of the output, and no other."""
    _, m, n, k = draw.sizes.values()
    middle = k // 2
    faults = [(np.nan, -1), (np.inf, 0), (-np.inf, -1), (np.nan, 0), (np.inf, middle)]
    room = max(min(m, n) // 2, 1)
    for start in range(0, len(faults), room):
        (a, b), some = draw.normal(), faults[start : start + room]
        a[:, ::2, middle], b[:, middle, ::2] = 0, 0  # An infinity times zero is a NaN.
        for row, column, (value, p) in zip(
            *(spread(size, len(some)) for size in (m, n)), some, strict=True
        ):
            a[-1, row, p] = value
            if n > 1 and not draw.quant_bits:
                b[0, p, column] = value
        yield a, b


def _identity(like: Doubles) -> Doubles:
    """A matrix that is not square has its ones spread from corner to corner, to reach all of K."""
    _, rows, columns = like.shape
    ones, count = np.zeros((rows, columns)), min(rows, columns)
    ones[spread(rows, count), spread(columns, count)] = 1
    return np.broadcast_to(ones, like.shape)


def _identity_probe(draw: Draw, a: Doubles, b: Doubles) -> Operands:
    a[0, 0, 0] = 1024.5
    return a, _identity(b)


def _large_terms_cancel(draw: Draw, a: Doubles, b: Doubles) -> Operands:
    a[:, :4, 0] *= 1024
    a[:, :4, -1], b[:, -1] = -a[:, :4, 0], b[:, 0]
    return a, b


def _scaled(step: int, draw: Draw, a: Doubles, b: Doubles) -> Operands:
    """Values outside f16's range. If the dtype is f16, subnormal operands and scales instead."""
    rows, columns = ((4, -4, -16), (-14, 0, 2)) if draw.dtype is F16 else ((20, -20), (-20, 0, 20))
    left = np.ldexp(a, np.resize(rows[::step], (a.shape[1], 1)))
    return left, np.ldexp(b, np.resize(columns[::step], b.shape[2]))


def _subnormal(draw: Draw, a: Doubles, b: Doubles) -> Operands:
    return a * draw.dtype.smallest_normal / 8, b


def _partial_sum_overflows(draw: Draw, a: Doubles, b: Doubles) -> Operands:
    """Each product is finite, and so is the sum, but the first two together are not."""
    huge = np.zeros_like(a)
    huge[:, :, :3] = np.array([1.5, 1.5, -1.75])[: draw.sizes.k] * 2.0**draw.dtype.max_exponent
    return huge, np.ones_like(b)


MATMUL = Op(
    Interface(
        name="matmul", dimensions=("m", "n", "k"), independent=("batch", "m", "n"),
        operands={"a": Operand("batch, m, k"), "b": Operand("batch, k, n")}, out="batch, m, n",
        usage="MxNxK, for MxK times KxN", takes_quantised_weights=True,
    ),
    version=2, estimate=_matmul, precise=_precise, recipes=_recipes,
    rows_to_regroup=partial(Recipe, make=_rounding_noise, is_exact=True),
)  # fmt: skip
OPS = (MATMUL,)
