"""Cases with NaN or infinity, wherever the reference BLAS defines the result for any order."""

import itertools
from collections.abc import Iterator

from .cases import Choices
from .routines import Matrix, Real, Routine, Size, Triangular, Vector
from .routines.operands import Operand
from .variations import Stated, Variations

# A size for scalar code, one with whole vectors or tiles and a tail, and one for threads.
_VECTOR_SIZES, _MATRIX_SIZES = (3, 67, 12287), (3, 67)
_SPECIALS = ("nan", "inf", "-inf")


def special_cases(routine: Routine, choices: Choices) -> Iterator[Stated]:
    vary = Variations(routine, choices)
    sizes = [scalar.name for scalar in routine.scalars if isinstance(scalar, Size)]
    has_matrix = any(isinstance(operand, Matrix) for operand in routine.operands)
    for length in _MATRIX_SIZES if has_matrix else _VECTOR_SIZES:
        shape: Stated = {size: length + i for i, size in enumerate(sizes)}
        found = [*_in_operands(routine, length), *_in_scalars(routine), *_times_zero(routine)]
        for stated in found:
            # Two mixes have both values of every choice.
            for mix in vary.some(vary.mixes, 2 if has_matrix or length == 3 else 1):
                for strided in vary.stridings(both=not has_matrix):
                    yield vary.exact(mix | shape | _reals(routine) | stated, strided)


def spread_special_values(routine: Routine) -> Iterator[Stated]:
    """NaN and infinity in every operand, in as few cases as keep one from hiding another."""
    read = [operand for operand in routine.operands if operand.role != "out"]
    if routine.returns:  # The one output would hide all but one.
        texts = ["inf@-2"] if routine.returns == "index" else ["nan@-2", "inf@-2"]
        yield from ({operand.name: text} for operand in read for text in texts)
        return
    # One value of these reaches all of the output, or most of it.
    has_sum = any(isinstance(operand, Matrix) and operand.role == "in" for operand in read)
    apart = [o for o in read if o.name == "param" or _is_system(o) or (has_sum and o.name == "x")]
    together = [operand for operand in read if operand not in apart]
    if together:
        # Far apart, so that two operands do not spoil the same row of the output.
        texts = [f"nan@{50021 * i}:inf@{-1 - i}" for i in range(len(together))]
        # The others spoil whole rows and columns of the output, so it has NaN in more places.
        texts[-1] += ":nan@1000003:nan@2718281:nan@31415927"
        yield {operand.name: text for operand, text in zip(together, texts, strict=True)}
    for operand in apart:
        yield {operand.name: "nan@-1"}
        if operand.name == "x" and not together:
            yield {operand.name: "inf@-1"}


def _is_system(operand: Operand) -> bool:
    return isinstance(operand, Triangular) and operand.solvable


def _reals(routine: Routine) -> Stated:
    """None is 0, so that every operand is read."""
    names = [scalar.name for scalar in routine.scalars if isinstance(scalar, Real)]
    return dict(zip(names, (-2, 3), strict=False))


def _in_operands(routine: Routine, length: int) -> Iterator[Stated]:
    middle = length // 2
    for operand in routine.operands:
        if operand.role == "out":
            continue
        # Libraries differ on whether isamax finds a NaN, and BLAS does not say.
        texts = [] if routine.returns == "index" else ["nan@0", f"nan@{middle}", "nan@-1"]
        if not _is_system(operand):
            texts += ["inf@0", f"-inf@{middle}", "inf@-1", f"inf@{middle}:-inf@-1"]
        yield from ({operand.name: text} for text in texts)


def _in_scalars(routine: Routine) -> Iterator[Stated]:
    """The operands are positive, so that it does not matter when a sum is scaled by infinity."""
    operands = [o for o in routine.operands if isinstance(o, Vector | Matrix)]
    solves = any(map(_is_system, operands))
    positive: Stated = {} if solves else {operand.name: "1:2:3" for operand in operands}
    for real, value in itertools.product(_reals(routine), _SPECIALS[:1] if solves else _SPECIALS):
        yield positive | {real: value}


def _times_zero(routine: Routine) -> Iterator[Stated]:
    """0 times NaN or infinity is NaN, unless BLAS says that the operand is not read."""
    if routine.skips_zeros:
        return
    unread_at_zero = {operand.times for operand in routine.operands}
    factors = [operand.name for operand in routine.operands if operand.role == "in"]
    pairs = list(itertools.permutations(factors, 2))
    scalars = [name for name in _reals(routine) if name not in unread_at_zero]
    pairs += itertools.product(scalars, (operand.name for operand in routine.operands))
    for (zero, special), text in itertools.product(pairs, ("nan@0", "inf@-1")):
        yield {zero: 0, special: text}
