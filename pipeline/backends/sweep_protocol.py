"""The records that pass between the host and a device in a sweep.

The device's side of each layout is in kernels/opencl/sweep, and the two must match.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..catalogue.inputs.blocks import BLOCK, BLOCK_LANES
from ..floats import Bits
from ..floats.distance import ERROR_BINS, Class

Records = NDArray[np.void]

#: A block of operands, and what the host already knows about its references.
BLOCK_SPEC = np.dtype(
    [
        *BLOCK.descr,
        # Whether each reference is just `operand & ref_mask | ref_bits`, with this residual.
        ("trivial", np.uint32),
        ("ref_mask", np.uint32),
        ("ref_bits", np.uint32),
        ("residual", np.int32),
        # The canonical output for a subnormal operand that is flushed.
        ("flushed", np.uint32),
        # Lanes whose error nearly equals one of these go to the host. Negative for none.
        ("watch", np.float64, 2),
    ]
)

#: The lanes of a block that the device picks for the report: the one with the most ulp (`worst`),
#: the one with the largest error, and the first incomparable one. A negative error, or an offset of
#: NO_LANE, means that the block has no such lane.
WORST_LANES = np.dtype(
    [
        ("worst_error", np.float64),
        ("largest_error", np.float64),
        ("worst_ulp", np.uint32),
        *(
            (f"{role}_{part}", np.uint32)
            for role in ("worst", "largest", "incomparable")
            for part in ("offset", "out")
        ),
        ("unused", np.uint32),
    ]
)
NO_LANE = 0xFFFF_FFFF

#: Every class but `only_left` and `only_right`.
CLASSES = tuple(Class)[:-2]
#: Bin n holds the errors up to 2^(n - 1), and the last bin holds all the rest.
BINS = len(ERROR_BINS) + 1

# Positions in a block's counts, which begin with the classes. TOTAL_ULP is four 16-bit limbs.
DIVERGED = len(CLASSES)
INCOMPARABLE = DIVERGED + 1
HISTOGRAM = INCOMPARABLE + 1
TOTAL_ULP = HISTOGRAM + BINS
CHECKSUM = TOTAL_ULP + 4
COUNTS = CHECKSUM + 1

#: Room for the lanes that the device cannot decide. A launch that has more is split and run again.
#: A whole block always fits, so the splitting always ends.
DEFERRED_LANES = BLOCK_LANES


@dataclass(frozen=True)
class ScreenResult:
    """What one launch found. `counts` and `worst_lanes` have a row for each block."""

    counts: Bits
    worst_lanes: Records
    #: For each undecided lane, `row * BLOCK_LANES + offset` and the output. None if too many.
    deferred: Bits | None
    device_seconds: float
