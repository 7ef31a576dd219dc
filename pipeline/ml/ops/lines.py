"""What softmax and the norms share: the error of a line's sum, and cases made of chosen lines."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...floats import Doubles
from .recipes import Draw, Operands, spread

#: The relative error of the float64 estimates, as 2^9 roundings. That is more than a pairwise sum
#: can lose, or an exponent that is off in its last place.
UNCERTAINTY = 2.0**-44

#: The most equal terms that a sum may have, so that losing one moves an output past its limit.
_MOST_VISIBLE_TERMS = {"f32": 1024, "f16": 192, "bf16": 24}
#: The elements that `sparse` may spend to make each position active in some line, and those that
#: it may spend to make each position active in every line.
_MOST_SPARSE_ELEMENTS, _USUAL_SPARSE_ELEMENTS = 1 << 24, 1 << 19
_BLOCK = 256


def sum_errors(x: Doubles) -> tuple[float, float]:
    """The worst and the typical relative error of a sum of positive terms, and a few more steps.

    A serial sum typically loses an eighth of the root of its length. A very long one loses small
    terms whole, which grows faster.
    """
    length = x.shape[-1]
    return length + 8, 4 + np.sqrt(length) / 2 + length / 512


def sparse(
    active: float, idle: float, draw: Draw, *, centred: bool = False, share: float = 1
) -> Iterator[Operands]:
    """Lines in which only a few equal terms count. Each position is among them in some line.

    In a long line of similar values, one term would move a 16-bit output by far less than a step.
    """
    batch, m, n = draw.sizes.values()
    lines = batch * m
    terms = int(_MOST_VISIBLE_TERMS[draw.dtype.name] * share)
    if centred:  # The error bound then grows with n, since no centred term is zero.
        terms = max(min(terms, 2**19 // n), 2)
    groups = min(max(-(-n // terms), 2), n, max(_MOST_SPARSE_ELEMENTS // n, lines))
    calls = min(groups, max(-(-groups // lines), min(_USUAL_SPARSE_ELEMENTS // (lines * n), 64)))
    yield from _taking_turns(draw, draw.random.permutation(n) % groups, calls, active, idle)
    if groups * terms < n:
        # The groups are too large to show the loss of one term. A kernel is most likely to lose a
        # term at the edge of a block, so those positions are also put in smaller groups.
        places = np.arange(n)
        is_edge = ((places + 1) % _BLOCK < 2) | (places < _BLOCK // 8) | (places >= n - _BLOCK // 8)
        groups = min(-(-int(is_edge.sum()) // terms), max(_MOST_SPARSE_ELEMENTS // 2 // n, lines))
        group_of = np.where(is_edge, is_edge.cumsum() % groups, -1)
        yield from _taking_turns(draw, group_of, -(-groups // lines), active, idle)


def _taking_turns(
    draw: Draw, group_of: NDArray[np.int64], calls: int, active: float, idle: float
) -> Iterator[Operands]:
    """In each line of each call, the positions of one group are active."""
    batch, m, n = draw.sizes.values()
    for call in range(calls):
        turns = (call + calls * np.arange(batch * m)) % (group_of.max() + 1)
        x = np.where(group_of == turns[:, None], float(active), float(idle))
        yield (x.reshape(batch, m, n),)


def constant_lines(draw: Draw, values: Doubles) -> Iterator[Operands]:
    return draw.among_normal(np.repeat(values[:, None], draw.sizes.n, axis=1))


def not_finite(values: tuple[float, ...], draw: Draw) -> Iterator[Operands]:
    """Each value at the start, in the middle and at the end of a line of its own."""
    lines = draw.random.standard_normal((len(values), 3, draw.sizes.n))
    lines[:, np.arange(3), spread(draw.sizes.n, 3)] = np.array(values)[:, None]
    return draw.among_normal(lines.reshape(-1, draw.sizes.n))
