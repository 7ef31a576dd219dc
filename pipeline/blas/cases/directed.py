"""Directed cases: those that are always run, because random cases seldom reach them."""

from collections.abc import Iterator

from ..routines import BLAS, is_standard
from ..routines.routine import Routine
from ..routines.scalars import Choice, Stride
from .case import Case, LibraryChoices, case_text, supported_values
from .large_sizes import large_cases
from .magnitudes import magnitude_cases
from .nan_and_infinity import non_finite_cases
from .variations import Fields, Variations, combinations, shape_from

_TILE = 64


def directed_cases(routine: Routine, choices: LibraryChoices) -> dict[str, Case]:
    """The cases by name. The library may not support some of them."""
    # No two defaults are equal, so that mistaking one argument for another shows.
    defaults = _capped(routine, shape_from(routine, 3))
    defaults |= {name: 0.75 - 2 * i for i, name in enumerate(routine.real_names)}
    edges = (*_edges(routine), *_tiles(routine))
    texts = {name: case_text(defaults | fields) for name, fields in edges}
    texts |= routine.directed
    texts |= {text: text for text in map(case_text, _blas_cases(routine, choices))}
    return {name: Case.parse(routine, text, choices) for name, text in texts.items()}


def _blas_cases(routine: Routine, choices: LibraryChoices) -> Iterator[Fields]:
    """A user's routine has its own size limits, and a user's metric may not take extreme values."""
    if routine.name in BLAS and routine.parameters is BLAS[routine.name].parameters:
        yield from _conjugate_transposes(routine, choices)
        yield from large_cases(routine, choices)
    if is_standard(routine):
        yield from non_finite_cases(routine, choices)
        yield from magnitude_cases(routine, choices)


def _conjugate_transposes(routine: Routine, choices: LibraryChoices) -> Iterator[Fields]:
    """Every combination that has a ConjTrans, at a small size and at just over a tile."""
    vary = Variations(routine, choices)
    for combination in combinations(routine, lambda choice: supported_values(choice, choices)):
        if combination not in vary.combinations:
            for length, strided in ((3, True), (_TILE + 3, False)):
                yield vary.exact_case(combination | shape_from(routine, length), strided)


def _edges(routine: Routine) -> Iterator[tuple[str, Fields]]:
    sizes, multipliers = routine.sizes, routine.multiplier_names
    yield from (_named({size.name: length}) for size in sizes for length in (0, 1))
    yield "all sizes 1", {size.name: 1 for size in sizes}
    yield "the largest", {size.name: size.largest for size in sizes}
    # When alpha or beta is 0, the operands that it multiplies are filled with NaN.
    yield from (_named({name: 0}) for name in multipliers)
    if len(multipliers) > 1:
        yield _named(dict.fromkeys(multipliers, 0))
    # A library's shortcut for an empty sum must not read those operands either.
    yield from (_named({size.name: 0, name: 0}) for size in sizes for name in multipliers)
    for scalar in routine.scalars:
        if isinstance(scalar, Stride):
            yield _named({scalar.name: -2 if -2 in scalar.values else 2})
        elif isinstance(scalar, Choice):
            yield from (_named({scalar.name: value}) for value in scalar.values)


def _tiles(routine: Routine) -> Iterator[tuple[str, Fields]]:
    """Libraries have a tiled kernel for each combination. Random sizes seldom all fill a tile."""
    if routine.has_matrix:
        shapes = shape_from(routine, _TILE, step=0), shape_from(routine, _TILE + 3, step=2)
        for combination in combinations(routine, lambda choice: choice.values):
            yield from (_named(combination | _capped(routine, shape)) for shape in shapes)


def _capped(routine: Routine, shape: Fields) -> Fields:
    return {size.name: min(shape[size.name], size.largest) for size in routine.sizes}


def _named(fields: Fields) -> tuple[str, Fields]:
    return case_text(fields), fields
