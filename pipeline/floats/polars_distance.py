"""Distance and class as polars expressions. A property test holds them equal to `distance`."""

import polars as pl

from .distance import Class
from .format import F32


def _is_nan(bits: pl.Expr) -> pl.Expr:
    return (bits & F32.magnitude_mask) > F32.infinity


def _ordinal(bits: pl.Expr) -> pl.Expr:
    magnitude = (bits & F32.magnitude_mask).cast(pl.Int64)
    return pl.when(bits >= F32.sign).then(-magnitude).otherwise(magnitude)


def _canonical(bits: pl.Expr) -> pl.Expr:
    is_zero = (bits & F32.magnitude_mask) == 0
    merged = pl.when(_is_nan(bits)).then(F32.quiet_nan).when(is_zero).then(0)
    return merged.otherwise(bits).cast(pl.UInt32)


def is_subnormal(bits: pl.Expr) -> pl.Expr:
    return (bits & F32.magnitude_mask).is_between(1, F32.smallest_normal_bits - 1)


def ulp(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """Whole steps between floats; null between a NaN and a number."""
    return (
        pl.when(_is_nan(left) & _is_nan(right))
        .then(0)
        .when(~_is_nan(left) & ~_is_nan(right))
        .then((_ordinal(left) - _ordinal(right)).abs())
    )


def classify(left: pl.Expr, right: pl.Expr, flushed: pl.Expr) -> pl.Expr:
    """Why two float outputs differ. `flushed` lists the canonical outputs that flushing gives."""
    tests = {
        Class.SAME: left == right,
        Class.ZERO_SIGN: ((left | right) & F32.magnitude_mask) == 0,
        Class.NAN_BITS: _is_nan(left) & _is_nan(right),
        Class.FLUSHED: flushed.list.contains(_canonical(left))
        | flushed.list.contains(_canonical(right)),
        Class.NAN_VS_NUMBER: _is_nan(left) | _is_nan(right),
        Class.INFINITE: ((left & F32.magnitude_mask) == F32.infinity)
        | ((right & F32.magnitude_mask) == F32.infinity),
    }
    fits = [pl.when(test).then(pl.lit(name.value)) for name, test in tests.items()]
    return pl.coalesce(*fits, pl.lit(Class.VALUE.value))
