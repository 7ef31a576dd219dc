"""What passes between the host and a device that sweeps. The device's source has the same."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..catalogue.inputs.blocks import BLOCK, BLOCK_LANES
from ..floats import Bits, Doubles
from ..floats.distance import Class

Records = NDArray[np.void]

#: A block, and what the host already knows of it.
ORDER = np.dtype(
    [
        *BLOCK.descr,
        # Whether each reference is just `operand & ref_mask | ref_bits`, with this residual.
        ("trivial", np.uint32),
        ("ref_mask", np.uint32),
        ("ref_bits", np.uint32),
        ("residual", np.int32),
        # The canonical output for a subnormal operand that is flushed.
        ("flushed", np.uint32),
        # Errors whose near ties are to be sent to the host; negative for none.
        ("watch", np.float64, 2),
    ]
)

#: A block's lanes to name, as far as the device can tell. A negative error means that there is
#: no comparable lane, and an offset of NOBODY that there is no such lane.
LEADS = np.dtype(
    [
        ("worst_error", np.float64),
        ("largest_error", np.float64),
        ("worst_ulp", np.uint32),
        *(
            (f"{lead}_{part}", np.uint32)
            for lead in ("worst", "largest", "odd")
            for part in ("offset", "out")
        ),
        ("unused", np.uint32),
    ]
)
NOBODY = 0xFFFF_FFFF

CLASSES = tuple(Class)[:-2]
#: Bin n holds the errors up to 2^(n - 1), and the last bin all the rest.
BINS = 27

# A block's counts, which begin with its classes. The total is in four limbs of 16 bits.
DIVERGED = len(CLASSES)
INCOMPARABLE = DIVERGED + 1
HISTOGRAM = INCOMPARABLE + 1
TOTAL_ULP = HISTOGRAM + BINS
CHECKSUM = TOTAL_ULP + 4
COUNTS = CHECKSUM + 1

#: Room for undecided lanes. A whole block always fits, so splitting a launch always ends.
DEFERRED_LANES = BLOCK_LANES


@dataclass(frozen=True)
class Screened:
    """What one launch found, with a row for each of its orders."""

    counts: Bits
    leads: Records
    #: Rows of `order * BLOCK_LANES + offset` and the output, for lanes that are in no count.
    #: None if there were more than fit.
    deferred: Bits | None
    device_seconds: float


class Judge(Protocol):
    """A float64 reference on the device, built apart from the function under test."""

    #: The most orders that one launch can take, and the most launches that may be waiting.
    most_orders: int
    most_waiting: int

    def answers(self, operand_bits: Bits) -> tuple[Doubles, Doubles]:
        """Its results, and the side on which it puts each that is a power of two, or NaN."""

    def launch(self, orders: Records, margin: int) -> Callable[[], Screened]:
        """Start on whole teams of blocks, and give a function that waits for the outcome.

        A result within `margin` residual units of a boundary is not believed. An order whose
        `first` is past its `last` only keeps the others company.
        """


class Sweeper(Protocol):
    """One kernel, compiled to make its own operands."""

    @property
    def source(self) -> str:
        """The text that decides its bits."""

    @property
    def launch_size(self) -> int | None:
        """Work-items in each group. None where there are no groups."""

    def outputs(self, orders: Records) -> Bits:
        """One team's outputs: a row for each block, indexed by offset."""

    def judge(self) -> Judge:
        """Raises SystemFailure, saying why, if the device cannot judge."""
