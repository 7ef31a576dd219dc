"""Driving Hypothesis: random cases, and the smallest one that still fails."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from hypothesis import HealthCheck, Phase, Verbosity, find, given, settings
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from . import strategies
from .cases import Case, Choices
from .routines import Routine


def random_cases(
    routine: Routine, choices: Choices, count: int, seed: int, subnormals: bool
) -> list[Case]:
    """The simplest case, then independent ones. A larger count only adds to the list."""
    cases: list[Case] = []
    with _drawing(random.Random(f"{routine.name} {seed}").randint) as backend:

        @_settings(backend, count, Phase.generate)
        @given(strategies.any_case(routine, choices, subnormals))
        def keep(case: Case) -> None:
            cases.append(case)

        keep()
    return cases


def shrunk(case: Case, choices: Choices, fails: Callable[[Case], bool]) -> Case:
    """`fails` must hold for the case, and always give one case the same answer."""
    with _drawing(max) as backend:
        return find(
            strategies.no_harder_than(case, choices),
            fails,
            settings=_settings(backend, 2, Phase.generate, Phase.shrink),
            random=random.Random(0),
        )


def _settings(backend: str, count: int, *phases: Phase) -> settings:
    """All stated, since a caller's test suite may have loaded a profile of its own."""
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
def _drawing(pick: Callable[[int, int], int]) -> Iterator[str]:
    """A Hypothesis backend whose every draw is `pick(lowest, highest)`.

    The default one makes most examples by mutating the last, so 100 would hold few distinct shapes.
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
