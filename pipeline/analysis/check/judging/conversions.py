"""What a clause allows for the kernels that convert to float16, 16-bit codes or int32.

Each component of such an output has at most two legal values, so no range is needed.
"""

from dataclasses import dataclass

import numpy as np

from ....catalogue import Kernel
from ....catalogue.conversions import half_outputs
from ....floats import F16, F32, Bits, Doubles, Mask
from ..profiles.clauses import Clause, shipped_name
from .exact_value import at_least, at_most, value_at

#: The lowest operand that is not clamped, and the code for 1.
_NORMALISED = {"packunorm": (0.0, 65535), "packsnorm": (-1.0, 32767)}


@dataclass(frozen=True)
class Choices:
    """The two legal values of each component, which are often equal. Each row is a component."""

    kernel: Kernel
    low: Doubles
    high: Doubles
    #: Whether a zero must have the sign of the legal value.
    signed: bool
    #: Which components may be flushed to zero.
    may_be_zero: Mask

    def allow(self, out_bits: Bits, *, flushed: bool) -> Mask:
        found = _components(self.kernel, out_bits)
        fits = self.may_be_zero & (found == 0) & flushed
        for legal in (self.low, self.high):
            has_sign = (np.signbit(found) == np.signbit(legal)) | (not self.signed)
            fits |= (found == legal) & has_sign | np.isnan(found) & np.isnan(legal)
        allowed: Mask = np.logical_and.reduce(fits)
        return allowed

    @property
    def ends(self) -> tuple[Bits, Bits]:
        """The outputs with every component low, and with every component high."""
        return _output(self.kernel, self.low), _output(self.kernel, self.high)


def choices(clause: Clause, kernel: Kernel, operand_bits: Bits) -> Choices | None:
    """None unless the kernel is such a conversion and the clause has rules for it."""
    if shipped_name(kernel) in ("half", "packhalf"):
        return _halves(clause, kernel, operand_bits)
    if clause.rules.ties:
        low, high = _codes(clause, kernel, F32.values(operand_bits))
    elif clause.rules.result is not None:
        low = high = np.full(operand_bits.shape, float(clause.rules.result))
    else:
        return None
    return Choices(kernel, low, high, signed=False, may_be_zero=np.zeros(low.shape, bool))


def _halves(clause: Clause, kernel: Kernel, operand_bits: Bits) -> Choices:
    operands = F32.values(operand_bits)
    inward, outward = F16.neighbours(operands)
    if clause.rules.half_rounding == "nearest":
        inward = outward = operands.astype(np.float16).astype(np.float64)
    elif clause.rules.half_rounding == "toward zero":
        outward = inward
    low, high = np.where(operands < 0, (outward, inward), (inward, outward))
    is_tiny = (np.abs(operands) < F16.smallest_normal) & (operands != 0)
    may_be_zero = is_tiny & (clause.rules.half_flushing == "allowed")
    return Choices(kernel, low, high, clause.rules.zero_sign == "required", may_be_zero)


def _codes(clause: Clause, kernel: Kernel, operands: Doubles) -> tuple[Doubles, Doubles]:
    """The lowest and highest legal code: the operand clamped, scaled in float32 and rounded."""
    lowest, scale = _NORMALISED[kernel.name]
    product = np.clip(np.nan_to_num(operands), lowest, 1) * scale  # Exact: it has 40 bits.
    low, high = _roundings(product, clause.rules.rounding)
    if clause.rules.ties == "even":
        return np.rint(low), np.rint(high)
    if clause.rules.ties == "either":
        return np.ceil(low - 0.5), np.floor(high + 0.5)
    # floor(0.5 + product), where the sum is rounded to float32 as well.
    least, _ = _roundings(low + 0.5, clause.rules.rounding)
    _, most = _roundings(high + 0.5, clause.rules.rounding)
    return np.floor(least), np.floor(most)


def _roundings(values: Doubles, rounding: str) -> tuple[Doubles, Doubles]:
    """The lowest and the highest float32 that count as correctly rounded."""
    nearest = F32.values(F32.cast(values))
    below, above = value_at(F32, at_most(F32, values)), value_at(F32, at_least(F32, values))
    if rounding == "either neighbour":
        return below, above
    if rounding == "nearest or toward zero":
        return np.where(values > 0, below, nearest), np.where(values < 0, above, nearest)
    return nearest, nearest


def _components(kernel: Kernel, out_bits: Bits) -> Doubles:
    """The values in each output, such as the two float16s of `packhalf`."""
    if kernel.name in _NORMALISED:
        codes = np.array([out_bits, out_bits >> 16]).astype(np.uint16)
        return (codes.view(np.int16) if kernel.name == "packsnorm" else codes).astype(np.float64)
    if kernel.name == "cvtint":
        return out_bits.view(np.int32).astype(np.float64)[None]
    return half_outputs(kernel, out_bits)


def _output(kernel: Kernel, components: Doubles) -> Bits:
    """The inverse of `_components`."""
    if kernel.name == "cvtint":
        return np.array(components[0], np.int32).view(np.uint32)
    if kernel.arity == 1:
        return F32.cast(components[0])
    narrow = components.astype(np.float16 if kernel.name == "packhalf" else np.int32)
    codes = (narrow.view(np.uint16) if kernel.name == "packhalf" else narrow).astype(np.uint32)
    packed: Bits = codes[0] & 0xFFFF | codes[1] << 16
    return packed
