"""Pieces that are proven from a kernel's formula or definition, by interval and Taylor arithmetic.

A binade is halved until each piece is a constant, a line or one polynomial. On a piece, the formula
differs from its Taylor series by at most the next coefficient, taken over the whole piece. To that
bound are added the series' own rounding, and every rounding that kernels/judge/table.cl makes as it
cuts the piece into cubics. The sum is the piece's margin.

Errors here are in units of 2^-29 of the piece's smallest gap, as residuals are.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from ...backends.sweep_protocol import STRETCH_LANES, Kind
from ...catalogue import Kernel
from ...floats import F32, Bits
from ...floats.mode import default_mode
from ...floats.rounding import RESIDUAL_UNITS, Residuals, round_to
from ...oracle import enclosures
from ...oracle.definitions import ranges
from ...oracle.definitions.reals import Real
from ...oracle.enclosures import Interval, Unbounded, Undefined
from . import lists
from .table import TOP_FIELD, Draft

_TERMS = 14
#: A polynomial's coefficients are integers, in units of 2^-37 of the piece's largest gap.
_FIXED_BITS = 37
#: A piece's results may span three binades, which leaves 6 bits below the unit of its errors.
_MOST_FIELDS_APART = 2

# The parts of a polynomial's margin.
_SERIES_ERROR = 0.5
_CUTTING_ERROR = 2.0
_CUBIC_ROUNDING = 4.5
_MARGIN = math.ceil(_SERIES_ERROR + _CUTTING_ERROR + _CUBIC_ROUNDING)

# What is left of a binade after so much work goes to the host.
_MOST_ATTEMPTS = 1 << 13
_MOST_LISTED_STRETCHES = 1 << 9
_MANY_PIECES, _SMALL_PIECE_LANES = 24, 1 << 12

_GAP_BIAS = 1 - F32.subnormal_exponent  # A gap is 2^(exponent field - _GAP_BIAS).
_NEARLY_OVERFLOWS = arb(F32.overflow * (1 - 4 * F32.epsilon))
# float64 sums of upper bounds are multiplied by this, which covers their own rounding.
_UPWARD = 1 + 2.0**-30


class _Piece(NamedTuple):
    kind: Kind
    base: int
    margin: int
    lowest_field: int = 1
    highest_field: int = TOP_FIELD
    parameter: int = 0
    slope: int = 0
    record: tuple[int, ...] = ()
    is_settled: int = 0


def add_binade(draft: Draft, first: int) -> None:
    """Add the pieces of the binade of finite operands that begins with these bits."""
    exponent = max(first >> F32.fraction_width & 0xFF, 1) - F32.max_exponent
    pending, listed = deque([(first, F32.smallest_normal_bits)]), []
    with enclosures.precision(enclosures.bits_for(exponent), _TERMS + 1):
        for _ in range(_MOST_ATTEMPTS):
            if not pending or (len(pending) == _MANY_PIECES and _is_hopeless(draft, pending)):
                break
            start, lanes = pending.popleft()
            if piece := _proven(draft.kernel, start, lanes):
                fields = piece._asdict() | {
                    "record": draft.record(piece.record) if piece.record else 0
                }
                draft.add(firsts=start, lanes=lanes, **fields)
            elif lanes > STRETCH_LANES:
                pending += (start, lanes // 2), (start + lanes // 2, lanes // 2)
            else:
                listed.append(start)
    if listed:
        lists.add_listed(draft, np.array(listed[:_MOST_LISTED_STRETCHES]))


def _is_hopeless(draft: Draft, pending: Sequence[tuple[int, int]]) -> bool:
    """Whether even small pieces fail, as they do for sin(x) / x where x is large.

    This only saves time. The host judges what is left of the binade.
    """
    if not draft.kernel.expression:
        return False
    samples = (start + lanes // 2 for start, lanes in itertools.islice(pending, 1, None, 5))
    return all(
        not _proven(draft.kernel, start - start % _SMALL_PIECE_LANES, _SMALL_PIECE_LANES)
        for start in samples
    )


def _proven(kernel: Kernel, first: int, lanes: int) -> _Piece | None:
    if first & F32.magnitude_mask == 0:  # The formula does not know the sign of a zero.
        return None
    ends = _operand(first), _operand(first + lanes - 1)
    operands = Interval(min(ends), max(ends))
    try:
        if kernel.expression:
            value = ranges.over(kernel.expression, operands)
            line = ranges.line_near(value, operands)
            if line and (piece := _on_line(line, first, lanes)):
                return piece
            assert isinstance(value, Real)
            values, taylor = value.values, partial(ranges.taylor, value)
        else:
            assert kernel.formula
            values = enclosures.enclose(kernel.formula, operands)
            taylor = partial(enclosures.taylor, kernel.formula)
        return _constant(values) or _from_series(taylor, first, lanes, operands, values)
    except Undefined:
        return _Piece(Kind.LINE, F32.quiet_nan, 0)
    except Unbounded:
        return None


def _on_line(line: ranges.Line, first: int, lanes: int) -> _Piece | None:
    """A piece whose results are under half a unit from a line, on a known side of it.

    That settles even the lanes where the line is on a midpoint, as x / 2 is for subnormals.
    """
    if line.distance > 2.0**-54:
        return None

    def references(operands: ArrayLike) -> tuple[Bits, Residuals]:
        with default_mode():
            return round_to(F32, line.nudged(F32.values(np.array(operands, np.uint32))))

    ends, residuals = references([first, first + lanes - 1])
    low, high = np.sort(ends & F32.magnitude_mask).tolist()
    # A result that is just below a power of two has the gap of the field below.
    lowest, highest = np.clip(
        [low - 1 >> F32.fraction_width, high >> F32.fraction_width], 1, TOP_FIELD
    )
    settled = _Piece(Kind.LINE, int(ends[0]), int(line.side != 0), lowest, highest, is_settled=1)
    if not line.slope:
        return settled._replace(parameter=int(residuals[0]))
    field, last_field = (max(size >> F32.fraction_width, 1) for size in (low, high))
    if field != last_field or field > TOP_FIELD:
        return None
    operand_field = max((first & F32.magnitude_mask) >> F32.fraction_width, 1)
    steps, period = math.ldexp(abs(line.slope), operand_field - field).as_integer_ratio()
    if period == 1:
        base = settled.base - steps * first
        return settled._replace(base=base % 2**32, slope=steps, parameter=int(residuals[-1]))
    if not line.side or period > STRETCH_LANES // 2:  # An exact line's series is exact too.
        return None
    refs, residuals = references(first + np.arange(STRETCH_LANES))
    advance = steps * STRETCH_LANES // period
    return settled._replace(
        kind=Kind.LIST,
        base=-(first // STRETCH_LANES * advance) % 2**32,
        slope=advance,
        parameter=STRETCH_LANES.bit_length() - 1,
        record=(*refs.tolist(), *residuals.tolist()),
    )


def _constant(values: Interval) -> _Piece | None:
    """A piece on which the result varies by less than one unit, or has overflowed."""
    if values.low <= 0 <= values.high:
        return None
    sign, size = F32.sign * (values.high < 0), abs(values)
    if size.low >= F32.overflow:
        return _Piece(Kind.LINE, sign | F32.infinity, 0)
    field = _field(size.low)
    low, high = (end * _two_to(_GAP_BIAS - field) for end in size)
    if field != _field(size.high) or field > TOP_FIELD or not (high - low) * RESIDUAL_UNITS < 1:
        return None
    steps = _nearest(low)
    if not (low - steps > -0.5 and high - steps < 0.5):
        return None
    residual, is_exact = _nearest((low - steps) * RESIDUAL_UNITS), low == high == steps
    ref = sign | (field - 1 << F32.fraction_width) + steps
    return _Piece(Kind.LINE, ref, 0 if is_exact else 2, field, field, residual)


def _from_series(
    taylor: Callable[[arb, arb, int], list[arb]],
    first: int,
    lanes: int,
    operands: Interval,
    values: Interval,
) -> _Piece | None:
    """The series is in u, which goes from -1 at the first operand to almost 1 at the last."""
    centre = _operand(first + lanes // 2)
    radius = centre - _operand(first)
    remainder = taylor(operands.ball, radius, _TERMS + 1)[-1].abs_upper()
    if not remainder < _two_to(_field(abs(values).high) - _GAP_BIAS) / RESIDUAL_UNITS:
        return None
    series = taylor(centre, radius, _TERMS)
    reach = sum(map(abs, series[1:]), remainder)
    by_series = Interval.of(series[0] - reach, series[0] + reach)
    values = Interval(max(values.low, by_series.low), min(values.high, by_series.high))
    size = abs(values)
    if not (size.low > 0 and size.high < _NEARLY_OVERFLOWS):
        return None
    lowest, highest = _field(size.low), _field(size.high)
    if highest - lowest > _MOST_FIELDS_APART:
        return None

    sign = F32.sign * (values.high < 0)
    scale = _two_to(_FIXED_BITS + _GAP_BIAS - highest)
    scaled = [term * (-scale if sign else scale) for term in series]
    coefficients = [_nearest(term) for term in scaled]
    is_exact = remainder == 0 and all(a == b for a, b in zip(scaled, coefficients, strict=True))
    # `unit` and `error` are in the coefficients' units.
    unit = 2.0 ** (_FIXED_BITS - highest + lowest) / RESIDUAL_UNITS
    error = float(sum((term.rad() for term in scaled), remainder * scale).upper()) * _UPWARD
    rounding = 0 if is_exact else 0.5
    while coefficients[2:] and error + abs(coefficients[-1]) + rounding <= _SERIES_ERROR * unit:
        error += abs(coefficients.pop()) + rounding
    if error > _SERIES_ERROR * unit:
        return None
    is_exact &= len(coefficients) == 2 and error == 0

    if line := _line(coefficients, first, lanes, highest):
        slope, base, off_by = line
        if (line_error := off_by + error + 2 * rounding) <= unit:
            return _Piece(Kind.LINE, base + sign, int(line_error > 0), lowest, highest, 0, slope)
    return _polynomial(coefficients, first, lanes, is_exact, unit, (sign, lowest, highest))


def _line(
    coefficients: list[int], first: int, lanes: int, field: int
) -> tuple[int, int, int] | None:
    """The nearest line through floats: its bits' slope and intercept, and how far off it is."""
    if len(coefficients) > 2:
        return None
    gap, half = 1 << _FIXED_BITS, lanes // 2
    steps, slope = round(coefficients[0] / gap), round(coefficients[1] / (gap * half))
    off_by = abs(coefficients[0] - steps * gap) + abs(coefficients[1] - slope * gap * half)
    least = min(steps - slope * half, steps + slope * (half - 1))
    if least < (F32.smallest_normal_bits if field > 1 else 1):
        return None
    return slope, (field - 1 << F32.fraction_width) + steps - slope * (first + half), off_by


