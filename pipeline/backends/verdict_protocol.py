"""The words in which a profile's limits reach a device's judge.

analysis/check/segments proves the limits, and kernels/judge/verdict.cl applies them.
"""

from enum import IntEnum, IntFlag, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue.inputs.blocks import BLOCK_LANES
from ..floats import F32, Bits, Mask
from .sweep_protocol import layout_constants

Records = NDArray[Any]


class Status(IntEnum):
    JUDGED = 0
    UNJUDGED = 1
    #: Nothing is proven, so the host must judge each lane.
    UNDECIDED = 2


class Allows(IntFlag):
    """Each flag lets more outputs pass, so the flags of several clauses can be combined."""

    #: The reference, and all that the numeric limits allow around it.
    REFERENCE = auto()
    #: The float next to the exact value on this side. Inward is toward zero.
    NEIGHBOUR_BELOW = auto()
    NEIGHBOUR_ABOVE = auto()
    NEIGHBOUR_INWARD = auto()
    #: Without this flag, a reference that is a zero or an infinity is prescribed.
    LIMITS_AT_ZEROS = auto()
    #: The zero of the other sign: always, or unless the result is prescribed.
    OTHER_ZERO = auto()
    OTHER_ZERO_UNLESS_PRESCRIBED = auto()
    #: An infinity, if the allowed range reaches FLT_MAX.
    EARLY_OVERFLOW = auto()
    ANY_NAN = auto()
    OPERAND = auto()
    #: A whole number next to the operand, with a zero of either sign.
    WHOLE_NEIGHBOUR = auto()
    #: The float16 next to the operand, toward zero or away from zero.
    HALF_INWARD = auto()
    HALF_OUTWARD = auto()
    #: A zero counts as flushed: if the allowed range reaches the subnormals, if the reference is a
    #: subnormal float16, or always.
    FLUSHED_RESULT = auto()
    FLUSHED_HALF = auto()
    FLUSHED_ZERO = auto()
    #: The operand is subnormal, and may be taken as a zero.
    FLUSHED_OPERAND = auto()
    #: Without these flags, nothing may be flushed where the reference is -0, or is a NaN.
    FLUSHING_AT_MINUS_ZERO = auto()
    FLUSHING_AT_NAN = auto()
    #: A lane that does not pass is unjudged, because its operand is a signalling NaN.
    EXCUSE = auto()


#: A set of outputs. It is the union of what each field allows.
LIMITS = np.dtype(
    [
        # Distances from the exact value: in gaps, relative to the value, and absolute on each side.
        ("gaps", "<f8"),
        ("relative", "<f8"),
        ("below", "<f8"),
        ("above", "<f8"),
        # Distances from the reference, if it is finite and if it is an infinity.
        ("steps", "<u4"),
        ("steps_from_infinity", "<u4"),
        # A range of outputs that does not depend on the lane, as places. It may be empty.
        ("first_place", "<u4"),
        ("last_place", "<u4"),
        ("allows", "<u4"),
    ]
)
DISTANCES = ("gaps", "relative", "below", "above", "steps", "steps_from_infinity")

SEGMENT = np.dtype(
    [
        # The first input pattern. The segment ends where the next one starts.
        ("start", "<u4"),
        # The `Status` of the lanes whose reference is finite, an infinity, and a NaN. Every lane of
        # an integer kernel counts as finite.
        ("if_finite", "<u4"),
        ("if_infinite", "<u4"),
        ("if_nan", "<u4"),
        # The status of every lane. It is UNDECIDED too if the lanes may differ in status.
        ("status", "<u4"),
        # The sign of the residual wherever the reference is the operand, or 0 if it is unknown.
        ("side", "<i4"),
        # A judged lane passes if its output is in the exact value's binade, and its error in
        # residual units is under this. It is 0 if even the reference may fail.
        ("sure_error", "<u4"),
        # Whether the reference passes, and besides it only outputs that are near it or are zeros.
        # A lane's error then decides its verdict, unless that error is near a limit.
        ("is_simple", "<u4"),
        # In a judged lane, all that `inner` allows passes, and nothing passes that `outer` refuses.
        ("inner", LIMITS),
        ("outer", LIMITS),
    ]
)
KINDS = ("if_finite", "if_infinite", "if_nan")

#: The buffer of limits begins with this, and goes on with the segments.
HEAD = np.dtype(
    [
        # Whether a lane that passes without its reference's bits counts as an observation.
        ("counts_observations", "<u4"),
        # The operands +0 and -0, where they stand for a subnormal that was flushed.
        ("zeros", SEGMENT, 2),
        # For each block, the number of the segment that holds its first operand. Then the last one.
        ("index", "<u4", 2**32 // BLOCK_LANES + 1),
    ]
)

LAST_PLACE = 2**32 - 1
#: The size of a violation's pick is this plus its distance, in steps, from the allowed range.
DISTANCE_BIAS = 2**31


def place_of(bits: Bits) -> Bits:
    """Each pattern's position in the order of floats, from a NaN through -0 and +0 to a NaN."""
    return np.where(bits & F32.sign, ~bits, bits | F32.sign).astype(np.uint32)


def allowing_nothing(count: int) -> Records:
    limits = np.zeros(count, LIMITS)
    limits["first_place"] = LAST_PLACE
    return limits


def with_status(segments: Records, status: Status) -> Records:
    """Give every lane of these segments one status, in place."""
    for name in (*KINDS, "status"):
        segments[name] = status
    return segments


def allows_all(limits: Records) -> Mask:
    allows: Mask = (limits["first_place"] == 0) & (limits["last_place"] == LAST_PLACE)
    return allows


def as_words(segments: Records, zeros: Records, counts_observations: bool) -> Bits:
    head = np.zeros(1, HEAD)
    firsts = np.minimum(np.arange(head["index"].size) * BLOCK_LANES, LAST_PLACE)
    head["index"] = np.searchsorted(segments["start"], firsts, side="right") - 1
    head["zeros"], head["counts_observations"] = zeros, counts_observations
    return np.concatenate([head.view(np.uint32), segments.view(np.uint32)])


def constants() -> dict[str, int]:
    """The sizes and positions, in words, and the codes that the judge's source uses."""
    found = {"DISTANCE_BIAS": DISTANCE_BIAS}
    found |= layout_constants({"HEAD": HEAD, "SEGMENT": SEGMENT, "LIMITS": LIMITS})
    found |= {f"STATUS_{status.name}": status.value for status in Status}
    return found | {f"ALLOWS_{flag.name}": flag.value for flag in Allows}
