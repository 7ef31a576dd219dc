"""What a kernel would give with each direction of rounding, and with each way of flushing.

A trait's answers are tested against all of these, so that one quirk does not hide another.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ... import oracle
from ...catalogue import CATALOGUE
from ...floats import F16, F32, Bits, Doubles, Mask
from ...floats.rounding import RESIDUAL_UNITS
from ...oracle import Sample

#: In the order of the rows of `Rounded.bits`.
DIRECTIONS = ("nearest", "toward zero", "up", "down")
_DOWN = DIRECTIONS.index("down")

#: What a flushed subnormal keeps of its bits, by the finding of `flushed_zero_sign`.
FLUSHED_ZEROS = {"kept": F32.sign, "+0": 0}

#: The kernels that can overflow without a subnormal operand.
OVERFLOWING = (
    "double", "add", "sub", "mul", "divf", "divrelaxed", "fmaf", "ldexp", "hypot", "powf", "exp",
    "exp2", "exp10", "expm1", "sinh", "cosh", "lgamma", "tgamma", "half",
)  # fmt: skip

#: The residual of an estimated result is only this accurate.
_RESIDUAL_ERROR = RESIDUAL_UNITS >> 20
#: For the kernels that end in a sum, the operands whose signs change the sign of both its terms.
_SIGNS_OF_TERMS = {"add": [0, 1], "sub": [0, 1], "fmaf": [0, 2]}


@dataclass(frozen=True)
class Rounded:
    """The exact results of some lanes, rounded in each direction."""

    #: A row for each of `DIRECTIONS`.
    bits: Bits
    #: The lanes whose exact result is so near a float that it could be on either side. Each
    #: direction then gives either its row or the nearest float.
    is_unsure: Mask

    @classmethod
    def of(cls, sample: Sample) -> Self:
        kernel, nearest = sample.kernel, sample.right.bits
        is_unsure = np.zeros(len(sample), bool)
        if kernel.name in ("half", "packhalf"):
            directed = _to_float16(sample)
        elif kernel.name in ("round", "roundeven"):
            directed = np.stack(
                [F32.round(f(sample.operands[0])) for f in (np.trunc, np.ceil, np.floor)]
            )
        elif not kernel.is_float:
            directed = np.stack([nearest] * 3)
        else:
            is_less, is_more, is_unsure = _sides(sample)
            directed = _directed(nearest - is_less, nearest + is_more, nearest >= F32.sign)
        bits = np.vstack([nearest, directed])
        _sign_exact_zeros(sample, bits)
        return cls(bits, is_unsure)

    def __getitem__(self, lanes: Mask) -> "Rounded":
        return Rounded(self.bits[:, lanes], self.is_unsure[lanes])

    def give(self, out_bits: Bits) -> Mask:
        """For each direction, the lanes on which it gives exactly these bits."""
        fits: Mask = (self.bits == out_bits) | (self.is_unsure & (self.bits[0] == out_bits))
        return fits


def with_operands(sample: Sample, operand_bits: Bits) -> Sample:
    """The same outputs, as if they had come from these operands."""
    if np.array_equal(operand_bits, sample.operand_bits):
        return sample
    return Sample.of(sample.kernel, operand_bits, sample.out_bits)


def with_flushed_operands(sample: Sample, kept_bits: int) -> Sample:
    bits = sample.operand_bits
    is_flushed = sample.kernel.subnormal_operands(bits)
    return with_operands(sample, np.where(is_flushed, bits & kept_bits, bits))


def unfused(sample: Sample, kept_bits: int | None = None) -> Bits:
    """`fmaf` in two steps, by the direction of the sum and of the product, which may be flushed."""
    factors, term = sample.operand_bits[:2], sample.operand_bits[2]
    products = _flushed(Rounded.of(Sample.of(CATALOGUE["mul"], factors, term)).bits, kept_bits)
    terms = np.stack(np.broadcast_arrays(products, term)).reshape(2, -1)
    sums = Rounded.of(Sample.of(CATALOGUE["add"], terms, terms[0])).bits
    return sums.reshape(len(DIRECTIONS), len(DIRECTIONS), -1)


def possible_outputs(sample: Sample, *kept_bits: int | None) -> list[Bits]:
    """Rows of what a device may give, however it rounds and whether or not it fuses.

    There is an array for each way of flushing results, where None stands for keeping them. Its
    rows are in the order of `DIRECTIONS`, with equally many for each.
    """
    once, found = Rounded.of(sample), []
    for kept in kept_bits:
        ways = once.bits[:, None]
        if sample.kernel.name == "fmaf":
            ways = np.hstack([ways, unfused(sample, kept)])
        found.append(_flushed(ways, kept).reshape(-1, len(sample)))
    return found


def has_overflowed(sample: Sample) -> Mask:
    """The lanes whose exact result is finite, and rounds to an infinity."""
    found = F32.is_infinite(sample.right.bits) & (sample.kernel.name in OVERFLOWING)
    if sample.kernel.name == "lgamma":  # It has a pole at each negative integer.
        found &= sample.operand_bits[0] < F32.sign
    return found & ~has_special_operand(sample)


def float_operands(sample: Sample) -> Bits:
    return sample.operand_bits[: sample.kernel.float_operands]


def has_special_operand(sample: Sample) -> Mask:
    """The lanes with a zero, an infinity or a NaN for an operand."""
    floats = float_operands(sample)
    return np.asarray((F32.is_zero(floats) | ~F32.is_finite(floats)).any(axis=0))


def has_subnormal_operand(sample: Sample) -> Mask:
    return np.asarray(F32.is_subnormal(float_operands(sample)).any(axis=0))


def has_normal_operands(sample: Sample) -> Mask:
    return np.asarray(is_within(float_operands(sample), F32.min_exponent, 128).all(axis=0))


def is_within(bits: Bits, least_exponent: int, end_exponent: int) -> Mask:
    """Which magnitudes are at least 2^least_exponent, and under 2^end_exponent."""
    least, end = (e + F32.bias << F32.fraction_width for e in (least_exponent, end_exponent))
    within: Mask = (bits & F32.magnitude_mask) - least < end - least
    return within


def _flushed(by_direction: Bits, kept_bits: int | None) -> Bits:
    """A result counts as subnormal if its nearest float is. With None, nothing is flushed."""
    if kept_bits is None:
        return by_direction
    is_tiny = F32.is_subnormal(by_direction) | F32.is_subnormal(by_direction[0])
    return np.where(is_tiny, by_direction & kept_bits, by_direction)


def _sides(sample: Sample) -> tuple[Mask, Mask, Mask]:
    """Whether the exact magnitude may be below the reference's, above it, or either."""
    bits, residual = sample.right.bits, sample.right.residual
    is_less, is_more = residual < 0, residual > 0
    if not sample.kernel.is_estimated:
        # A residual is lost past the largest float, and far below the smallest.
        lanes = np.flatnonzero(~is_within(bits, F32.min_exponent + 1, 128) & ~F32.is_nan(bits))
        if lanes.size:
            exact = np.abs(oracle.unrounded(sample.kernel, sample.operand_bits.take(lanes, axis=1)))
            nearest = np.abs(F32.values(bits.take(lanes)))
            is_less[lanes], is_more[lanes] = exact < nearest, exact > nearest
        return is_less, is_more, np.zeros(len(sample), bool)
    # At a power of two the residual's sign is exact.
    is_power = (bits & F32.fraction_mask == 0) & is_within(bits, F32.min_exponent + 1, 128)
    is_unsure = (np.abs(residual) <= _RESIDUAL_ERROR) & ~is_power & F32.is_finite(bits)
    is_unsure &= ~has_special_operand(sample)
    is_less |= is_unsure & ~F32.is_zero(bits) | has_overflowed(sample)
    return is_less, is_more | is_unsure, is_unsure


def _directed(inward: Bits, outward: Bits, is_negative: Mask) -> Bits:
    swap = (inward ^ outward) * is_negative  # `np.where` is slow, since signs are hard to predict.
    return np.stack([inward, outward ^ swap, inward ^ swap])


def _to_float16(sample: Sample) -> Bits:
    def directed(given: Doubles) -> Bits:
        dtype = F32 if sample.kernel.arity == 1 else F16
        inward, outward = map(dtype.round, F16.neighbours(given))
        return _directed(inward, outward, np.signbit(given))

    low, *high = map(directed, sample.operands)
    return low | high[0] << 16 if high else low


def _sign_exact_zeros(sample: Sample, bits: Bits) -> None:
    """When rounding down, terms that cancel give -0. The other directions give +0."""
    if sample.kernel.name == "fract":
        bits[_DOWN, F32.is_zero(bits[0])] = F32.sign
    elif signs := _SIGNS_OF_TERMS.get(sample.kernel.name):
        cancels = F32.is_zero(bits).all(axis=0)
        mirrored = sample.operand_bits[:, cancels]
        mirrored[signs] ^= F32.sign
        bits[_DOWN, cancels] = oracle.reference(sample.kernel, mirrored).bits ^ F32.sign
