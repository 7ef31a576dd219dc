"""What each element of an output may be, and how an output compares with that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from ...floats import F32, Bits, Doubles, FloatFormat, Mask
from ...floats.mode import default_mode
from ..candidates.memory import poison
from ..ops.dtypes import DTYPES
from ..ops.interface import Limit
from ..ops.key import Key
from ..ops.reference import Reference
from ..ops.tolerances import Tolerances

#: A message gives the distance in steps only up to this. Beyond it, the errors say more.
_MOST_STEPS_SHOWN = 999


@dataclass(frozen=True)
class Allowance:
    """What a tolerance matrix allows one key."""

    dtype: FloatFormat
    limit: Limit
    #: Whether an output must be right even where a float32 intermediate would overflow.
    extremes: bool = True

    @classmethod
    def of(cls, key: Key, matrix: Tolerances) -> Self:
        limit = matrix.limit(key.interface)
        if not limit.bits:
            limit = structs.replace(limit, factor=max(limit.factor, key.declaration.least_factor))
        return cls(DTYPES[key.dtype], limit, matrix.extremes)

    def holds(self, found: Bits, bits: Bits, value: Doubles, bound: Doubles) -> Mask:
        """Whether each output is within the limit of the golden `bits`, which round `value`."""
        dtype, limit, steps = self.dtype, self.limit, self.dtype.ulp(found, bits)
        if limit.bits:
            return np.where(dtype.is_nan(bits), dtype.is_nan(found), found == bits)
        # An infinity is one step past the largest float, unless it stands for a far larger value.
        is_in_reach = np.abs(value) < 2.0 ** (dtype.max_exponent + 2)
        holds: Mask = (steps == 0) | ((steps > 0) & (steps <= limit.ulp) & is_in_reach)
        if limit.factor:
            rest = np.nonzero(~holds & (steps > 0))
            with default_mode():
                reach = limit.factor * F32.epsilon * np.nan_to_num(bound[rest], posinf=0)
                low, high = (dtype.round(value[rest] + side * reach) for side in (-1, 1))
            at = dtype.ordinal(found[rest])
            holds[rest] = (dtype.ordinal(low) <= at) & (at <= dtype.ordinal(high))
        return holds

    def step_at(self, bits: Bits) -> Doubles:
        """The gap above each float's magnitude."""
        dtype = self.dtype
        exponent = ((bits & dtype.sign - 1) >> dtype.fraction_width).astype(np.int32)
        scale = np.maximum(exponent, 1) - dtype.max_exponent - dtype.fraction_width
        return np.asarray(np.ldexp(1.0, scale))


class Worst(NamedTuple):
    """The element that used most of its allowance."""

    #: The share used. It is over 1 if wrong, and infinite if there is no distance or no allowance.
    share: float
    text: str
    bits: int
    golden_bits: int
    #: The errors from the exact result, or None where they are not finite.
    abs_error: float | None = None
    rel_error: float | None = None


class Comparison(NamedTuple):
    elements: int
    tier4_elements: int
    violations: int
    #: Elements that are NaN on one side only, or were not written. They have no distance.
    incomparable: int
    #: The largest distances from the exact result, and from the golden output.
    max_ulp: int | None
    golden_max_ulp: int | None
    worst: Worst
    #: What the candidate gave for softmax lines that are all -inf: `zeros`, `NaN`, or both.
    masked_as: frozenset[str]
    #: Elements for which the reference has no value. They are not among `elements`.
    undefined: int = 0

    def joined(self, others: Sequence["Comparison"]) -> "Comparison":
        """Add the comparisons of further parts of the same output, whose elements it counts."""
        parts = [self, *others]
        distances: dict[str, Any] = {
            name: max((d for each in parts if (d := getattr(each, name)) is not None), default=None)
            for name in ("max_ulp", "golden_max_ulp")
        }
        return self._replace(
            violations=sum(each.violations for each in parts),
            incomparable=sum(each.incomparable for each in parts),
            worst=max((each.worst for each in parts), key=lambda worst: worst.share),
            masked_as=frozenset().union(*(each.masked_as for each in parts)), **distances,
        )  # fmt: skip


