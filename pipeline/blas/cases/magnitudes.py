"""Cases with tiny or huge scalars and operands, and with scalars that are nearly 1.

Operands are powers of two, and a tiny factor meets a huge one. So in whatever order a library
multiplies and sums, nothing overflows or is subnormal, and it has little or nothing to round.
"""

import itertools
from collections.abc import Iterator, Mapping

from ..floats import F32
from ..floats.mode import default_mode
from .cases import Choices, number_text
from .routines import Matrix, Real, Routine, Size, Triangular
from .variations import Stated, Variations

# About 1e30. It leaves room for the longest sum.
_EXPONENTS = (100, -100)
# A size for scalar code, one with whole vectors or tiles and a tail, and one for threads.
_VECTOR_SIZES, _MATRIX_SIZES = (3, 67, 12287), (3, 67)
# 64 eps and 8 eps away. A scalar that is much nearer could count as 1 within the thresholds.
_NEARLY_ONE = (1 + 2.0**-17, 1 - 2.0**-20, -1 - 2.0**-17)
# Their lengths differ, so that the products of two operands have both signs.
_PATTERNS = ((1, -2, 4), (2, 1))


def magnitude_cases(routine: Routine, choices: Choices) -> Iterator[Stated]:
    vary = Variations(routine, choices)
    has_matrix = _has_matrix(routine)
    for shape, stated in (*_far_from_one(routine), *_near_one(routine)):
        is_small = max(shape.values()) < _MATRIX_SIZES[-1]
        if has_matrix:  # Two mixes have both values of every choice.
            mixes = vary.some(vary.mixes, 2)
        else:
            mixes = vary.mixes if is_small else [vary.next_mix()]
        for mix in mixes:
            # A unit diagonal cannot be scaled with the rest of its matrix.
            diagonal = {"diag": "N"} if "diag" in mix else {}
            for strided in vary.stridings(both=not has_matrix):
                yield vary.exact(mix | diagonal | shape | stated, strided)


def _far_from_one(routine: Routine) -> Iterator[tuple[Stated, Stated]]:
    found = [stated for exponent in _EXPONENTS for stated in _scaled(routine, exponent)]
    for length in _MATRIX_SIZES if _has_matrix(routine) else _VECTOR_SIZES:
        shape: Stated = {size: length + i for i, size in enumerate(_sizes(routine))}
        yield from ((shape, stated) for stated in found)


def _scaled(routine: Routine, exponent: int) -> Iterator[Stated]:
    """Every term at 2^exponent; then one factor there, while the others make up for it."""
    factors, system = _factors(routine), _system(routine)
    is_product = not system and (_has_matrix(routine) or routine.name == "sdot")
    whole = {o.name: exponent for o in routine.operands if o.name not in (system, "param")}
    whole |= dict.fromkeys(factors, exponent // 2 if is_product else exponent)
    reals = dict(zip(_reals(routine), (-2, 3), strict=False))
    yield reals | _operands(routine, whole)
    if system:
        yield reals | _operands(routine, whole | {system: exponent})
    elif is_product and len(factors) == 2:
        yield reals | _operands(routine, {factors[0]: exponent, factors[1]: -exponent})
    for scalar, scaled in _multiplied(routine):
        operands = _operands(routine, {name: -whole[name] for name in scaled})
        yield dict.fromkeys(reals, 1) | operands | _scalar(scalar, 2.0**exponent)


def _near_one(routine: Routine) -> Iterator[tuple[Stated, Stated]]:
    """The other terms are 0, and most sums have one term, so that the error bound is narrow."""
    sizes = _sizes(routine)
    ones, wide = dict.fromkeys(sizes, 1), dict.fromkeys(sizes, _MATRIX_SIZES[-1])
    shapes = [wide, *(wide | {size: 1} for size in sizes if len(sizes) > 1)]
    for scalar, scaled in _multiplied(routine):
        operands = _operands(routine, {})
        operands |= {name: 0 for name in operands if name not in (*scaled, _system(routine))}
        plain = dict.fromkeys(_reals(routine), 1) | operands
        first = _scalar(scalar, _NEARLY_ONE[0])
        yield from ((ones, plain | _scalar(scalar, value)) for value in _NEARLY_ONE)
        yield from ((shape, plain | first) for shape in shapes)
        if len(_reals(routine)) > 1:  # Libraries return at once if one is 1 and the other 0.
            yield ones, plain | dict.fromkeys(_reals(routine), 0) | first


def _multiplied(routine: Routine) -> list[tuple[str, list[str]]]:
    """Each scalar, with the operands that it multiplies in one term of an output."""
    if routine.name == "srot":
        return [("c", ["x"]), ("s", ["y"])]
    if routine.name == "srotm":
        return [("param", ["x"]), ("param", ["y"])]
    by_beta = [operand.name for operand in routine.operands if operand.times == "beta"]
    return [(real, by_beta if real == "beta" else _factors(routine)) for real in _reals(routine)]


def _factors(routine: Routine) -> list[str]:
    """The operands that alpha multiplies, or else all. A system's matrix divides, so is none."""
    operands = [o for o in routine.operands if o.name not in (_system(routine), "param")]
    return [o.name for o in operands if o.times == "alpha"] or [o.name for o in operands]


def _operands(routine: Routine, exponents: Mapping[str, int]) -> Stated:
    """A system's elements are all alike, so that its solution is exact."""
    names = [o.name for o in routine.operands if o.role != "out" and o.name != "param"]
    stated: Stated = {}
    for name, pattern in zip(names, itertools.cycle(_PATTERNS)):
        numbers = (1,) if name == _system(routine) else pattern
        stated[name] = ":".join(_text(n * 2.0 ** exponents.get(name, 0)) for n in numbers)
    return stated


def _scalar(name: str, value: float) -> Stated:
    """srotm's scalars are the four elements of its matrix."""
    text = _text(value)
    return {name: ":".join(f"{text}@{place}" for place in range(4)) if name == "param" else text}


def _text(value: float) -> str:
    with default_mode():
        return number_text(int(F32.cast(value)))


def _system(routine: Routine) -> str:
    """The name of the matrix that the routine solves with. Empty if it has none."""
    return next((o.name for o in routine.operands if isinstance(o, Triangular) and o.solvable), "")


def _has_matrix(routine: Routine) -> bool:
    return any(isinstance(operand, Matrix) for operand in routine.operands)


def _sizes(routine: Routine) -> list[str]:
    return [scalar.name for scalar in routine.scalars if isinstance(scalar, Size)]


def _reals(routine: Routine) -> list[str]:
    return [scalar.name for scalar in routine.scalars if isinstance(scalar, Real)]
