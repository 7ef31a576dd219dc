"""The inputs that judge a matmul."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...floats import F16, Doubles
from .key import Sizes
from .recipe import Draw, Operands, Recipe, from_normal, spread, trimmed

#: The largest whole number that f16, bf16 and an int8 weight all hold.
_MOST_WHOLE = 127
#: Sums of whole numbers are exact in float32 up to 2^24. This leaves room for other algorithms.
_MOST_EXACT_SUM = 2**22


def recipes(sizes: Sizes) -> Iterator[Recipe]:
    yield Recipe("whole numbers that cancel", sizes, _whole_cancelling, is_exact=True)
    yield Recipe("whole numbers", sizes, _whole, is_exact=True, is_random=True)
    yield from_normal("identity on the right", sizes, lambda _, a, b: (a, _identity(b)))
    yield from_normal("identity on the left", sizes, lambda _, a, b: (_identity(a), b))
    for size in (1, 16, 128):  # A library chooses its arithmetic by size.
        yield from_normal(f"identity of {size}", Sizes(1, size, size, size), _identity_probe)
    yield from_normal("cancelling", sizes, _large_terms_cancel)
    yield from_normal("large and small", sizes, partial(_scaled, 1))
    yield from_normal("small and large", sizes, partial(_scaled, -1))
    few_rows = trimmed(sizes)
    yield Recipe("products that overflow f16", few_rows, _products_overflow, is_exact=True)
    yield from_normal("sums that overflow the output", few_rows, _output_overflows)
    yield from_normal("constant rows", few_rows, _constant)
    yield Recipe("NaN and infinities", few_rows, _not_finite)
    small = Sizes(sizes.batch, min(sizes.m, 4), min(sizes.n, 64), min(sizes.k, 64))
    yield from_normal("subnormal", small, _subnormal, is_extreme=True)
    yield from_normal("huge", Sizes(1, 1, 2, 3), _partial_sum_overflows, is_extreme=True)


def rounding_noise(draw: Draw) -> Iterator[Operands]:
    """Terms that cancel in pairs, so each output is what the order of its sum left behind."""
    # Terms of like sizes would sum exactly, since 16-bit operands have so few digits.
    a = np.ldexp(draw.normal()[0], draw.random.integers(-10, 4, draw.shapes[0]))
    b = draw.whole(_most_weight(draw, _MOST_WHOLE), draw.shapes[1])
    a[:, :, _cancel_in_pairs(draw, a, b)] = 0
    yield a, b


def _whole_cancelling(draw: Draw) -> Iterator[Operands]:
    """No term is zero, and each result is so small that even bf16 shows one term more or less."""
    most = _most_exact(draw)
    a = draw.whole(most, draw.shapes[0])
    b = draw.whole(_most_weight(draw, most), draw.shapes[1])
    unpaired = _cancel_in_pairs(draw, a, b)
    a[:, :, unpaired] = draw.whole(3, a[:, :, unpaired].shape)
    b[:, unpaired] = draw.whole(3, b[:, unpaired].shape)
    yield a, b


def _cancel_in_pairs(draw: Draw, a: Doubles, b: Doubles) -> np.typing.NDArray[np.intp]:
    """Make each term the negative of one at a random place. Gives the one or two left over."""
    order, pairs = draw.random.permutation(draw.sizes.k), (draw.sizes.k - 1) // 2
    first, second = order[:pairs], order[pairs : 2 * pairs]
    a[:, :, second], b[:, second] = a[:, :, first], -b[:, first]
    return order[2 * pairs :]


def _whole(draw: Draw) -> Iterator[Operands]:
    """The sums are exact and large, so the only error is the last rounding, whose bias shows."""
    k = draw.sizes.k
    most = min(_most_exact(draw), max(math.isqrt(int(32_000 / math.sqrt(k))), 1))  # Within f16.
    most_weight = _most_weight(draw, most)
    for _ in draw.random_calls:
        a = draw.whole(min(most * most // most_weight, _MOST_WHOLE), draw.shapes[0])
        yield a, draw.whole(most_weight, draw.shapes[1])


def _most_exact(draw: Draw) -> int:
    return min(max(math.isqrt(_MOST_EXACT_SUM // draw.sizes.k), 1), _MOST_WHOLE)


def _most_weight(draw: Draw, most: int) -> int:
    return min(most, 7) if draw.key.quant_bits == 4 else most


def _products_overflow(draw: Draw) -> Iterator[Operands]:
    """The first and the last term are each over 65,504, and they cancel."""
    a, b = (draw.whole(2, shape) for shape in draw.shapes)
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
    """Each spoils one row or one column of the output, and must leave the others alone."""
    _, m, n, k = draw.sizes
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
            if n > 1 and not draw.key.quant_bits:
                b[0, p, column] = value
        yield a, b


def _identity(like: Doubles) -> Doubles:
    """If it is not square, its ones are spread from corner to corner, to reach all of K."""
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
    """Outside f16's range; or if that is the dtype, with subnormal operands and scales."""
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