def _polynomial(
    coefficients: list[int],
    first: int,
    lanes: int,
    is_exact: bool,
    unit: float,
    results: tuple[int, int, int],
) -> _Piece | None:
    """Choose the longest runs on which the device's cubics stay within the margin."""
    # Bounds on the Taylor coefficients about any point of the piece.
    sizes = [float(abs(coefficient)) for coefficient in coefficients]
    bounds = [
        sum(math.comb(j, n) * size for j, size in enumerate(sizes)) * _UPWARD for n in range(5)
    ]
    if max(bounds[:4]) >= 2**63:
        return None
    for run_log in range(8, 1, -1):
        reach = 2**run_log / (lanes // 2)
        curve = (bounds[2] * reach**2 + bounds[3] * reach**3) / unit
        # Each coefficient was rounded by a half, and each step of Horner's rule loses under 1.
        rounding = 1.5 * sum((1 + reach) ** j for j in range(len(sizes)))
        fits = curve <= min((2**31 - 2**18) >> run_log, RESIDUAL_UNITS // 4)
        if fits and (bounds[4] * reach**4 + rounding) * _UPWARD <= _CUTTING_ERROR * unit:
            break
    else:
        return None
    # An exact line is evaluated exactly if every value is a whole number of the largest unit.
    coarsest = 2**_FIXED_BITS // RESIDUAL_UNITS
    is_exact &= coefficients[0] % coarsest == coefficients[1] % (coarsest * lanes // 2) == 0
    halves = [half for c in reversed(coefficients) for half in (c & 0xFFFF_FFFF, c >> 32)]
    record = (first + lanes // 2, lanes.bit_length() - 2, len(coefficients), *halves)
    sign, lowest, highest = results
    margin = 0 if is_exact else _MARGIN
    return _Piece(Kind.POLYNOMIAL, sign, margin, lowest, highest, run_log, record=record)


def _operand(bits: int) -> arb:
    field, fraction = divmod(bits & F32.magnitude_mask, F32.smallest_normal_bits)
    size = math.ldexp(fraction + (field > 0) * F32.smallest_normal_bits, max(field, 1) - _GAP_BIAS)
    return arb(-size if bits & F32.sign else size)


def _field(size: arb) -> int:
    """The exponent field whose gap counts for an exact result. A power of two takes the lower."""
    mantissa, exponent = size.man_exp()
    return max(int(mantissa - 1).bit_length() + int(exponent) + F32.max_exponent - 1, 1)


def _two_to(exponent: int) -> arb:
    return arb((1, exponent))


def _nearest(ball: arb) -> int:
    """The whole number that is nearest to the ball's midpoint."""
    mantissa, exponent = map(int, ball.mid().man_exp())
    if exponent >= 0:
        return mantissa << exponent
    return (mantissa >> min(-exponent - 1, mantissa.bit_length())) + 1 >> 1
