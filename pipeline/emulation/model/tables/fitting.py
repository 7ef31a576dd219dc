"""Choosing the degree and the number of pieces that make a table smallest."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .coefficients import rounded_pieces
from .corrections import Corrections, smallest_layout
from .estimates import Estimate, spread_over
from .packing import Integers
from .pieces import TERM_BITS, Pieces, Scheme
from .recovery import recovered
from .targets import Targets

#: A layout is first judged on this many targets, and on at most this many in a piece.
_SAMPLE, _SAMPLE_OF_A_PIECE = 1 << 17, 1 << 12
#: Roughly the bytes of machine code for each degree, and for looking up corrections.
_DEGREE_BYTES, _LOOKUP_BYTES = 24, 96
#: By how much rounding inside the hardware can make a line or a quadratic miss, and a squarer.
_LARGEST_MISS, _LARGEST_SQUARER_MISS = {1: 0.25, 2: 1.25}, 256
_MOST_RECOVERIES = 4
_MOST_ROUNDED_FITS = 2


@dataclass(frozen=True)
class Fit:
    pieces: Pieces
    corrections: Corrections

    @classmethod
    def of(cls, pieces: Pieces, targets: Targets) -> Self:
        return cls(pieces, Corrections.of(targets.shortfall(pieces.values())))

    @property
    def cost(self) -> int:
        """The bytes of its data and of its code."""
        code = _DEGREE_BYTES * self.pieces.scheme.degree
        code += _LOOKUP_BYTES if len(self.corrections) > 1 else 0
        return self.pieces.rows.size + self.corrections.size + code


@dataclass(frozen=True)
class _SeenPieces:
    """The pieces that have any known target. Only those can be fitted."""

    #: A row for each.
    targets: Targets
    #: For every piece, the row whose coefficients it gets: its own, or else a neighbour's.
    rows: Integers

    @classmethod
    def of(cls, targets: Targets, x_bits: int) -> Self:
        pieces = targets.in_pieces(x_bits)
        is_seen = np.asarray(pieces.is_known.any(axis=1))
        rows = np.maximum(np.cumsum(is_seen) - 1, 0)
        return cls(pieces if is_seen.all() else pieces[is_seen], rows)

    def completed(self, pieces: Pieces) -> Pieces:
        return Pieces(pieces.scheme, *(c[self.rows] for c in (pieces.c0, pieces.c1, pieces.c2)))


@dataclass(frozen=True)
class _Forecast:
    """What a sample says about pieces of one degree and length."""

    scheme: Scheme
    rows_bytes: float
    corrections_bytes: float
    #: A typical piece's largest miss, in widths of its targets.
    miss: float

    @property
    def cost(self) -> float:
        return self.rows_bytes + self.corrections_bytes


def smallest_fit(targets: Targets) -> Fit:
    """The number of targets must be a power of two. The fit meets them all."""
    known = targets[targets.is_known]
    room = TERM_BITS - 2 - int(max(-known.low.min(), known.high.max())).bit_length()
    forecasts = [each for degree in (0, 1, 2) for each in _forecasts(targets, degree, room)]
    zeros = np.zeros(len(targets), np.int64)
    every_value = Pieces(Scheme(0, 0), targets.low * targets.is_known, zeros, zeros)
    fits = [Fit(every_value, Corrections.of(zeros))]

    def least_cost() -> float:
        return min(fit.cost for fit in fits)

    near = sorted(_explicable(forecasts), key=lambda each: each.rows_bytes)
    for forecast in near[:_MOST_RECOVERIES]:
        if forecast.rows_bytes < 0.75 * least_cost():
            fits += _recovered_fits(targets, forecast.scheme)
    tried = 0
    for forecast in sorted(forecasts, key=lambda each: each.cost):
        if forecast.cost >= least_cost() or tried == _MOST_ROUNDED_FITS:
            break
        if pieces := _rounded(targets, forecast.scheme):
            fits.append(Fit.of(pieces, targets))
            tried += 1
    return min(fits, key=lambda fit: fit.cost)


def _recovered_fits(targets: Targets, plain: Scheme) -> Iterator[Fit]:
    """Arithmetic that is nearly the hardware's leaves a few corrections, so the search goes on."""
    seen = _SeenPieces.of(targets, plain.x_bits)
    for pieces in recovered(seen.targets, plain):
        yield (fit := Fit.of(seen.completed(pieces), targets))
        if len(fit.corrections) <= 1:  # Hardware often makes its first entry exact.
            return


def _explicable(forecasts: Sequence[_Forecast]) -> Iterator[_Forecast]:
    """Those whose misses could all come from the hardware's arithmetic."""
    for forecast, halved in itertools.zip_longest(forecasts, forecasts[1:]):
        degree = forecast.scheme.degree
        # Halving the pieces divides a smooth function's misses by 8, but not a coarse squarer's.
        stays = halved is not None and forecast.miss < min(2 * halved.miss, _LARGEST_SQUARER_MISS)
        if degree and (forecast.miss < _LARGEST_MISS[degree] or (degree == 2 and stays)):
            yield forecast


def _forecasts(targets: Targets, degree: int, room: int) -> Iterator[_Forecast]:
    """From one piece up, until the pieces alone take more than the best so far."""
    least_cost = math.inf
    for x_bits in range(len(targets).bit_length() - 1, degree + 1, -1):
        forecast = _forecast(_SeenPieces.of(targets, x_bits), Scheme(x_bits, degree, room=room))
        yield forecast
        least_cost = min(least_cost, forecast.cost)
        if forecast.rows_bytes > least_cost:
            return


def _forecast(seen: _SeenPieces, scheme: Scheme) -> _Forecast:
    targets, x = seen.targets, spread_over(1 << scheme.x_bits, _SAMPLE_OF_A_PIECE)
    chosen = spread_over(len(targets), min(_SAMPLE // len(x), 1024))
    estimate = Estimate.of(targets[chosen[:, None], x], x, scheme.x_bits, scheme.degree)
    misses, step = estimate.misses, estimate.typical_width
    missed = float((misses > 0).mean())

    # Rounding a coefficient to this unit misses fewer targets than the pieces' shape does.
    exponent = math.floor(math.log2(step * max(missed, 2.0**-10)))
    spans = np.ptp(estimate.coefficients[:, : scheme.degree + 1], axis=0)
    row_bits = np.log2(spans / (2.0**exponent if scheme.degree else 1) + 1).sum()
    count, worst = round(missed * targets.low.size), max(float(misses.max()), 0)
    amount_bits = (2 * math.ceil(worst)).bit_length()
    corrections_bytes = smallest_layout(count, targets.low.size, amount_bits)[0]

    widest = np.max(estimate.widths, axis=1, where=estimate.weights > 0, initial=1)
    return _Forecast(
        replace(scheme, linear_exponent=exponent, square_exponent=exponent + 1),
        len(seen.rows) * float(row_bits) / 8 + _DEGREE_BYTES * scheme.degree,
        corrections_bytes + _LOOKUP_BYTES * bool(count),
        float(np.median(misses.max(axis=1) / widest)),
    )


def _rounded(targets: Targets, scheme: Scheme) -> Pieces | None:
    seen, x = _SeenPieces.of(targets, scheme.x_bits), np.arange(1 << scheme.x_bits)
    estimate = Estimate.of(seen.targets, x, scheme.x_bits, scheme.degree)
    pieces = rounded_pieces(scheme, seen.targets, estimate)
    return pieces and seen.completed(pieces)
