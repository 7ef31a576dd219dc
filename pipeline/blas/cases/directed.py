"""The cases that are always run: edges, the routine's own, large sizes, and extreme values."""

import itertools
from collections.abc import Iterator

from .cases import Case, Choices, offered
from .large_cases import large_cases
from .magnitude_cases import magnitude_cases
from .routines import BLAS, Choice, Matrix, Real, Routine, Size, is_standard
from .routines.scalars import Stride
from .special_cases import special_cases
from .variations import Stated, Variations

_TILE = 64


def directed_cases(routine: Routine, choices: Choices) -> dict[str, Case]:
    """By name. Some may not fit the library's choices."""
    sizes = [scalar for scalar in routine.scalars if isinstance(scalar, Size)]
    reals = [scalar for scalar in routine.scalars if isinstance(scalar, Real)]
    # No two alike, so that one cannot stand in for another.
    plain: Stated = {size.name: min(3 + i, size.largest) for i, size in enumerate(sizes)}
    plain |= {real.name: 0.75 - 2 * i for i, real in enumerate(reals)}
    edges = (*_edges(routine, sizes), *_tiles(routine, sizes))
    texts = {name: _text(plain | edge) for name, edge in edges}
    texts |= routine.directed
    texts |= {text: text for text in map(_text, _for_blas(routine, sizes, choices))}
    return {name: Case.parse(routine, text, choices) for name, text in texts.items()}


def _for_blas(routine: Routine, sizes: list[Size], choices: Choices) -> Iterator[Stated]:
    """A routine that the user declares has its own limits, and a metric of the user's no NaN."""
    if routine.name in BLAS and routine.parameters is BLAS[routine.name].parameters:
        yield from _conjugates(routine, sizes, choices)
        yield from large_cases(routine, choices)
    if is_standard(routine):
        yield from special_cases(routine, choices)
        yield from magnitude_cases(routine, choices)


def _conjugates(routine: Routine, sizes: list[Size], choices: Choices) -> Iterator[Stated]:
    """Every mix that has a ConjTrans, at a small size and over a tile."""
    vary = Variations(routine, choices)
    named = [scalar for scalar in routine.scalars if type(scalar) is Choice]
    for mix in itertools.product(*([(c.name, v) for v in offered(c, choices)] for c in named)):
        if dict(mix) not in vary.mixes:
            for least, strided in ((3, True), (_TILE + 3, False)):
                shape = {size.name: least + i for i, size in enumerate(sizes)}
                yield vary.exact(dict(mix) | shape, strided)


def _edges(routine: Routine, sizes: list[Size]) -> Iterator[tuple[str, Stated]]:
    for size in sizes:
        yield from (_named({size.name: length}) for length in (0, 1))
    yield "all sizes 1", {size.name: 1 for size in sizes}
    yield "the largest", {size.name: size.largest for size in sizes}
    # The operands that these multiply are then full of NaN.
    factors: Stated = {operand.times: 0 for operand in routine.operands if operand.times}
    yield from (_named({name: 0}) for name in factors)
    if len(factors) > 1:
        yield _named(factors)
    # A shortcut for an empty sum must still keep to that.
    yield from (_named({size.name: 0, name: 0}) for size in sizes for name in factors)
    for scalar in routine.scalars:
        if isinstance(scalar, Stride):
            yield _named({scalar.name: -2 if -2 in scalar.values else 2})
        elif isinstance(scalar, Choice):
            yield from (_named({scalar.name: value}) for value in scalar.values)


def _tiles(routine: Routine, sizes: list[Size]) -> Iterator[tuple[str, Stated]]:
    """Libraries have a kernel for each mix of choices, which random sizes seldom fill together."""
    if not any(isinstance(operand, Matrix) for operand in routine.operands):
        return
    choices = [scalar for scalar in routine.scalars if type(scalar) is Choice]
    whole: Stated = {size.name: min(_TILE, size.largest) for size in sizes}
    ragged: Stated = {s.name: min(_TILE + 3 + 2 * i, s.largest) for i, s in enumerate(sizes)}
    for mix in itertools.product(*([(c.name, value) for value in c.values] for c in choices)):
        yield from (_named(dict(mix) | lengths) for lengths in (whole, ragged))


def _named(stated: Stated) -> tuple[str, Stated]:
    return _text(stated), stated


def _text(stated: Stated) -> str:
    return ",".join(f"{name}={value}" for name, value in stated.items())
