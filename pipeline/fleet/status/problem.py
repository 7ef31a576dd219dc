"""One reason why a timeline is not `ok`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ...warehouse import Run

#: A timeline with several problems has the first of these states that applies.
STATES = ("failing", "regressed", "silent", "ok")

_MOST_NAMED = 6


@dataclass(frozen=True)
class Problem:
    state: Literal["failing", "regressed", "silent"]
    #: When it began, as far as the warehouse shows.
    since: datetime
    evidence: str
    #: The words after `ulpmap` of a command that shows more.
    command: Sequence[str]
    #: Set if the problem is a refused file or a failed capture.
    failure_id: str | None = None
    #: The earlier runs without which the problem could not be seen.
    baseline: Sequence[Run] = ()


def first_few(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def kernel_options(kernels: Sequence[str]) -> list[str]:
    """Options that choose these kernels, or none if there are too many to read."""
    return [f"--kernel={name}" for name in kernels] if len(kernels) <= _MOST_NAMED else []
