"""Refusing values that are not of a run's format, since rounding them would hide an error."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ...exceptions import InputError
from ...floats import F16, F32, FloatFormat
from ...floats.text import is_float32
from ..type_names import shown_name
from .narrowing import as_float32, is_shortest_f16
from .precision import DIGIT_COLUMNS, count_digits, differs_from_float32


def rounding_advice(dtype: FloatFormat) -> str:
    return f"give --round-float64 to round each value to its nearest {shown_name(dtype)}"


def without_wider_decimals(
    cells: pl.DataFrame,
    hex_floats: Mapping[str, int],
    dtype: FloatFormat,
    what: str,
    are_doubles: bool,
) -> pl.DataFrame:
    """Refuse the file if a value has digits that its nearest float does not have.

    `cells` are as in `Column.parse`, which returns the result. `hex_floats` has their bits.
    """
    is_finite = pl.col("is_decimal") & ~pl.col("is_integer")
    is_finite &= (pl.col("bits") & dtype.magnitude_mask) <= dtype.largest_bits
    decimals = cells.select(pl.when(is_finite).then("text")).to_series()
    wide = [word for word, bits in hex_floats.items() if not _is_exactly(word, dtype, bits)]
    is_wider = cells["text"].is_in(wide) & cells["bits"].is_not_null()
    passed_on = ["bits", "reason"]
    if are_doubles:
        is_wider = decimals.cast(pl.Float64) != _values(dtype, cells["bits"])
    elif decimals.count():
        cells = cells.hstack(count_digits(decimals))
        differs = differs_from_float32(cells.with_columns(bits=as_float32(dtype, cells["bits"])))
        if dtype == F16 and differs.any():
            differs &= ~is_shortest_f16(cells["bits"], cells["number"])
        is_wider |= differs
        passed_on += DIGIT_COLUMNS
    _refuse(cells.filter(is_wider, ~pl.col("may_be_cut")), dtype, what)
    cut = f"the last value is not {_a_value(dtype)}. If it is not cut short, "
    reason = pl.when(is_wider).then(pl.lit(cut + rounding_advice(dtype))).otherwise("reason")
    return cells.with_columns(reason=reason).select(passed_on)


def require_exact(cells: pl.DataFrame, dtype: FloatFormat, what: str) -> None:
    """Refuse the file if a cell's `bits` are not exactly its `number`."""
    changed = cells.filter(cells["number"] != _values(dtype, cells["bits"]))
    _refuse(changed.select("line", text=pl.col("number").cast(pl.String)), dtype, what)


def _refuse(cells: pl.DataFrame, dtype: FloatFormat, what: str) -> None:
    if cells.is_empty():
        return
    line, text = cells.select("line", "text").row(0)
    is_whole = text.removesuffix(".0").lstrip("-").isdigit()
    advice = " If they are bits, store them as integers and give --values uint." * is_whole
    name, seems = shown_name(dtype), "float64 data" if dtype == F32 else "data of another format"
    raise InputError(
        f"line {line}: {what}, {text[:40]}, is not {_a_value(dtype)}, so this seems to be {seems}, "
        f"which cannot be judged as {name}. Store the {name} values that the device took and gave, "
        f"or {rounding_advice(dtype)}.{advice}"
    )


def _a_value(dtype: FloatFormat) -> str:
    return "a float32" if dtype == F32 else f"a value of {dtype.name}"


def _values(dtype: FloatFormat, bits: pl.Series) -> pl.Series:
    return as_float32(dtype, bits).reinterpret(dtype=pl.Float32).cast(pl.Float64)


def _is_exactly(hex_float: str, dtype: FloatFormat, bits: int) -> bool:
    if not is_float32(hex_float):
        return False
    return dtype == F32 or bool(float.fromhex(hex_float) == dtype.values(np.array(bits)))