@dataclass(frozen=True)
class Golden:
    reference: Reference
    #: The golden output and the value that it rounds. At tier 4 they are the reference's.
    bits: Bits
    value: Doubles
    #: The judged elements whose golden output is the reference's.
    fell_to_tier4: Mask

    @classmethod
    def of(cls, allowance: Allowance, reference: Reference, hardware: Bits | None) -> Self:
        """`hardware` is a tier's float32 output. Elements that fail an audit fall to tier 4."""
        dtype, bits, value = allowance.dtype, reference.bits, reference.value
        is_judged = np.ones(bits.shape, bool)
        if reference.is_undefined is not None:
            is_judged = ~reference.is_undefined
        if hardware is None:
            return cls(reference, bits, value, is_judged)
        wide = F32.values(hardware)
        rounded = dtype.round(wide)
        is_tiny = np.abs(value) < F32.smallest_normal
        flushed = (dtype.ulp(rounded, bits) != 0) & (is_tiny | (wide == 0))
        # Check in both directions, so that the correctly rounded output is always allowed.
        is_valid = allowance.holds(rounded, bits, value, reference.bound) & ~flushed
        is_valid &= allowance.holds(bits, rounded, wide, reference.bound)
        # A float32 cannot say how far past its range a value lies, so the reference's stays.
        audited = np.where(is_valid & np.isfinite(wide), wide, value)
        return cls(reference, np.where(is_valid, rounded, bits), audited, is_judged & ~is_valid)

    @property
    def nbytes(self) -> int:
        arrays = {id(each): each for each in (*self.reference.arrays(), self.bits, self.value)}
        return sum(each.nbytes for each in arrays.values() if each is not None)

    def at(self, places: NDArray[np.intp]) -> "Golden":
        """The golden output of some elements, by their indices in the flattened output."""
        bits, value = self.bits.take(places), self.value.take(places)
        return Golden(self.reference.at(places), bits, value, self.fell_to_tier4.take(places))

    def compare(
        self,
        output: Bits,
        allowance: Allowance,
        inputs: Bits | None = None,
        place_of: Callable[[int], Sequence[int]] | None = None,
    ) -> Comparison:
        """`inputs` is the operand `x`. It may hold the same NaN that marks an unwritten output.

        If `output` holds only some elements, `place_of` gives each one's place in the whole.
        """
        dtype, reference, given = allowance.dtype, self.reference, output.astype(np.uint32)
        unwritten = given == poison(dtype.name, of_output=True)
        if inputs is not None:
            unwritten &= given != inputs
        is_allowed = self._is_other_allowed_answer(given, allowance) & ~unwritten
        found = np.where(is_allowed, self.bits, given)
        # Most elements have the golden bits, and need no further look.
        differing = np.flatnonzero((found != self.bits) | unwritten)
        differing = differing if len(differing) else np.zeros(1, np.intp)
        out, golden = found.take(differing), self.bits.take(differing)
        missing = unwritten.take(differing)
        value, bound = self.value.take(differing), reference.bound.take(differing)
        wrong = ~allowance.holds(out, golden, value, bound) | missing
        steps = from_exact = np.where(missing, -1, dtype.ulp(out, golden))
        if self.bits is not reference.bits:
            from_exact = np.where(unwritten, -1, dtype.ulp(found, reference.bits))
        shares = _shares(allowance, out, golden, value, bound, steps, wrong)
        at = int(shares.argmax())
        index = int(differing[at])
        place = place_of(index) if place_of else np.unravel_index(index, self.bits.shape)
        text = f"out{list(map(int, place))} "
        worst = self._worst(allowance, index, text, int(out[at]), float(shares[at]), missing[at])
        undefined = 0 if reference.is_undefined is None else int(reference.is_undefined.sum())
        incomparable = int((steps < 0).sum())
        max_ulp, golden_max_ulp = (
            max(int(each.max()), 0) if incomparable < found.size else None
            for each in (from_exact, steps)
        )
        return Comparison(
            found.size - undefined, int(self.fell_to_tier4.sum()), int(wrong.sum()),
            incomparable, max_ulp, golden_max_ulp, worst,
            self._masked_as(given, dtype), undefined,
        )  # fmt: skip

    def _is_other_allowed_answer(self, found: Bits, allowance: Allowance) -> Mask:
        """Outputs that are not the reference's, in places where the op allows another answer."""
        dtype, reference = allowance.dtype, self.reference
        allowed = np.zeros(found.shape, bool)
        if reference.is_masked is not None:
            allowed |= reference.is_masked & (dtype.ordinal(found) == 0)
        if reference.is_undefined is not None:
            allowed |= reference.is_undefined
        if reference.may_be_nan is not None:
            allowed |= reference.may_be_nan & dtype.is_nan(found)
        if reference.may_overflow is not None and not allowance.extremes:
            sign = np.sign(np.nan_to_num(reference.value))
            is_infinity = (dtype.ordinal(found) == sign * dtype.infinity) & (sign != 0)
            allowed |= reference.may_overflow & (dtype.is_nan(found) | is_infinity)
        return allowed

    def _masked_as(self, found: Bits, dtype: FloatFormat) -> frozenset[str]:
        if self.reference.is_masked is None:
            return frozenset()
        given = found[self.reference.is_masked]
        answers = {"zeros": dtype.ordinal(given) == 0, "NaN": dtype.is_nan(given)}
        return frozenset(name for name, where in answers.items() if where.any())

    def _worst(
        self, allowance: Allowance, index: int, text: str, bits: int, share: float, missing: bool
    ) -> Worst:
        dtype, golden = allowance.dtype, int(self.bits.flat[index])
        if missing:
            return Worst(share, text + "was not written", bits, golden)
        text += f"is {dtype.shown(bits)}"
        if bits != golden:
            text += f", golden {dtype.shown(golden)}"
        pair = np.array([bits, golden], np.uint32)
        exact = float(self.reference.value.flat[index])
        error = abs(float(dtype.values(pair)[0]) - exact)
        if not np.isfinite(error):
            return Worst(share, text, bits, golden)
        relative = error / abs(exact) if exact and np.isfinite(error / abs(exact)) else None
        sizes = [f"off by {error:.3g}"]
        if relative:
            sizes.append(f"a relative error of {relative:.3g}")
        if 0 < (steps := int(dtype.ulp(pair[:1], pair[1:])[0])) <= _MOST_STEPS_SHOWN:
            sizes.append(f"{steps} ulp")
        used = "where no error is allowed" if share == np.inf else f"which is {share_text(share)}"
        return Worst(share, f"{text}: {', '.join(sizes)}, {used}", bits, golden, error, relative)


def share_text(share: float) -> str:
    return f"{share:.3g} times the allowance" if share > 1 else f"{share:.0%} of the allowance"


def _shares(
    allowance: Allowance,
    found: Bits,
    golden: Bits,
    value: Doubles,
    bound: Doubles,
    steps: NDArray[np.int64],
    wrong: Mask,
) -> Doubles:
    """The share of its allowance that each output uses: the lesser of by steps and by bound."""
    limit = allowance.limit
    with default_mode():
        shares = steps / np.float64(limit.ulp)
        if limit.factor:
            room = limit.factor * F32.epsilon * bound + allowance.step_at(golden) / 2
            shares = np.fmin(shares, np.abs(allowance.dtype.values(found) - value) / room)
    # If these measures put a wrong output within the limit, its distance is meaningless.
    return np.where(wrong, np.where(shares > 1, shares, np.inf), np.nan_to_num(shares).clip(0, 1))
