"""The ways in which hardware reduces every input to one table, and builds its result from that.

The kernel's mathematics says which reduction could apply. The device's lanes decide its details,
and whether it applies at all.
"""

from collections.abc import Callable
from typing import Protocol

from ....catalogue import Kernel
from ..evidence import Evidence
from ..rules import Rule
from . import exponential, logarithm, periodic, scaling


class Reduction(Rule, Protocol):
    """A rule for every finite input."""

    @property
    def is_complete(self) -> bool:
        """If not, only a part of its table was seen, so it is no guide to other binades."""

    def explanation(self) -> list[str]:
        """What was found, in whole sentences."""


class Family(Protocol):
    """The reductions that might suit one kernel."""

    @property
    def needed_range(self) -> str:
        """The inputs to capture, as `--every` takes them."""

    def fit(self, evidence: Evidence) -> Reduction | None:
        """None if the lanes are too few, or show that the device works in another way."""


_FAMILIES: tuple[Callable[[Kernel], Family | None], ...] = (
    scaling.Scalings.of,
    exponential.Exponentials.of,
    logarithm.Logarithms.of,
    periodic.Periodics.of,
)


def family_of(kernel: Kernel) -> Family | None:
    if not (kernel.is_float and kernel.float_operands and kernel.dtype == kernel.operand_dtype):
        return None
    return next(filter(None, (family(kernel) for family in _FAMILIES)), None)
