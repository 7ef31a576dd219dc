"""Cases with tiny or huge scalars and operands, and with scalars that are nearly 1.

They find a library that takes a tiny number for 0 or a scalar near 1 for 1, that clamps, or that
does not scale a norm. Operands are powers of two, and a tiny factor is paired with a huge one. So
in any order of arithmetic, nothing overflows or is subnormal, and little or nothing is rounded.
"""

import itertools
from collections.abc import Iterator, Mapping

from ..routines.routine import Routine
from .case import LibraryChoices, real_text
from .variations import Fields, Variations, nonzero_reals, path_lengths, shape_from

# 2^100 is about 1e30, which leaves room for the longest sum.
_EXPONENTS = (100, -100)
# A length with whole SIMD vectors or tiles, and a tail.
_TILED = 67
# These are 64 eps and 8 eps from 1 or -1. A much nearer scalar could pass for 1 within a threshold.
_NEARLY_ONE = (1 + 2.0**-17, 1 - 2.0**-20, -1 - 2.0**-17)
# Operands repeat these. The lengths differ, so that the products of two operands have both signs.
_PATTERNS = ((1, -2, 4), (2, 1))


def magnitude_cases(routine: Routine, choices: LibraryChoices) -> Iterator[Fields]:
    vary = Variations(routine, choices)
    for shape, numbers in (*_far_from_one(routine), *_near_one(routine)):
        if routine.has_matrix:
            combinations = vary.pick(2)
        else:
            combinations = vary.combinations if max(shape.values()) < _TILED else [vary.pick_one()]
        for combination in combinations:
            # A unit diagonal cannot be scaled with the rest of its matrix.
            diagonal = {"diag": "N"} if "diag" in combination else {}
            for strided in vary.stridings(both=not routine.has_matrix):
                yield vary.exact_case(combination | diagonal | shape | numbers, strided)


def _far_from_one(routine: Routine) -> Iterator[tuple[Fields, Fields]]:
    shapes = [shape_from(routine, length) for length in path_lengths(routine)]
    return itertools.product(shapes, [f for power in _EXPONENTS for f in _scaled(routine, power)])


def _scaled(routine: Routine, exponent: int) -> Iterator[Fields]:
    """First every term is 2^exponent. Then one factor is, and the others scale it back to 1."""
    factors, system, reals = _factors(routine), routine.system_name, nonzero_reals(routine)
    is_product = not system and (routine.has_matrix or routine.name == "sdot")
    exponents = {o.name: exponent for o in routine.operands if o.name not in (system, "param")}
    exponents |= dict.fromkeys(factors, exponent // 2 if is_product else exponent)
    yield reals | _operands(routine, exponents)
    if system:
        yield reals | _operands(routine, exponents | {system: exponent})
    elif is_product and len(factors) == 2:
        yield reals | _operands(routine, {factors[0]: exponent, factors[1]: -exponent})
    for scalar, multiplied in _terms(routine):
        operands = _operands(routine, {name: -exponents[name] for name in multiplied})
        yield dict.fromkeys(reals, 1) | operands | _scalar(scalar, 2.0**exponent)


def _near_one(routine: Routine) -> Iterator[tuple[Fields, Fields]]:
    """The other terms are 0, and most sums have one term, so that the error bound is narrow."""
    ones, tiled = shape_from(routine, 1, step=0), shape_from(routine, _TILED, step=0)
    shapes = [tiled, *(tiled | {size: 1} for size in tiled if len(tiled) > 1)]
    for scalar, multiplied in _terms(routine):
        operands = _operands(routine, {})
        operands |= {name: 0 for name in operands if name not in (*multiplied, routine.system_name)}
        plain = dict.fromkeys(routine.real_names, 1) | operands
        first = _scalar(scalar, _NEARLY_ONE[0])
        yield from ((ones, plain | _scalar(scalar, value)) for value in _NEARLY_ONE)
        yield from ((shape, plain | first) for shape in shapes)
        if len(routine.real_names) > 1:  # Libraries return at once if one is 1 and the other 0.
            yield ones, plain | dict.fromkeys(routine.real_names, 0) | first


def _terms(routine: Routine) -> list[tuple[str, list[str]]]:
    """Each scalar, with the operands that it multiplies in one term of an output."""
    if routine.name == "srot":
        return [("c", ["x"]), ("s", ["y"])]
    if routine.name == "srotm":
        return [("param", ["x"]), ("param", ["y"])]
    by_beta = [operand.name for operand in routine.operands if operand.times == "beta"]
    return [(real, by_beta if real == "beta" else _factors(routine)) for real in routine.real_names]


def _factors(routine: Routine) -> list[str]:
    """The operands that alpha multiplies, or else all. A system's matrix is a divisor instead."""
    operands = [o for o in routine.operands if o.name not in (routine.system_name, "param")]
    return [o.name for o in operands if o.times == "alpha"] or [o.name for o in operands]


def _operands(routine: Routine, exponents: Mapping[str, int]) -> Fields:
    """Each operand is a pattern times 2^exponent. A system's elements are equal, to be exact."""
    names = [o.name for o in routine.operands if o.role != "out" and o.name != "param"]
    fields: Fields = {}
    for name, pattern in zip(names, itertools.cycle(_PATTERNS)):
        numbers = (1,) if name == routine.system_name else pattern
        fields[name] = ":".join(real_text(n * 2.0 ** exponents.get(name, 0)) for n in numbers)
    return fields


def _scalar(name: str, value: float) -> Fields:
    """srotm's scalars are the four elements of the matrix in `param`."""
    text = real_text(value)
    return {name: ":".join(f"{text}@{place}" for place in range(4)) if name == "param" else text}
