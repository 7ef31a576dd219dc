"""What a kernel's declaration holds."""

import functools
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..floats import F32, Bits, Doubles, FloatFormat, Mask
from .expression import Expression

Interval = tuple[float, float]

#: The default for a language's expression, which is then derived from OpenCL's.
AS_OPENCL = "as OpenCL"
#: In place of OpenCL's expression: every language computes `Kernel.expression`, as it is written.
AS_DEFINED = "as defined"


class Kind(StrEnum):
    EXACT = "exact"
    APPROXIMATE = "approximate"
    INTEGER = "integer"


@dataclass(frozen=True)
class Code:
    """How each backend computes a kernel from `a`, `b` and `c`. None means that it cannot.

    An expression may be preceded by lines of `//` comments and then lines of statements. For longer
    code, give the path of a `.cl` file in kernels/opencl that defines the whole function.
    """

    opencl: str
    _: KW_ONLY
    #: By default each function in OpenCL's expression gets C's suffix, so `sin(a)` is `sinf(a)`.
    cuda: str | None = AS_OPENCL
    wgsl: str | None = AS_OPENCL
    #: The fast forms that `--native` selects.
    opencl_native: str | None = None
    cuda_native: str | None = None
    #: The same two in CUDA's 16-bit types, both of which are called `Narrow` here. For a cast, in
    #: any narrow type. OpenCL and WGSL need no such fields, since their functions take every type.
    cuda_narrow: str | None = None
    cuda_narrow_native: str | None = None
    #: Whether OpenCL's expression has the type `intN`, rather than `uintN` or `floatN`.
    opencl_signed: bool = False
    #: For two or three operands: `Kernel.evaluate` in float64 OpenCL C, for a search's references.
    #: kernels/opencl/search/float64.cl has helper functions, and explains the next field.
    float64: str = AS_OPENCL
    float64_side: str | None = None
    #: What the numpy device calls on float32 arrays, if that is not `Kernel.evaluate`.
    numpy: Callable[..., NDArray[Any]] | None = None
    #: Whether NumPy has no float32 routine, so that the numpy device works in float64 and casts.
    numpy_in_float64: bool = False


@dataclass(frozen=True)
class RealFunction:
    """How to round a result whose float64 estimate is too near a boundary to be trusted.

    A boundary is a rounding midpoint, or a power of two (where the gap between floats changes).
    """

    #: `(mpmath context, *operands)`: the value, for finite operands other than zero. Outside the
    #: domain it is NaN or complex.
    precise: Callable[..., Any]
    #: `(*operands)`: the result that C's Annex F prescribes if an operand is zero, infinite or NaN.
    special: Callable[..., float]
    #: `(boundary, *operands)`, as fractions: whether |result| equals a boundary that it is very
    #: near, which no amount of precision could show. None if no result is ever on a boundary.
    equals_boundary: Callable[..., bool] | None = None
    #: `(power of two, *operands)`, as arrays: the sign of |result| - power, or NaN if unknown. This
    #: saves mpmath calls where a function stays very near a power of two, as tanh does near 1.
    side: Callable[..., Doubles] | None = None
    #: `(*operands)`, as arrays: other operands for which Annex F prescribes the result, as ln(1).
    prescribed_at: Callable[..., Mask] | None = None


