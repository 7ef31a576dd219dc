"""Distance and class as polars expressions. A property test holds them equal to `distance`."""

import polars as pl

from .bits import INFINITY, MAGNITUDE, QUIET_NAN, SIGN, SMALLEST_NORMAL
from .distance import Class


def _is_nan(bits: pl.Expr) -> pl.Expr:
    return (bits & MAGNITUDE) > INFINITY


def _ordinal(bits: pl.Expr) -> pl.Expr:
    magnitude = (bits & MAGNITUDE).cast(pl.Int64)
    return pl.when(bits >= SIGN).then(-magnitude).otherwise(magnitude)


def _canonical(bits: pl.Expr) -> pl.Expr:
    merged = pl.when(_is_nan(bits)).then(QUIET_NAN).when((bits & MAGNITUDE) == 0).then(0)
    return merged.otherwise(bits).cast(pl.UInt32)


def is_subnormal(bits: pl.Expr) -> pl.Expr:
    return (bits & MAGNITUDE).is_between(1, SMALLEST_NORMAL - 1)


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
        Class.ZERO_SIGN: ((left | right) & MAGNITUDE) == 0,
        Class.NAN_BITS: _is_nan(left) & _is_nan(right),
        Class.FLUSHED: flushed.list.contains(_canonical(left))
        | flushed.list.contains(_canonical(right)),
        Class.NAN_VS_NUMBER: _is_nan(left) | _is_nan(right),
        Class.INFINITE: ((left & MAGNITUDE) == INFINITY) | ((right & MAGNITUDE) == INFINITY),
    }
    fits = [pl.when(test).then(pl.lit(name.value)) for name, test in tests.items()]
    return pl.coalesce(*fits, pl.lit(Class.VALUE.value))
