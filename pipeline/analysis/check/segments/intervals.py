"""Interval arithmetic on arrays, in float64."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from ....floats import F32, Doubles, Mask

#: Several float64 roundings, as a relative error.
ROUNDING = 2.0**-50


@dataclass(frozen=True)
class Interval:
    """Bounds on real numbers. No end is a NaN: where nothing is known, both ends are infinite.

    Each operation rounds outward by a relative amount, so a bound of zero stays zero.
    """

    low: Doubles
    high: Doubles

    @classmethod
    def point(cls, values: Doubles) -> Self:
        return cls(values, values)

    @classmethod
    def spanning(cls, *values: Doubles) -> Self:
        """The least interval that holds these values. Nothing is known where one is a NaN."""
        low, high = reduce(np.minimum, values), reduce(np.maximum, values)
        return cls(np.fmax(low, -np.inf), np.fmin(high, np.inf))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The intervals of several arrays, one array after another."""
        return cls(np.concatenate([p.low for p in parts]), np.concatenate([p.high for p in parts]))

    def __getitem__(self, chosen: Any) -> "Interval":
        return Interval(self.low[chosen], self.high[chosen])

    def __len__(self) -> int:
        return len(self.low)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __add__(self, other: "Interval | float") -> "Interval":
        other = self._like(other)
        low, high = self.low + other.low, self.high + other.high
        return Interval(np.fmax(low, -np.inf), np.fmin(high, np.inf)).widened()

    def __sub__(self, other: "Interval | float") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval | float") -> "Interval":
        other = self._like(other)
        products = (a * b for a in (self.low, self.high) for b in (other.low, other.high))
        return Interval.spanning(*products).widened()

    def __truediv__(self, other: "Interval") -> "Interval":
        quotients = (a / b for a in (self.low, self.high) for b in (other.low, other.high))
        return Interval.spanning(*quotients).widened().unknown_where(other.holds(0))

    def __and__(self, other: "Interval") -> "Interval":
        """What two bounds on the same number prove together."""
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def __or__(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def larger(self, other: "Interval") -> "Interval":
        """Bounds on the larger of two numbers."""
        return Interval(np.maximum(self.low, other.low), np.maximum(self.high, other.high))

    def widened(self, relative: float = ROUNDING) -> "Interval":
        low = self.low * (1 - np.copysign(relative, self.low))
        return Interval(low, self.high * (1 + np.copysign(relative, self.high)))

    def padded(self, amount: Doubles | float) -> "Interval":
        low, high = self.low - amount, self.high + amount
        return Interval(np.fmax(low, -np.inf), np.fmin(high, np.inf)).widened()

    def replaced(self, where: Mask, other: "Interval | float") -> "Interval":
        other = self._like(other)
        return Interval(
            np.where(where, other.low, self.low), np.where(where, other.high, self.high)
        )

    def unknown_where(self, where: Mask) -> "Interval":
        return Interval(np.where(where, -np.inf, self.low), np.where(where, np.inf, self.high))

    def holds(self, value: float) -> Mask:
        return (self.low <= value) & (value <= self.high)

    @property
    def is_zero(self) -> Mask:
        zero: Mask = (self.low == 0) & (self.high == 0)
        return zero

    @property
    def size(self) -> "Interval":
        """Bounds on the absolute value."""
        least = np.maximum(np.maximum(self.low, -self.high), 0)
        return Interval(least, np.maximum(-self.low, self.high))

    @property
    def gap(self) -> "Interval":
        """Bounds on the gaps between float32s on either side of a number in the interval."""
        size = self.size.widened()
        return Interval(*(F32.gap(np.minimum(end, F32.largest)) for end in (size.low, size.high)))

    def _like(self, other: "Interval | float") -> "Interval":
        return other if isinstance(other, Interval) else Interval.point(np.full(len(self), other))
