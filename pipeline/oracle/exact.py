"""The exact path: one lane at a time in mpmath, with no use of the host's libm."""

import math
import threading
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..catalogue import Kernel, RealFunction
from ..floats import Bits

# mpmath aims to be right to the last bit but does not prove it, so these low bits are not trusted.
_DOUBTFUL_BITS = 40
# A tiny power of two needs the most precision: atan2(2^-124, 1) is within 2^-250 of its operand.
_PRECISIONS = (112, 384, 1024, 4096)

_thread = threading.local()


def estimate(real: RealFunction, operands: Sequence[float]) -> float:
    """The result as a float64, right to its last place."""
    return float(_evaluate(real, operands, _PRECISIONS[0]))


def resolve(real: RealFunction, operands: Sequence[float], boundary: float) -> float:
    """A magnitude that is right to its last place, and on the true side of a nearby boundary.

    It equals the boundary only if the exact result does.
    """
    for precision in _PRECISIONS:
        value = _evaluate(real, operands, precision)
        if isinstance(value, float):
            return abs(value)
        # Fractions would be plainer, and mpmath's own arithmetic too, but integers are quickest.
        mantissa, exponent = value.man_exp
        top, bottom = abs(int(mantissa)) << max(exponent, 0), 1 << max(-exponent, 0)
        boundary_top, boundary_bottom = boundary.as_integer_ratio()
        offset = top * boundary_bottom - boundary_top * bottom
        if abs(offset) << precision - _DOUBTFUL_BITS > boundary_top * bottom:
            if top / bottom == boundary:
                return math.nextafter(boundary, math.inf if offset > 0 else 0.0)
            return top / bottom
        if real.equals_boundary and real.equals_boundary(*map(Fraction, (boundary, *operands))):
            return boundary
    raise ArithmeticError(
        f"the oracle cannot tell the result for {operands} from {boundary.hex()}: "
        f"the kernel's declaration needs an `equals_boundary` or a `side` for this case"
    )


def compare(kernel: Kernel, operand_bits: Bits, bound: Fraction) -> int:
    """The sign of (exact result - bound) for one lane. It is 0 if they agree to 4096 bits."""
    operands = kernel.operand_values(operand_bits)
    if kernel.expression:
        from .definitions import lanes

        return lanes.compare(kernel.expression, operands.tolist(), bound)
    for precision in _PRECISIONS:
        if kernel.real is None:  # Arithmetic is on the true side of any bound that is a float64.
            value = float(kernel.evaluate(*operands[:, None])[0])
        else:
            value = _evaluate(kernel.real, operands.tolist(), precision)
        if isinstance(value, float):
            return (value > bound) - (value < bound)
        offset = value - _context().mpf(bound.numerator) / bound.denominator
        if abs(offset) > abs(value) / 2 ** (precision - _DOUBTFUL_BITS):
            return 1 if offset > 0 else -1
    # If a function only approaches the bound, as tanh approaches 1, its declaration gives the side.
    size = abs(float(bound))
    if kernel.real and kernel.real.side and size == abs(bound) and math.frexp(size)[0] == 0.5:
        side = kernel.real.side(np.array([size]), *operands[:, None])[0]
        return int(np.nan_to_num(side)) * (1 if bound > 0 else -1)
    return 0


def digits(kernel: Kernel, operand_bits: Bits, count: int) -> str:
    """One lane's exact result in decimal, cut off with `...` after about `count` digits."""
    operands = kernel.operand_values(operand_bits)
    context = _context()
    context.prec = _PRECISIONS[-2]
    if kernel.expression:
        from .definitions import lanes

        value: Any = lanes.precise(kernel.expression, operands.tolist(), context)
    elif kernel.real:
        value = _evaluate(kernel.real, operands.tolist(), context.prec)
    else:
        value = float(kernel.evaluate(*operands[:, None])[0])
        if kernel.unrounded and value and math.isfinite(value):
            value = kernel.unrounded(context, *map(context.mpf, operands.tolist()))
    if isinstance(value, float) and not (value and math.isfinite(value)):
        return str(value)
    text: str = context.nstr(context.mpf(value), 10 * count, min_fixed=-5, max_fixed=9)
    mantissa, e, exponent = text.partition("e")
    kept = len(mantissa) - len(mantissa.lstrip("-0.")) + count
    return mantissa[:kept] + "..." * (len(mantissa) > kept) + e + exponent


def _evaluate(real: RealFunction, operands: Sequence[float], precision: int) -> Any:
    """An mpmath number, or a plain float where the result is prescribed."""
    if not all(x and math.isfinite(x) for x in operands):
        return real.special(*operands)
    context = _context()
    context.prec = precision
    value = real.precise(context, *operands)
    return math.nan if isinstance(value, context.mpc) else value


def _context() -> Any:
    """This thread's own mpmath context, so that other users' precision is never read or changed."""
    if not hasattr(_thread, "context"):
        import mpmath

        _thread.context = mpmath.mp.clone()
    return _thread.context
