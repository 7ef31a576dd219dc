"""Operands' values, as a function of a style, a seed and each element's index.

An element does not depend on the shape, so a case that is made smaller keeps its first elements.
No library's random generator is used, so a case means the same bits on every machine. Never change
what an existing style gives: users keep printed cases in bug reports.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from ...floats import F32, Doubles

#: A random 64-bit word for each element.
Words = NDArray[np.uint64]

#: Unless subnormals are asked for, a random value is 0 or at least this in magnitude.
FLOOR = 1e-3
TINY = "tiny"
#: A style that only directed cases have: see `_exact`.
EXACT = "exact"

# `tiny` scales each operand by one of these powers of two. In order, they make its values
# subnormal, put them around the smallest normal, make their products subnormal, or leave them.
_TINY_EXPONENTS = (F32.subnormal_exponent + 10, F32.min_exponent, F32.min_exponent // 2 - 3, 0)
_EXACT_VALUES = np.array([2.0, -2, 4, -4, 1, -1, 3, -3, 2049, -2049, 2051, -2051])


def _integers(words: Words, key: int) -> Doubles:
    return (words % 9).astype(np.float64) - 4


def _positive(words: Words, key: int) -> Doubles:
    return np.where(_fraction(words) < FLOOR, 0.0, _fraction(words))


def _uniform(words: Words, key: int) -> Doubles:
    return np.where(words & 1, -1.0, 1.0) * _positive(words, key)


def _wide(words: Words, key: int) -> Doubles:
    exponents = ((words >> 4 & 0xFFFF) % 19).astype(np.int32) - 9
    magnitudes = np.where(words & 14, np.ldexp(1 + _fraction(words), exponents), 0.0)
    return np.where(words & 1, -magnitudes, magnitudes)


def _tiny(words: Words, key: int) -> Doubles:
    return _wide(words, key) * 2.0 ** _TINY_EXPONENTS[key % len(_TINY_EXPONENTS)]


#: The simplest style is first. Integers tie and cancel. Positive values let a rounding bias add up.
STYLES: dict[str, Callable[[Words, int], Doubles]] = {
    "integers": _integers,
    "positive": _positive,
    "uniform": _uniform,
    "wide": _wide,
    TINY: _tiny,
}


@lru_cache(maxsize=3)
def generated(style: str, seed: int, name: str, shape: tuple[int, ...]) -> Doubles:
    """float32 values for the operand with this name. The array is cached: do not change it."""
    words = _splitmix64(
        np.full((1,) * len(shape), seed << 32 | zlib.crc32(name.encode()), np.uint64)
    )
    key = int(words.item())
    indices = np.indices(shape, np.uint64, sparse=True)
    for index in indices:
        words = _splitmix64(words + index)
    if style == EXACT:
        return _exact(words, indices, name)
    return F32.values(F32.cast(STYLES[style](words, key)))


def _exact(words: Words, indices: Sequence[Words], name: str) -> Doubles:
    """Integers that sum exactly in float32, in any order. None is 0, so that every term counts.

    Most are 1 to 4 in magnitude. Odd and even alternate, so that no element equals its neighbour
    and no unknown of a triangular system is 0. A few are just over 2,048, which needs one bit more
    than TF32 and float16 have. These large values get rarer along a row, so that a million terms
    stay under 2^24. x and y have them at different indices, so two are never multiplied.
    """
    place = reduce(np.add, (index.astype(np.uint32) for index in indices))
    bits = (words >> 32).astype(np.uint32)
    is_odd = (place + ord(name[-1])) & 1
    is_large = is_odd & ((bits >> 2) % (place + 4) == 0)
    chosen: Doubles = _EXACT_VALUES.take(bits & 3 | (is_odd + is_large) << 2)
    return chosen


def _fraction(words: Words) -> Doubles:
    return (words >> 24).astype(np.float64) * 2.0**-40


def _splitmix64(words: Words) -> Words:
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    mixed: Words = words ^ words >> np.uint64(31)
    return mixed
