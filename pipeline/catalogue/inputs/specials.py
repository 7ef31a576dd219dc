"""The operands on which implementations most often go wrong, most important first."""

import functools
import itertools
from collections.abc import Iterable
from math import inf, pi

import numpy as np

from ...floats import F32, Bits, FloatFormat
from ...floats.mode import default_mode
from .. import Kernel

_ONE = F32.max_exponent << F32.fraction_width
# Quiet NaN, both ends of the subnormals, both ends of the normals.
_EDGES = (F32.quiet_nan, 1, F32.fraction_mask, F32.smallest_normal_bits, F32.infinity - 1)
# A signalling NaN, NaNs with payloads, a middling subnormal, the neighbours of 1 and of 0.5.
_ODDITIES = (0x7F80_0001, 0x7FC1_2345, 0x7FFF_FFFF, 0x0040_0000, _ONE - 1, _ONE + 1, 0x3EFF_FFFF)
_TIES = (1.5, 2.5, 3.5, 2.0**22 + 0.5, 2.0**23 - 0.5)
_INTEGER_LIMITS = (2.0**31, 2.0**31 - 128, 2.0**32, 2.0**24, 2.0**24 - 1, 32767, 65535, 2.0**63)
_QUARTER_TURNS = (*range(1, 17), 100, 1000, 10**4, 10**5, 10**6, 2**20, 2**24)
_BIT_PATTERNS = (
    0, 0xFFFF_FFFF, 1, F32.sign, 0x0000_FF00, 0xFFFF_00FF, 0x5555_5555, 0xAAAA_AAAA, 0x1234_5678,
    # As 16-bit numbers: the integer limits, then float16's subnormals, 1, infinities and NaNs.
    0x7FFF, 0x8000, 0x8001, 0xFFFF, 0x03FF, 0x0400, 0x3C00, 0x7BFF, 0x7C00, 0xFC00, 0x7C01, 0x7E00,
)  # fmt: skip

#: How many special values are combined in every order, for two operands and for three.
_COMBINED = {2: 80, 3: 20}


@functools.cache
def special_lanes(kernel: Kernel) -> Bits:
    """Every combination of special values, with one row for each operand.

    Combinations of the most important values come first, so that a short run keeps those.
    """
    with default_mode():
        values = _special_floats(kernel) if kernel.operands == "float" else _special_integers()
        if kernel.operand_dtype != F32:
            values = _narrowed(kernel.operand_dtype, list(values))
    distinct = np.array(list(dict.fromkeys(values))[: _COMBINED.get(kernel.arity)], np.uint32)
    ranks = np.indices([len(distinct)] * kernel.arity).reshape(kernel.arity, -1)
    ranks = ranks[:, np.argsort(ranks.max(axis=0), kind="stable")]
    lanes: Bits = distinct[ranks]
    if kernel.ends_with_integer:
        lanes[-1] = np.resize(_exponents(kernel.dtype), len(distinct)).astype(np.uint32)[ranks[-1]]
    lanes.flags.writeable = False
    return lanes


def _special_floats(kernel: Kernel) -> Iterable[int]:
    thresholds = _bits(kernel.thresholds)
    quarter_turns = _bits(turns * pi / 2 for turns in _QUARTER_TURNS)
    powers = _bits(2.0**e for e in range(F32.subnormal_exponent, F32.max_exponent + 1))
    magnitudes = itertools.chain(
        _bits([0, 1, inf]),
        _EDGES,
        _bits([0.5, 2, 1e20, 3]),
        _ODDITIES,
        thresholds,
        _bits(_TIES),
        quarter_turns[:2],
        _bits([1e-7, 1e8, *_INTEGER_LIMITS]),
        _with_neighbours([*thresholds, *_bits(_TIES), *quarter_turns, *powers]),
    )
    return (magnitude | sign for magnitude in magnitudes for sign in (0, F32.sign))


def _narrowed(dtype: FloatFormat, float32s: list[int]) -> list[int]:
    """The same values in a narrow format, after that format's own edges."""
    one, rounded = int(dtype.round(1)), dtype.round(F32.values(np.array(float32s))).tolist()
    edges = (0, one, dtype.top, dtype.quiet_nan, 1, dtype.fraction_mask, dtype.smallest_normal_bits)
    oddities = (dtype.largest_bits, dtype.top + 1, dtype.magnitude_mask, one - 1, one + 1)
    return [*(size | sign for size in (*edges, *oddities) for sign in (0, dtype.sign)), *rounded]


def _exponents(dtype: FloatFormat) -> list[int]:
    """The powers of two that take 1 to the format's edges, or one edge to another."""
    least, most = dtype.subnormal_exponent, dtype.max_exponent
    edges = _with_neighbours([0, dtype.precision, most, -least, most - least, 2**31 - 2])
    return [*(size * sign for size in edges for sign in (1, -1)), -(2**31)]


def _special_integers() -> Iterable[int]:
    return (*_BIT_PATTERNS, *_with_neighbours([1 << position for position in range(32)]))


def _bits(values: Iterable[float]) -> list[int]:
    return [bits & F32.magnitude_mask for bits in F32.cast(list(values)).tolist()]


def _with_neighbours(values: list[int]) -> list[int]:
    return [value + step for value in values for step in (0, -1, 1)]