@dataclass(frozen=True, eq=False)
class Kernel:
    """A named elementwise function of one to three operands."""

    name: str
    arity: int
    kind: Kind
    definition: str
    #: The vectorised reference. An integer kernel returns its output bits. A float kernel returns
    #: a float64. If the kernel has a `real`, that is an estimate. Otherwise it must be on the same
    #: side of every boundary as the exact result. The oracle does not use it if there is an
    #: `expression`: it then computes that as it is written, in the type of its operands.
    evaluate: Callable[..., NDArray[Any]]
    code: Code
    real: RealFunction | None = None
    #: `(mpmath context, *operands)`: the true value, if `evaluate` rounds and there is no `real`.
    unrounded: Callable[..., Any] | None = None
    #: The mathematics of a kernel that is declared by a definition, as a user's kernel is.
    expression: Expression | None = None
    #: Whether it is a user's own. It may then have the name of a shipped kernel, and be another.
    is_users: bool = False
    #: Whether `evaluate` and the device take the operands as floats or as raw uint32.
    operands: Literal["float", "bits"] = "float"
    #: Whether the last of the float operands is an int32 instead, as in `ldexp`.
    ends_with_integer: bool = False
    #: The formats of the result and of the float operands. They differ for a cast.
    dtype: FloatFormat = F32
    operand_dtype: FloatFormat = F32
    #: Whether a float kernel of float operands exists in the formats other than float32 too.
    has_narrow_forms: bool = True
    #: Whether it is run when no kernel is named. A float32 kernel that is new since a release is
    #: not, because a fresh run would then differ from every golden run.
    is_default: bool = True
    #: Whether an integer kernel returns its whole number as a float.
    whole_float: bool = False
    #: `(*operands)`: which lanes have a reference. None if all do. For a unary kernel, this must
    #: be the same throughout each binade.
    defined: Callable[..., Mask] | None = None
    aliases: tuple[str, ...] = ()
    #: Where to sample densely: one interval for all operands, or one for each.
    domain: tuple[Interval, ...] = ((-8.0, 8.0),)
    #: Magnitudes to sample because the function overflows, saturates or changes method there.
    thresholds: tuple[float, ...] = ()
    #: The next three fields say how a unary float32 kernel's table is proven (`sweeps.tables`).
    #: The exact result for a finite operand `x`, in the functions that `oracle.enclosures` has.
    #: For a unary kernel with a `real`, the default is the function of the kernel's own name.
    formula: str | None = None
    #: Whether the reference is monotonic within each binade, and constant between its jumps.
    is_staircase: bool = False
    #: `(first operands)`: for each slice of 2^16 operands, the first operand of a slice that it
    #: repeats, or -1. Their residuals are equal, and their references' bits differ by a constant.
    repeats: Callable[[Bits], NDArray[np.int64]] | None = None
    #: Raise this when any lane's reference changes. Only this kernel's stored results go stale.
    version: int = 1

    def __post_init__(self) -> None:
        if self.arity == 1 and self.real and not self.formula:
            object.__setattr__(self, "formula", f"{self.name}(x)")

    @property
    def is_float(self) -> bool:
        return self.kind is not Kind.INTEGER

    @property
    def is_estimated(self) -> bool:
        """Whether its residuals come from estimates, and not from exact arithmetic."""
        return bool(self.real or self.expression)

    @property
    def float_operands(self) -> int:
        """How many of the operands are floats. They come first."""
        return self.arity - self.ends_with_integer if self.operands == "float" else 0

    @property
    def input_bits(self) -> int:
        """The width of all the operands together, so there are 2^input_bits inputs.

        A sweep gives an integer operand as many bits as the floats beside it have.
        """
        return self.arity * self.operand_dtype.width

    @property
    def meaning(self) -> tuple[str, ...]:
        """What tells it from other kernels of its name. It is empty for a shipped float32 one."""
        formats = dict.fromkeys(each.name for each in (self.operand_dtype, self.dtype))
        words = (*formats, self.definition) if self.is_users else (*formats,)
        return () if words == (F32.name,) else words

    def in_format(self, dtype: FloatFormat, operand_dtype: FloatFormat | None = None) -> "Kernel":
        """A float32 kernel's function, rounded to `dtype`. The operands have that type too."""
        formats = dtype, operand_dtype or dtype
        return self if formats == (self.dtype, self.operand_dtype) else _in_format(self, *formats)

    def operand_values(self, operand_bits: Bits) -> NDArray[Any]:
        """The operands as `evaluate` takes them."""
        if self.operands == "bits":
            return operand_bits
        values = self.operand_dtype.values(operand_bits)
        if self.ends_with_integer:
            values[self.arity - 1] = operand_bits[self.arity - 1].astype(np.int32)
        return values

    def subnormal_operands(self, operand_bits: Bits) -> Mask:
        """Which operands are subnormal floats, in the same rows."""
        is_subnormal = self.operand_dtype.is_subnormal(operand_bits)
        is_subnormal[self.float_operands :] = False
        return is_subnormal

    def domain_of(self, operand: int) -> Interval:
        return self.domain[operand % len(self.domain)]


@functools.cache  # Kernels are compared by identity, so each must be made only once.
def _in_format(kernel: Kernel, dtype: FloatFormat, operand_dtype: FloatFormat) -> Kernel:
    return replace(kernel, dtype=dtype, operand_dtype=operand_dtype, is_default=True)


def side_of_operand(power: Doubles, a: Doubles, side: Doubles | float) -> Doubles:
    """`RealFunction.side` for a function that is close to `a`, on a known side of it, as sin is."""
    return np.where(np.abs(a) == power, side, math.nan)


def limits(
    minus_infinity: float, zero: float | Literal["odd"], infinity: float
) -> Callable[[float], float]:
    """`RealFunction.special` from the results at -inf, 0 and inf. "odd" keeps a zero's sign."""

    def special(x: float) -> float:
        if x == 0:
            return x if zero == "odd" else zero
        return {-math.inf: minus_infinity, math.inf: infinity}.get(x, math.nan)

    return special


def repeats_in_binades(lowest: int, highest: int) -> Callable[[Bits], NDArray[np.int64]]:
    """`Kernel.repeats` where each binade from 2^lowest up repeats its first slice.

    The binades above 2^highest repeat that binade too.
    """

    def repeats(firsts: Bits) -> NDArray[np.int64]:
        fields = (firsts & F32.infinity).astype(np.int64) >> F32.fraction_width
        model = np.minimum(fields, highest + F32.max_exponent) << F32.fraction_width
        return np.where(fields >= lowest + F32.max_exponent, model | firsts & F32.sign, -1)

    return repeats


def at_one(a: Doubles, *_: Doubles) -> Mask:
    """`RealFunction.prescribed_at` for a function whose result is prescribed where `a` is 1."""
    return np.equal(a, 1)
