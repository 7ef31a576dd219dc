"""Cases with NaN or infinity, where BLAS defines the result whatever the order of summing."""

import itertools
from collections.abc import Iterator

from ..routines.operands import Matrix, Vector
from ..routines.routine import Routine
from .case import LibraryChoices
from .variations import Fields, Variations, nonzero_reals, path_lengths, shape_from


def non_finite_cases(routine: Routine, choices: LibraryChoices) -> Iterator[Fields]:
    vary = Variations(routine, choices)
    for length in path_lengths(routine):
        plain = shape_from(routine, length) | nonzero_reals(routine)
        for fields in (*_in_operands(routine, length), *_in_scalars(routine), *_by_zero(routine)):
            for combination in vary.pick(2 if routine.has_matrix or length == 3 else 1):
                for strided in vary.stridings(both=not routine.has_matrix):
                    yield vary.exact_case(combination | plain | fields, strided)


def scattered_non_finite(routine: Routine) -> Iterator[Fields]:
    """Put NaN and infinity in every operand of a large shape, in as few cases as possible.

    An operand gets its own case if its NaN would reach most of the output and hide the others.
    """
    read = [operand for operand in routine.operands if operand.role != "out"]
    if routine.returns:
        texts = ["inf@-2"] if routine.returns == "index" else ["nan@-2", "inf@-2"]
        yield from ({operand.name: text} for operand in read for text in texts)
        return
    has_sum = any(isinstance(operand, Matrix) and operand.role == "in" for operand in read)
    reaching_most = {"param", routine.system_name} | ({"x"} if has_sum else set())
    apart = [operand.name for operand in read if operand.name in reaching_most]
    together = [operand.name for operand in read if operand.name not in reaching_most]
    if together:
        # The places are far apart, so that two operands do not reach the same row of the output.
        texts = [f"nan@{50021 * i}:inf@{-1 - i}" for i in range(len(together))]
        # The last operand is the output. It gets more NaNs, since the others hide whole rows of it.
        texts[-1] += ":nan@1000003:nan@2718281:nan@31415927"
        yield dict(zip(together, texts, strict=True))
    for name in apart:
        yield {name: "nan@-1"}
        if name == "x" and not together:
            yield {name: "inf@-1"}


def _in_operands(routine: Routine, length: int) -> Iterator[Fields]:
    middle = length // 2
    for operand in routine.operands:
        if operand.role == "out":
            continue
        # Libraries differ on whether isamax finds a NaN, and BLAS does not say.
        texts = [] if routine.returns == "index" else ["nan@0", f"nan@{middle}", "nan@-1"]
        if operand.name != routine.system_name:
            texts += ["inf@0", f"-inf@{middle}", "inf@-1", f"inf@{middle}:-inf@-1"]
        yield from ({operand.name: text} for text in texts)


def _in_scalars(routine: Routine) -> Iterator[Fields]:
    """The operands are positive, so that it does not matter when a sum is scaled by infinity."""
    if routine.system_name:
        return ({real: "nan"} for real in routine.real_names)
    positive = {o.name: "1:2:3" for o in routine.operands if isinstance(o, Vector | Matrix)}
    pairs = itertools.product(routine.real_names, ("nan", "inf", "-inf"))
    return (positive | {real: value} for real, value in pairs)


def _by_zero(routine: Routine) -> Iterator[Fields]:
    """0 times NaN or infinity is NaN, unless BLAS says that the operand is not read."""
    if routine.skips_zeros:
        return
    factors = [operand.name for operand in routine.operands if operand.role == "in"]
    pairs = list(itertools.permutations(factors, 2))
    scalars = [name for name in routine.real_names if name not in routine.multiplier_names]
    pairs += itertools.product(scalars, (operand.name for operand in routine.operands))
    for (zero, other), text in itertools.product(pairs, ("nan@0", "inf@-1")):
        yield {zero: 0, other: text}
