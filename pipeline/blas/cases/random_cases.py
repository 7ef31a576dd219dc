"""Drawing random cases, and shrinking a failing case, both with Hypothesis.

Only the scalars, a style and a seed are drawn. The arrays' lengths and values follow from those.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn

from hypothesis import HealthCheck, Phase, Verbosity, find, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from ...floats import F32
from ..routines.routine import Routine
from ..routines.scalars import Choice, LeadingDimension, Real, Size, Stride
from .case import SEEDS, Case, LibraryChoices, usual_values
from .values import EXACT, STYLES, TINY

_ROUND_REALS = (1.0, 0.0, -1.0, 2.0)
_PADDINGS = (0, 0, 0, 1, 2, 3, 7, 16)
_SMALL_SIZE = 9


def random_cases(
    routine: Routine, choices: LibraryChoices, count: int, seed: int, subnormals: bool
) -> list[Case]:
    """The simplest case, then independent ones. A larger count only adds to the list."""
    cases: list[Case] = []
    with _backend(random.Random(f"{routine.name} {seed}").randint) as backend:

        @_settings(backend, count, Phase.generate)
        @given(_any_case(routine, choices, subnormals))
        def keep(case: Case) -> None:
            cases.append(case)

        keep()
    return cases


def shrink(case: Case, choices: LibraryChoices, fails: Callable[[Case], bool]) -> Case:
    """The simplest case that `fails`. That must be true of `case`, and must be deterministic."""
    with _backend(max) as backend:
        return find(
            _no_harder_than(case, choices),
            fails,
            settings=_settings(backend, 2, Phase.generate, Phase.shrink),
            random=random.Random(0),
        )


@st.composite
def _any_case(draw: st.DrawFn, routine: Routine, choices: LibraryChoices, subnormals: bool) -> Case:
    def either(first: st.SearchStrategy[Any], second: st.SearchStrategy[Any]) -> Any:
        """Draw from the first strategy two times in five."""
        return draw(first if draw(st.integers(0, 4)) < 2 else second)

    scalars: dict[str, Any] = {}
    for scalar in routine.scalars:
        match scalar:
            case Size(largest=largest):
                larger = st.sampled_from(_edge_sizes(largest)) | st.integers(1, largest)
                value = either(st.integers(1, min(_SMALL_SIZE, largest)), larger)
            case Real():
                value = either(st.sampled_from(_ROUND_REALS), _real(subnormals))
            case Stride():  # A library's fastest path is often for unit strides alone.
                steps = usual_values(scalar, choices)
                value = either(st.just(steps[0]), st.sampled_from(steps))
            case Choice():
                value = draw(st.sampled_from(usual_values(scalar, choices)))
            case LeadingDimension():
                value = scalar.simplest(scalars) + draw(st.sampled_from(_PADDINGS))
        scalars[scalar.name] = value
    styles = st.sampled_from([style for style in STYLES if style != TINY])
    style = either(styles, st.just(TINY)) if subnormals else draw(styles)
    return Case(routine, scalars, style, draw(st.integers(0, SEEDS - 1)))


@st.composite
def _no_harder_than(draw: st.DrawFn, case: Case, choices: LibraryChoices) -> Case:
    """Cases to shrink to. Each draw's highest value is the case's own, and its lowest simplest."""

    def up_to(own: Any, simpler: Sequence[Any]) -> Any:
        earlier = simpler[: simpler.index(own)] if own in simpler else simpler
        return [*earlier, own][draw(st.integers(0, len(earlier)))]

    scalars: dict[str, Any] = {}
    for scalar in case.routine.scalars:
        own = case.scalars[scalar.name]
        match scalar:
            case Size():
                value = draw(st.integers(min(1, own), own))
            case Real():
                value = up_to(own, _ROUND_REALS)
            case Choice():
                value = up_to(own, usual_values(scalar, choices))
            case LeadingDimension():
                padding = own - scalar.simplest(case.scalars)
                value = scalar.simplest(scalars) + draw(st.integers(0, padding))
        scalars[scalar.name] = value
    style = case.style if case.style == EXACT else up_to(case.style, list(STYLES))
    return replace(case, scalars=scalars, style=style, seed=up_to(case.seed, range(16)))


@st.composite
def _real(draw: st.DrawFn, subnormals: bool) -> float:
    lowest = F32.subnormal_exponent if subnormals and draw(st.booleans()) else -9
    exponent = draw(st.integers(lowest, 3))
    width = min(F32.fraction_width, exponent - F32.subnormal_exponent)
    size = math.ldexp(draw(st.integers(2**width, 2 ** (width + 1) - 1)), exponent - width)
    return -size if draw(st.booleans()) else size


def _edge_sizes(largest: int) -> list[int]:
    """Sizes at and beside the powers of two, where vectors, tiles and work-groups end."""
    near = (2**power + step for power in range(3, largest.bit_length() + 1) for step in (-1, 0, 1))
    return [size for size in near if size < largest] + [largest]


def _settings(backend: str, count: int, *phases: Phase) -> settings:
    """State every setting, since a caller's test suite may have loaded a profile of its own."""
    return settings(
        backend=backend,
        max_examples=count,
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )


@contextmanager
def _backend(pick: Callable[[int, int], int]) -> Iterator[str]:
    """A Hypothesis backend whose every draw is `pick(lowest, highest)`.

    The default backend makes most examples by mutating the last, so 100 would have few shapes.
    It also mixes in constants from whatever modules are loaded, so one seed would give two
    libraries different cases.
    """

    class Provider(PrimitiveProvider):
        def draw_integer(self, min_value: Any = None, max_value: Any = None, **_: Any) -> int:
            return pick(min_value, max_value)

        def draw_boolean(self, p: float = 0.5) -> bool:
            return pick(0, 2**32 - 1) >= (1 - p) * 2**32

        def _unused(self, *arguments: Any, **keywords: Any) -> NoReturn:
            raise NotImplementedError("cases are drawn from integers and booleans alone")

        draw_float = draw_string = draw_bytes = _unused

    name = f"ulpmap-{id(Provider)}"
    AVAILABLE_PROVIDERS[name] = Provider
    try:
        yield name
    finally:
        del AVAILABLE_PROVIDERS[name]
