"""Cases at the sizes where libraries change algorithm: panels, blocks, threads and their tails.

The bound of a long sum is wide enough to hide a lost term. So most of these cases have `exact`
values, and their results must have no error at all.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

from .cases import Choices
from .routines import Matrix, Real, Routine, Size, is_standard
from .special_cases import spread_special_values
from .variations import Stated, Variations

# Most are one less than a multiple of 32, which leaves a tail for every width of vector or tile.
# The multiples of 1,024 leave none.
_VECTORS = (1023, 4096, 8191, 12287, 16384, 20002, 65599, 131135)
_LONGEST_VECTOR = 2**20 + 63
# One side of a matrix whose other sides are short. A square matrix's order cannot go so far.
# Every mix of choices is run at the first of the two lengths.
_SIDES, _ORDERS = (4159, 16447), (319, 1055)
_SHORT = (7, 5, 11)
# Every side at once, for routines with two or three nested loops.
_SQUARES, _CUBES = (191, 512, 1055), (191, 256, 271, 527)


def large_cases(routine: Routine, choices: Choices) -> Iterator[Stated]:
    sizes = [scalar.name for scalar in routine.scalars if isinstance(scalar, Size)]
    vary = Variations(routine, choices)
    if any(isinstance(operand, Matrix) for operand in routine.operands):
        yield from _one_long_side(routine, sizes, vary)
        yield from _all_sides_long(routine, sizes, vary)
    else:
        yield from _long_vectors(routine, vary)


def _long_vectors(routine: Routine, vary: Variations) -> Iterator[Stated]:
    for n in _VECTORS[:-1]:
        mixes = vary.mixes if n < 20_000 else [vary.next_mix()]
        for mix, strided in itertools.product(mixes, (False, True)):
            yield vary.exact(mix | {"n": n}, strided)
    for mix in vary.mixes:
        yield from _every_path(routine, mix | {"n": _VECTORS[-1]}, vary)
    yield vary.exact(vary.next_mix() | {"n": _LONGEST_VECTOR}, strided=False)
    if routine.returns == "index":
        yield from _maxima(vary)
    elif not routine.returns:  # Integers cannot show how a result is rounded.
        for strided in (False, True):
            yield vary.rounded(vary.next_mix() | {"n": _VECTORS[-1]}, strided)


def _maxima(vary: Variations) -> Iterator[Stated]:
    """The largest element at each end and in each eighth, alone and tied with a later one."""
    for n in (*_VECTORS, _LONGEST_VECTOR):
        places = [0, n - 2, *range(n // 16, n, n // 8)] if n in (12287, 131135) else []
        peaks = [f"-9000@{place}" for place in (*places, n - 1)]
        peaks.append(f"9000@{n // 3}:-9000@{n // 3 + 1}:9000@{n - 1}")
        peaks.append(f"9000@1:9000.001@{n - 3}")  # Larger by one ulp.
        for peak in peaks:
            for strided in (False, True) if n < _LONGEST_VECTOR else (False,):
                yield vary.exact({"n": n, "x": peak}, strided)


def _one_long_side(routine: Routine, sizes: Sequence[str], vary: Variations) -> Iterator[Stated]:
    short: Stated = dict(zip(sizes, _SHORT, strict=False))
    for size, is_order in itertools.product(sizes, (False, True)):
        mixes = [mix for mix in vary.mixes if _is_order(routine, mix | short, size) == is_order]
        long, longest = (short | {size: length} for length in (_ORDERS if is_order else _SIDES))
        for mix in mixes:
            for strided in vary.stridings(both=True):
                yield vary.exact(mix | long, strided)
        for mix in vary.some(mixes, 1):
            yield vary.rounded(mix | long, strided=False)
        for mix in vary.some(mixes, 2):
            yield from _every_path(routine, mix | longest, vary)


def _every_path(routine: Routine, shape: Stated, vary: Variations) -> Iterator[Stated]:
    """What small cases check, for one large shape, since its code may be wholly different.

    They share a seed, so their operands are generated once.
    """
    reals = [scalar.name for scalar in routine.scalars if isinstance(scalar, Real)]
    factors = {operand.times: 0 for operand in routine.operands if operand.times}
    plain = shape | dict(zip(reals, (-2, 3), strict=False)) | {"seed": 0}
    yield vary.exact(plain | ({"beta": 0} if "beta" in factors else {}), strided=False)
    yield vary.exact(plain | vary.backwards(), strided=True)
    if factors:
        yield vary.exact(plain | factors, strided=False)
    else:  # NaN spreads through a triangular system, so the cases below show little else of it.
        yield vary.padded(vary.exact(plain, strided=False))
    if is_standard(routine):
        for special in spread_special_values(routine):
            yield vary.padded(vary.exact(plain | special, strided=False))


def _all_sides_long(routine: Routine, sizes: Sequence[str], vary: Variations) -> Iterator[Stated]:
    is_cubic = sum(isinstance(operand, Matrix) for operand in routine.operands) > 1
    lengths = _CUBES if is_cubic else _SQUARES
    for length in lengths:
        step = 2 * (length % 2)  # No two sides alike, unless they are whole tiles.
        shape: Stated = {size: length + step * i for i, size in enumerate(sizes)}
        turns = 1 if length == lengths[-1] else 2
        for mix in vary.some(vary.mixes, 8 if length == lengths[0] else turns):
            for strided in vary.stridings(both=False):
                yield vary.exact(mix | shape, strided)
        if length == lengths[-2]:
            yield vary.rounded(vary.next_mix() | shape, strided=False)


def _is_order(routine: Routine, stated: Stated, size: str) -> bool:
    """Whether both sides of some matrix have this size."""
    long = stated | {size: 1000}
    return any(math.prod(operand.shape(long)) >= 1000**2 for operand in routine.operands)
