"""The formats f32, f16 and bf16: rounding once from float64, values, and distances.

A pattern of any of them is held in the low bits of a uint32.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..exceptions import InputError
from .bits import Bits, Doubles, Mask, to_bits, to_doubles
from .distance import INCOMPARABLE
from .mode import default_mode


@dataclass(frozen=True)
class Dtype:
    name: str
    #: Bits in all, and in the stored fraction.
    width: int
    fraction_width: int

    @property
    def sign(self) -> int:
        return 1 << self.width - 1

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction_width)

    @property
    def quiet_nan(self) -> int:
        return self.infinity | 1 << self.fraction_width - 1

    @property
    def max_exponent(self) -> int:
        """Of the largest binade. It is also the bias."""
        return self.infinity >> self.fraction_width + 1

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    def round(self, values: ArrayLike) -> Bits:
        """The nearest patterns, ties to even, with subnormals kept and every NaN as `quiet_nan`."""
        with default_mode():
            wide = np.asarray(values, np.float64)
            if self.width == 32:
                return np.where(np.isnan(wide), np.uint32(self.quiet_nan), to_bits(wide))
            # Not through float32, which would round twice. A carry runs on into the exponent.
            size = np.fmin(np.abs(wide), 2.0 ** (self.max_exponent + 1))
            exponent = np.frexp(np.maximum(size, self.smallest_normal))[1] - 1
            steps = np.rint(np.ldexp(size, self.fraction_width - exponent)).astype(np.int64)
            bits = steps + (exponent + self.max_exponent - 1 << self.fraction_width)
            bits = bits + np.signbit(wide) * self.sign
            return np.where(np.isnan(wide), self.quiet_nan, bits).astype(np.uint32)

    def values(self, bits: Bits) -> Doubles:
        with default_mode():
            if self.name == "f16":
                return np.asarray(bits).astype(np.uint16).view(np.float16).astype(np.float64)
            return to_doubles(np.asarray(np.asarray(bits, np.uint32) << 32 - self.width))

    def is_nan(self, bits: Bits) -> Mask:
        return bits & self.sign - 1 > self.infinity

    def ordinal(self, bits: Bits) -> NDArray[np.int64]:
        """Signed steps from zero, so that neighbours differ by 1."""
        magnitude = np.asarray(bits & self.sign - 1, np.int64)
        return np.where(bits & self.sign, -magnitude, magnitude)

    def ulp(self, left: Bits, right: Bits) -> NDArray[np.int64]:
        """Whole steps between patterns; `INCOMPARABLE` between a NaN and a number."""
        left_nan, right_nan = self.is_nan(left), self.is_nan(right)
        steps = np.abs(self.ordinal(left) - self.ordinal(right))
        return np.where(left_nan == right_nan, steps * ~left_nan, INCOMPARABLE)

    def shown(self, bits: int) -> str:
        """In decimal and hex: `1.5 (0x3e00)`."""
        value = float(self.values(np.array(bits, np.uint32)))
        return f"{value:.{9 if self.width == 32 else 5}g} (0x{bits:0{self.width // 4}x})"


F32, F16, BF16 = Dtype("f32", 32, 23), Dtype("f16", 16, 10), Dtype("bf16", 16, 7)

DTYPES: Mapping[str, Dtype] = MappingProxyType({each.name: each for each in (F32, F16, BF16)})

_ALIASES = {"float32": F32, "fp32": F32, "float16": F16, "fp16": F16, "half": F16, "bfloat16": BF16}


def dtype_named(name: object) -> Dtype:
    """By our name, NumPy's or PyTorch's. Their dtype objects serve as names."""
    word = str(getattr(name, "__name__", name)).strip().lower().removeprefix("torch.")
    if found := DTYPES.get(word) or _ALIASES.get(word):
        return found
    raise InputError(f"expected the dtype {', '.join(DTYPES)}; found {name!r}")
