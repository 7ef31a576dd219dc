"""Least-squares estimates of pieces' coefficients, from which the integer searches start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....floats import Doubles
from .arithmetic import Squarer, squarers
from .packing import Integers
from .targets import Targets

#: In a piece, a target's weight stops growing once it is this much narrower than the widest.
_MOST_NARROWING = 64


@dataclass(frozen=True)
class Estimate:
    """A row for each piece, and a column for each of the chosen values of x."""

    x_bits: int
    x: Integers
    #: For each piece, the constant, and what c1 and c2 each add across the whole piece.
    coefficients: Doubles
    #: The middle of each target's range, less the polynomial. It is zero for an unknown target.
    residuals: Doubles
    #: The number of values that each target allows.
    widths: Doubles
    weights: Doubles

    @classmethod
    def of(
        cls, targets: Targets, x: Integers, x_bits: int, degree: int, squarer: Squarer | None = None
    ) -> Self:
        is_known = targets.is_known
        widths = (targets.high - targets.low + 1).astype(np.float64)
        widest = np.max(widths, axis=1, keepdims=True, where=is_known, initial=1)
        weights = is_known * (widest / np.maximum(widths, widest / _MOST_NARROWING)) ** 2
        # A value is rounded down, so the sum behind it may be up to 1 larger.
        middles = (targets.low + targets.high + 1) / 2
        offsets = (middles * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
        middles -= offsets[:, None]

        basis = _basis(x, x_bits, squarer or Squarer())[: degree + 1]
        products = (basis[:, None] * basis).reshape(-1, len(x))
        normal = (weights @ products.T).reshape(-1, degree + 1, degree + 1)
        solved = (np.linalg.pinv(normal) @ ((weights * middles) @ basis.T)[..., None])[..., 0]
        residuals = (middles - solved @ basis) * is_known
        solved[:, 0] += offsets
        return cls(x_bits, x, np.pad(solved, ((0, 0), (0, 2 - degree))), residuals, widths, weights)

    @property
    def misses(self) -> Doubles:
        """How far outside each target's range the polynomial is. Inside, it is negative."""
        return np.abs(self.residuals) - self.widths / 2

    @property
    def typical_width(self) -> float:
        known = self.widths[self.weights > 0]
        return float(np.median(known[:: len(known) // 1024 | 1])) if len(known) else 1.0

    def likeliest_squarers(self, count: int) -> list[Squarer]:
        """Those whose errors best explain the residuals of quadratics with an exact square."""
        basis = _basis(self.x, self.x_bits, Squarer())
        projection = np.linalg.pinv(basis)
        widest = np.max(self.widths, axis=1, where=self.weights > 0, initial=1)
        curvatures = self.coefficients[:, 2]
        # Every piece has the same squarer, so the pieces' evidence is added up for each x.
        signal = curvatures / widest**2 @ (self.weights * self.residuals)
        strength = (curvatures / widest) ** 2 @ self.weights

        def change_in_squared_error(squarer: Squarer) -> float:
            error = _square(self.x, self.x_bits, squarer) - basis[2]
            error -= error @ projection @ basis  # The coefficients would absorb this part.
            return float(strength @ error**2 - 2 * signal @ error)

        return sorted(squarers(self.x_bits), key=change_in_squared_error)[:count]


def spread_over(count: int, most: int) -> Integers:
    """Up to `most` numbers under `count`, evenly spread, but with no pattern in their low bits."""
    if count <= most:
        return np.arange(count)
    step = count // most
    return np.arange(most) * step + np.random.default_rng(0).integers(step, size=most)


def _basis(x: Integers, x_bits: int, squarer: Squarer) -> Doubles:
    return np.stack([np.ones(len(x)), x / 2**x_bits, _square(x, x_bits, squarer)])


def _square(x: Integers, x_bits: int, squarer: Squarer) -> Doubles:
    squares: Doubles = np.ldexp(squarer(x, x_bits), squarer.shift - 2 * x_bits)
    return squares
