"""Hypothesis strategies for cases. Scalars are drawn; each array's length follows from them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from .cases import SEEDS, Case, Choices, allowed
from .routines import Choice, Real, Routine, Size
from .routines.scalars import Leading, Stride
from .values import EXACT, STYLES, TINY

_ROUND_REALS = (1.0, 0.0, -1.0, 2.0)
_PADDINGS = (0, 0, 0, 1, 2, 3, 7, 16)
_SMALL = 9


@st.composite
def any_case(draw: st.DrawFn, routine: Routine, choices: Choices, subnormals: bool) -> Case:
    def either(first: st.SearchStrategy[Any], second: st.SearchStrategy[Any]) -> Any:
        """The first, two times in five."""
        return draw(first if draw(st.integers(0, 4)) < 2 else second)

    scalars: dict[str, Any] = {}
    for scalar in routine.scalars:
        match scalar:
            case Size(largest=largest):
                larger = st.sampled_from(_edges(largest)) | st.integers(1, largest)
                value = either(st.integers(1, min(_SMALL, largest)), larger)
            case Real():
                value = either(st.sampled_from(_ROUND_REALS), _real(subnormals))
            case Stride():  # A library's fastest path is often for unit strides alone.
                steps = allowed(scalar, choices)
                value = either(st.just(steps[0]), st.sampled_from(steps))
            case Choice():
                value = draw(st.sampled_from(allowed(scalar, choices)))
            case Leading():
                value = scalar.simplest(scalars) + draw(st.sampled_from(_PADDINGS))
        scalars[scalar.name] = value
    styles = st.sampled_from([style for style in STYLES if style != TINY])
    style = either(styles, st.just(TINY)) if subnormals else draw(styles)
    return Case(routine, scalars, style, draw(st.integers(0, SEEDS - 1)))


@st.composite
def no_harder_than(draw: st.DrawFn, case: Case, choices: Choices) -> Case:
    """Each draw's highest value is the case's own, and its lowest is the simplest."""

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
                value = up_to(own, allowed(scalar, choices))
            case Leading():
                padding = own - scalar.simplest(case.scalars)
                value = scalar.simplest(scalars) + draw(st.integers(0, padding))
        scalars[scalar.name] = value
    style = case.values if case.values == EXACT else up_to(case.values, list(STYLES))
    return replace(case, scalars=scalars, values=style, seed=up_to(case.seed, range(16)))


@st.composite
def _real(draw: st.DrawFn, subnormals: bool) -> float:
    lowest = -149 if subnormals and draw(st.booleans()) else -9
    exponent = draw(st.integers(lowest, 3))
    width = min(23, exponent + 149)
    size = math.ldexp(draw(st.integers(2**width, 2 ** (width + 1) - 1)), exponent - width)
    return -size if draw(st.booleans()) else size


def _edges(largest: int) -> list[int]:
    """Each side of the sizes that vectors, tiles and work-groups have."""
    near = (2**power + step for power in range(3, largest.bit_length() + 1) for step in (-1, 0, 1))
    return [size for size in near if size < largest] + [largest]
