"""The limit of `--max-ulp` and `--max-error`, which takes the place of a profile."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from ..exceptions import InputError
from ..floats.text import Range
from ..query.run_names import Location

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ErrorLimit:
    """The most that `stats` may show as `max_ulp` and as `max_error`. One may be infinite."""

    max_ulp: float = math.inf
    max_error: float = math.inf
    #: For `run --range`: a lane is judged only if all its float operands lie here.
    within: Range | None = None

    @property
    def stated(self) -> dict[str, str]:
        """Each limit that was given, by its option's name, with every digit of its number."""
        both = {"max-ulp": self.max_ulp, "max-error": self.max_error}
        return {name: repr(n).removesuffix(".0") for name, n in both.items() if n < math.inf}

    @property
    def may_reject_reference(self) -> bool:
        """Even the nearest float may be half a gap from the exact value."""
        return self.max_error < 0.5

    def __str__(self) -> str:
        text = " ".join(f"{name}={number}" for name, number in self.stated.items())
        return f"{text} range={self.within}" if self.within else text


def limit_or_profile(
    profile: Location, max_ulp: float | None, max_error: float | None, within: Range | None = None
) -> ErrorLimit | Location:
    """What a command's keywords say to judge by. None if they say nothing."""
    limit = limit_of(max_ulp, max_error, within)
    if limit and profile is not None:
        raise InputError(
            "expected --profile or a limit such as --max-ulp; found both. To apply both, give "
            "--profile here, and then run `ulpmap check` on the same run with the limit."
        )
    return limit or profile


def limit_of(
    max_ulp: float | None, max_error: float | None, within: Range | None = None
) -> ErrorLimit | None:
    if max_ulp is None and max_error is None:
        return None
    steps = math.inf if max_ulp is None else checked_limit("--max-ulp", max_ulp)
    error = math.inf if max_error is None else checked_limit("--max-error", max_error)
    if steps < math.inf and not steps.is_integer():
        log.warning(
            "--max-ulp counts whole steps, so %g allows %d. For a fraction, give --max-error.",
            steps,
            steps,
        )
        steps = float(math.floor(steps))
    return ErrorLimit(steps, error, within)


def checked_limit(name: str, limit: object) -> float:
    if not (isinstance(limit, int | float | np.integer | np.floating) and 0 <= limit < math.inf):
        raise InputError(f"expected {name} to be a finite number from 0; found {limit!r}")
    return abs(float(limit))
