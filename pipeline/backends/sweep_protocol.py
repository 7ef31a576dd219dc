"""The words that pass between the host and a device's judge in a sweep.

The judge, in kernels/judge, gets every position in these layouts from `constants`.
"""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BINADES, BLOCK, BLOCK_LANES
from ..floats import F32, Bits
from ..floats.distance import ERROR_BINS, Class
from ..floats.rounding import RESIDUAL_UNITS

Records = NDArray[np.void]

#: A work-group judges a slice of a block, and a work-item judges a stretch of it at a time.
SLICE_LANES = 1 << 16
STRETCH_LANES = 1 << 9
SLICES = BLOCK_LANES // SLICE_LANES


class Role(IntEnum):
    """The lanes of a block that the device picks for the report."""

    #: The one with the most ulp. Its rank is its ulp, and its size is its error.
    WORST = 0
    #: The one with the largest error.
    LARGEST = 1
    INCOMPARABLE = 2
    #: These two are picked only under a profile.
    VIOLATION = 3
    BADLY_WRONG = 4


#: The lane with the largest rank, then the largest size, then the lowest offset.
PICK = np.dtype(
    [("size", np.float64), ("rank", np.uint32), ("offset", np.uint32), ("out", np.uint32)]
)
#: The offset of a pick for which the block has no lane.
NO_LANE = 0xFFFF_FFFF
#: A rank that no lane has.
UNWATCHED = 0xFFFF_FFFF

#: A block of operands. To find near ties, a block is judged again with a `watch` for some roles.
#: Each lane that reaches a role's rank and size then goes to the host, unless it is ordinary.
BLOCK_SPEC = np.dtype(
    [
        *BLOCK.descr,
        ("binade", np.uint32),
        ("is_integer", np.uint32),
        # RISING or FALLING, if the exact result is monotonic as the operand's bits rise. Else 0.
        ("direction", np.uint32),
        # Whether the references come from float64, as in a search, and not from a table.
        ("is_search", np.uint32),
        # In a search, how far its float64 may be off, in residual units.
        ("margin", np.uint32),
        ("is_watching", np.uint32),
        # A lane can be ordinary only if its error, in residual units, is under this.
        ("ordinary_limit", np.uint32),
        ("watch", [("size", np.float64), ("rank", np.uint32)], len(Role)),
    ]
)
MOST_ORDINARY_LIMIT = 2 * RESIDUAL_UNITS + 1
RISING, FALLING = 1, 2

#: Every class but `only_left` and `only_right`.
CLASSES = tuple(Class)[:-2]
#: Bin n holds the errors up to 2^(n - 1), and the last bin holds all the rest.
BINS = len(ERROR_BINS) + 1
#: What is counted under a profile.
VERDICT_COUNTS = ("violations", "unjudged", "flushed", "observations", "badly_wrong")

# Positions in a binade's counts, which begin with the classes.
DIVERGED = len(CLASSES)
INCOMPARABLE = DIVERGED + 1
HISTOGRAM = INCOMPARABLE + 1
VERDICTS = HISTOGRAM + BINS
TOTAL_ULP = VERDICTS + len(VERDICT_COUNTS)
COUNTS = TOTAL_ULP + 1

#: Room for the lanes that the device cannot decide. A launch that has more is split and run again.
#: A whole block always fits, so the splitting always ends.
DEFERRED_LANES = BLOCK_LANES
#: So many of them are kept with the other results. A launch rarely has more.
DEFERRED_AT_ONCE = 2048

#: How often a block's output steps backwards, the complement of the offset at which the first such
#: step ends, and the block's outputs at offset 0 and at the last that there is, if it has those.
STEPS = np.dtype(
    [(name, np.uint32) for name in ("backward_steps", "first_backward", "first_out", "last_out")]
)

#: A launch's results begin with this, and go on with a BLOCK_RESULT for each block.
LAUNCH_RESULT = np.dtype(
    [
        # The extra count is the high word of TOTAL_ULP.
        ("counts", np.uint32, (BINADES, COUNTS + 1)),
        ("deferred_count", np.uint32, 2),
        ("deferred", np.uint32, (DEFERRED_AT_ONCE, 2)),
    ]
)
BLOCK_RESULT = np.dtype([("checksum", np.uint32), *STEPS.descr, ("picks", PICK, len(Role))])

#: What the table gives for one operand. `margin` bounds the residual's error. Bit 0 of `flags`
#: says that `ref` is certain, and bit 1 that the residual's sign is, where that matters.
TABLE_VALUE = np.dtype(
    [("ref", np.uint32), ("residual", np.int32), ("margin", np.uint32), ("flags", np.uint32)]
)
#: No margin is larger than this, except a list's or a rotation's.
USUAL_MARGIN = 8
#: A lane with this margin or more is left to the host.
HOPELESS_MARGIN = 1 << 22
#: The formulas whose large operands have pieces of the kind ROTATION.
PERIODIC = re.compile(r"(sin|cos|tan)(pi)?\(x\)")


