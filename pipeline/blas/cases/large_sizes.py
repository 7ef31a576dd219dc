"""Cases at the sizes where libraries change algorithm: panels, blocks, threads and their tails.

The error bound of a long sum is wide enough to hide a lost term. So most of these cases have
`exact` values, and their results must have no error at all.
"""

import itertools
import math
from collections.abc import Iterator

from ..routines import is_standard
from ..routines.operands import Matrix
from ..routines.routine import Routine
from .case import LibraryChoices
from .nan_and_infinity import scattered_non_finite
from .variations import Fields, Variations, nonzero_reals, shape_from

# Most are one less than a multiple of 32, which leaves a tail for every width of vector or tile.
# The multiples of 1,024 leave no tail.
_VECTORS = (1023, 4096, 8191, 12287, 16384, 20002, 65599, 131135)
_LONGEST_VECTOR = 2**20 + 63
# Two lengths for one side of a matrix whose other sides are short, and two for the order of a
# square matrix, which cannot go so far. Every combination of choices is run at the first length.
_SIDES, _ORDERS = (4159, 16447), (319, 1055)
_SHORT_SIDES = (7, 5, 11)
# Lengths for every side at once, in routines with two and with three nested loops.
_SQUARES, _CUBES = (191, 512, 1055), (191, 256, 271, 527)


def large_cases(routine: Routine, choices: LibraryChoices) -> Iterator[Fields]:
    vary = Variations(routine, choices)
    if routine.has_matrix:
        yield from _one_long_side(routine, vary)
        yield from _all_sides_long(routine, vary)
    else:
        yield from _long_vectors(routine, vary)


def _long_vectors(routine: Routine, vary: Variations) -> Iterator[Fields]:
    for n in _VECTORS[:-1]:
        combinations = vary.combinations if n < 20_000 else [vary.pick_one()]
        for combination, strided in itertools.product(combinations, (False, True)):
            yield vary.exact_case(combination | {"n": n}, strided)
    for combination in vary.combinations:
        yield from _every_path(routine, combination | {"n": _VECTORS[-1]}, vary)
    yield vary.exact_case(vary.pick_one() | {"n": _LONGEST_VECTOR}, strided=False)
    if routine.returns == "index":
        yield from _maxima(vary)
    elif not routine.returns:  # Integers cannot show how a result is rounded.
        for strided in (False, True):
            yield vary.rounded_case(vary.pick_one() | {"n": _VECTORS[-1]}, strided)


def _maxima(vary: Variations) -> Iterator[Fields]:
    """For isamax: the largest element at each end, in each eighth, and tied with later ones."""
    for n in (*_VECTORS, _LONGEST_VECTOR):
        places = [0, n - 2, *range(n // 16, n, n // 8)] if n in (12287, 131135) else []
        peaks = [f"-9000@{place}" for place in (*places, n - 1)]
        peaks.append(f"9000@{n // 3}:-9000@{n // 3 + 1}:9000@{n - 1}")
        peaks.append(f"9000@1:9000.001@{n - 3}")  # The second is larger by one ulp.
        for peak in peaks:
            for strided in (False, True) if n < _LONGEST_VECTOR else (False,):
                yield vary.exact_case({"n": n, "x": peak}, strided)


def _one_long_side(routine: Routine, vary: Variations) -> Iterator[Fields]:
    short: Fields = dict(zip((size.name for size in routine.sizes), _SHORT_SIDES, strict=False))
    for size, is_order in itertools.product(short, (False, True)):
        fitting = [c for c in vary.combinations if _is_order(routine, c | short, size) == is_order]
        long, longest = (short | {size: length} for length in (_ORDERS if is_order else _SIDES))
        for combination in fitting:
            for strided in vary.stridings(both=True):
                yield vary.exact_case(combination | long, strided)
        for combination in vary.pick(1, fitting):
            yield vary.rounded_case(combination | long, strided=False)
        for combination in vary.pick(2, fitting):
            yield from _every_path(routine, combination | longest, vary)


def _every_path(routine: Routine, shape: Fields, vary: Variations) -> Iterator[Fields]:
    """Repeat the checks of small cases for one large shape, which may run different code.

    These cases share a seed, so their operands are generated once.
    """
    zeros = dict.fromkeys(routine.multiplier_names, 0)
    plain = shape | nonzero_reals(routine) | {"seed": 0}
    yield vary.exact_case(plain | ({"beta": 0} if "beta" in zeros else {}), strided=False)
    yield vary.exact_case(plain | vary.negative_strides(), strided=True)
    if zeros:
        yield vary.exact_case(plain | zeros, strided=False)
    else:  # NaN spreads through a triangular system, so padding needs a finite case too.
        yield vary.padded(vary.exact_case(plain, strided=False))
    if is_standard(routine):
        for operands in scattered_non_finite(routine):
            yield vary.padded(vary.exact_case(plain | operands, strided=False))


def _all_sides_long(routine: Routine, vary: Variations) -> Iterator[Fields]:
    is_cubic = sum(isinstance(operand, Matrix) for operand in routine.operands) > 1
    lengths = _CUBES if is_cubic else _SQUARES
    for length in lengths:
        shape = shape_from(routine, length, step=2 * (length % 2))  # Whole tiles stay whole.
        count = {lengths[0]: 8, lengths[-1]: 1}.get(length, 2)
        for combination in vary.pick(count):
            for strided in vary.stridings(both=False):
                yield vary.exact_case(combination | shape, strided)
        if length == lengths[-2]:
            yield vary.rounded_case(vary.pick_one() | shape, strided=False)


def _is_order(routine: Routine, fields: Fields, size: str) -> bool:
    """Whether both sides of some matrix have this size."""
    long = fields | {size: 1000}
    return any(math.prod(operand.shape(long)) >= 1000**2 for operand in routine.operands)
