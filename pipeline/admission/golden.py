"""What each element of an output may be, and how an output compares with that."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..candidates.memory import poison
from ..floats.bits import Bits, Mask
from ..floats.dtypes import F32, Dtype
from ..floats.mode import default_mode
from ..ops.reference import Reference
from ..ops.tolerances import Limit
from ..routines.metrics import EPS, Exact

Ordinals = NDArray[np.int64]


class Worst(NamedTuple):
    #: Its distance as a share of what it was allowed.
    share: float
    text: str
    bits: int
    golden_bits: int


class Comparison(NamedTuple):
    elements: int
    tier4_elements: int
    violations: int
    #: Elements that are NaN on one side only, or were not written. They have no distance.
    incomparable: int
    #: From the exact result, and from the golden output.
    max_ulp: int | None
    golden_max_ulp: int | None
    worst: Worst


@dataclass(frozen=True)
class Allowed:
    """The outputs that are within a limit of some bits."""

    dtype: Dtype
    bits: Bits
    low: Ordinals
    high: Ordinals
    is_bitwise: bool

    @classmethod
    def around(cls, dtype: Dtype, bits: Bits, exact: Exact, limit: Limit) -> Self:
        centre = dtype.ordinal(bits)
        low, high = centre - limit.ulp, centre + limit.ulp
        if limit.factor:
            with default_mode():
                value, reach = np.asarray(exact.value), limit.factor * EPS * np.asarray(exact.bound)
                reach = np.where(np.isfinite(reach), reach, 0)  # No bound excuses nothing.
                low = np.minimum(low, dtype.ordinal(dtype.round(value - reach)))
                high = np.maximum(high, dtype.ordinal(dtype.round(value + reach)))
        return cls(dtype, bits, low, high, limit.bits)

    def holds(self, found: Bits) -> Mask:
        at = self.dtype.ordinal(found)
        near = found == self.bits if self.is_bitwise else (self.low <= at) & (at <= self.high)
        wanted_nan, found_nan = self.dtype.is_nan(self.bits), self.dtype.is_nan(found)
        return np.where(wanted_nan, found_nan, near & ~found_nan)


@dataclass(frozen=True)
class Golden:
    allowed: Allowed
    exact_bits: Bits
    tier4_elements: int
    #: Whether a zero may stand where there is no value: a softmax row that is wholly masked.
    nan_may_be_zero: bool

    @classmethod
    def of(
        cls, op: str, dtype: Dtype, limit: Limit, reference: Reference, hardware: Bits | None
    ) -> Self:
        """`hardware` is the float32 output of a tier's accurate kernel. Each element is audited."""
        bits, (value, bound) = reference.bits, (reference.exact.value, reference.exact.bound)
        allowed, fell = Allowed.around(dtype, bits, reference.exact, limit), bits.size
        if hardware is not None:
            wide = F32.values(hardware)
            theirs = dtype.round(wide)
            is_tiny = np.abs(value) < F32.smallest_normal
            flushed = (dtype.ulp(theirs, bits) != 0) & (is_tiny | (wide == 0))
            # Both ways round, so that the correctly rounded output is always allowed.
            sound = allowed.holds(theirs) & ~flushed
            sound &= Allowed.around(dtype, theirs, Exact(wide, bound), limit).holds(bits)
            audited = Exact(np.where(sound, wide, value), bound)
            allowed = Allowed.around(dtype, np.where(sound, theirs, bits), audited, limit)
            fell = int(np.count_nonzero(~sound))
        return cls(allowed, bits, fell, op == "softmax")

    def compare(self, output: Bits) -> Comparison:
        dtype, golden, found = self.allowed.dtype, self.allowed.bits, output.astype(np.uint32)
        if self.nan_may_be_zero:
            is_excused = dtype.is_nan(golden) & (dtype.ordinal(found) == 0)
            found = np.where(is_excused, golden, found)
        unwritten = found == poison(dtype.name, of_output=True)
        wrong = ~self.allowed.holds(found) | unwritten
        steps = np.where(unwritten, -1, dtype.ulp(found, golden))
        is_exact = golden is self.exact_bits
        from_exact = (
            steps if is_exact else np.where(unwritten, -1, dtype.ulp(found, self.exact_bits))
        )
        centre = dtype.ordinal(golden)
        above = dtype.ordinal(found) > centre
        room = np.where(above, self.allowed.high - centre, centre - self.allowed.low)
        shares = np.where(steps < 0, np.inf, steps / np.maximum(room, 0.5)) + 2 * wrong
        at = np.unravel_index(shares.argmax(), shares.shape)
        text = f"out{list(map(int, at))} "
        if unwritten[at]:
            text += "was not written"
        else:
            text += f"is {dtype.shown(int(found[at]))}"
            if found[at] != golden[at]:
                text += f", golden {dtype.shown(int(golden[at]))}"
            if steps[at] >= 0:
                limit = "bit for bit" if self.allowed.is_bitwise else f"{room[at]:,}"
                text += f": {steps[at]:,} ulp, limit {limit}"
        return Comparison(
            found.size, self.tier4_elements, int(wrong.sum()), int((steps < 0).sum()),
            _largest(from_exact), _largest(steps),
            Worst(float(shares[at]), text, int(found[at]), int(golden[at])),
        )  # fmt: skip


def _largest(steps: Ordinals) -> int | None:
    return None if steps.max() < 0 else int(steps.max())