class Kind(IntEnum):
    """How a piece of a table gives its references. kernels/judge/table.cl has the details."""

    LINE = 0
    POLYNOMIAL = 1
    LIST = 2
    ROTATION = 3
    #: Nothing was proven, so the host judges these lanes.
    UNKNOWN = 4


#: A table begins with this, and goes on with its pieces and then their records.
TABLE_HEAD = np.dtype(
    [
        # The canonical output for a flushed subnormal operand of each sign, or else NO_LANE.
        ("flushed", np.uint32, 2),
        ("pieces", np.uint32),
        ("unused", np.uint32, 5),
        # For each slice, the position of the piece that holds its first operand.
        ("index", np.uint32, 2**32 // SLICE_LANES),
    ]
)
#: A piece covers whole stretches of operands, from the end of the piece before it up to `last`.
PIECE = np.dtype(
    [
        (name, np.uint32)
        for name in (
            "last",
            "kind",
            # The position of the words that its kind needs.
            "record",
            # A line's or a list's addend, or the sign of the other kinds' results.
            "base",
            # What a line's bits gain with each operand, and a list's with each period.
            "slope",
            # A line's residual; the logarithm of a list's period, or of half the length of a
            # polynomial's runs; or a rotation's function.
            "parameter",
            # A bound on the residuals' error, in residual units.
            "margin",
            # Every exact result has the gap of an exponent field between these two.
            "lowest_field",
            "highest_field",
            # Whether the oracle gave the references, so that none is in doubt.
            "is_settled",
        )
    ]
)
#: In a list, the residual of a lane that the host must judge.
UNDECIDED = 0x8000_0000


@dataclass(frozen=True)
class ScreenResult:
    """What one launch found."""

    #: A row of COUNTS for each binade.
    counts: NDArray[np.int64]
    #: A BLOCK_RESULT for each block.
    blocks: Records
    #: For each undecided lane, `row * BLOCK_LANES + offset` and the output. None if too many.
    deferred: Bits | None


def has_table(kernel: Kernel) -> bool:
    """Whether a device gets the kernel's references from a table. Otherwise it uses float64."""
    return kernel.arity == 1 and kernel.dtype == F32


def words(record: np.dtype[np.void]) -> int:
    return record.itemsize // 4


def layout_constants(layouts: dict[str, np.dtype[np.void]]) -> dict[str, int]:
    """Each record's size as NAME_WORDS, and each field's position as NAME_FIELD, in words."""
    found = {f"{name}_WORDS": words(layout) for name, layout in layouts.items()}
    for name, layout in layouts.items():
        for field, (_, offset, *_) in (layout.fields or {}).items():
            found[f"{name}_{field.upper()}"] = offset // 4
    return found


def constants() -> dict[str, int]:
    """The sizes and positions, in words, that the judge's source uses."""
    layouts = {
        "SPEC": BLOCK_SPEC, "LAUNCH": LAUNCH_RESULT, "BLOCK": BLOCK_RESULT, "TABLE": TABLE_HEAD,
        "PIECE": PIECE, "PICK": PICK,
    }  # fmt: skip
    found = layout_constants(layouts)
    found |= {f"CLASS_{name.name}": index for index, name in enumerate(CLASSES)}
    found |= {f"COUNT_{name.upper()}": VERDICTS + n for n, name in enumerate(VERDICT_COUNTS)}
    found |= {f"KIND_{kind.name}": kind.value for kind in Kind}
    found |= {f"ROLE_{role.name}": role.value for role in Role}
    return found | {
        "BLOCK_LANES": BLOCK_LANES, "SLICE_LANES": SLICE_LANES, "STRETCH_LANES": STRETCH_LANES,
        "BINS": BINS, "COUNTS": COUNTS, "COUNT_DIVERGED": DIVERGED, "COUNT_HISTOGRAM": HISTOGRAM,
        "COUNT_INCOMPARABLE": INCOMPARABLE, "COUNT_TOTAL_ULP": TOTAL_ULP, "ALL_ROLES": len(Role),
        "DEFERRED_LANES": DEFERRED_LANES, "DEFERRED_AT_ONCE": DEFERRED_AT_ONCE, "NO_LANE": NO_LANE,
        "UNDECIDED": UNDECIDED, "GAP": RESIDUAL_UNITS, "USUAL_MARGIN": USUAL_MARGIN,
        "HOPELESS_MARGIN": HOPELESS_MARGIN, "FALLING": FALLING,
    }  # fmt: skip
