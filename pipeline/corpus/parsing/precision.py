"""Finding decimals that were printed with too few digits to tell floats apart.

One value cannot show this. 0.841471 is what %g prints for sixteen float32s, but it is also the
shortest decimal of one of them. A column of outputs can show it, in two ways:

- Some values are longer than their shortest decimals, so a format must have set their length.
- Among the outputs that seem wrong, too many are short for that to be chance.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ...catalogue import Catalogue
from ...exceptions import InputError
from ...floats import F32, Bits, Doubles, FloatFormat, Mask
from ...lanes import Lanes
from ...lanes.batch import OPERAND_COLUMNS
from ..type_names import shown_name
from ..widths import operand_widths
from .plausibility import estimate_outputs, seem_wrong

#: The columns that `count_digits` returns.
DIGIT_COLUMNS = ("number", "digits", "places", "zeros", "has_exponent")

# Shortest decimals are printed without an exponent up to 1e16 or more, so from this size they may
# be padded with zeros: NumPy writes the float32 123456792 as 123456790.0.
_LEAST_PADDED = 1e7
_SAMPLE_SIZE = 4096
#: A relative error that the loss of a few last digits does not explain, in float32.
_LARGE_ERROR = 1e-3
#: The places that pandas' `to_json` keeps by default, and the range in which it uses no exponent.
_PANDAS_PLACES, _PANDAS_RANGE = 10, (1e-15, 1e15)


def count_digits(text: pl.Series) -> pl.DataFrame:
    """Describe how each finite decimal is written. For -0.0120 the result is:

    `number` -0.012, significant `digits` 3, `places` 4 and trailing `zeros` 1.
    An exponent moves the places: 1.5e-3 has 4, and 1e3 has -3.
    """
    mantissa, exponent = pl.col("field_0"), pl.col("field_1")
    figures, fraction = pl.col("figures"), pl.col("fraction")
    digits = figures.str.len_bytes().cast(pl.Int32)
    zeros = digits - figures.str.strip_chars_end("0").str.len_bytes().cast(pl.Int32)
    is_padded = (
        exponent.is_null()
        & (pl.col("number").abs() >= _LEAST_PADDED)
        & (fraction <= pl.col("zeros").clip(upper_bound=1))
    )
    padding = pl.when(is_padded).then("zeros").otherwise(0)
    after_point = mantissa.str.len_bytes() - mantissa.str.find(".", literal=True) - 1
    return (
        text.str.split_exact("e", 1)
        .struct.unnest()
        .with_columns(
            number=text.cast(pl.Float64, strict=False),
            figures=mantissa.str.replace(".", "", literal=True).str.strip_chars_start("+-0"),
            fraction=after_point.cast(pl.Int32).fill_null(0),
        )
        .with_columns(digits=digits, zeros=zeros)
        .select(
            "number",
            digits=pl.col("digits") - padding,
            places=fraction - exponent.cast(pl.Int32, strict=False).fill_null(0) - padding,
            zeros=pl.col("zeros") - padding,
            has_exponent=exponent.is_not_null(),
        )
    )


def differs_from_float32(decimals: pl.DataFrame) -> pl.Series:
    """Whether each decimal, from `count_digits`, differs in any digit from the float in `bits`."""
    nearest = pl.col("bits").reinterpret(dtype=pl.Float32)
    number = pl.col("number")
    # The second term allows for the rounding of `number` itself to a double.
    slack = 0.5 * 10.0 ** -pl.col("places").cast(pl.Float64) + number.abs() * 1.01 * 2.0**-53
    differs = ((nearest.cast(pl.Float64) - number).abs() > slack).fill_null(False)
    found = decimals.select(differs).to_series()
    if not found.any():
        return found
    # At a power of two the shortest decimal need not be the nearest: 2^-96 is 1.2621775e-29.
    is_shortest = nearest.cast(pl.String).cast(pl.Float64) == number
    is_shortest &= (pl.col("zeros") == 0) & (pl.col("digits") <= 9)
    return decimals.select(differs & ~is_shortest).to_series()


@dataclass(frozen=True)
class _Decimals:
    """One column's decimals, from `count_digits`. They are NaN for a cell that has none."""

    #: The size of each nearest float, and of its neighbours.
    size: Doubles
    below: Doubles
    above: Doubles
    number: Doubles
    digits: Doubles
    places: Doubles
    zeros: Doubles
    has_exponent: Doubles

    @classmethod
    def of(
        cls, rows: pl.DataFrame, name: str, bits: Bits, dtype: FloatFormat, is_float32: Mask
    ) -> Self:
        parts = (rows[f"{name}/{part}"].cast(pl.Float64).to_numpy() for part in DIGIT_COLUMNS)
        sizes = _sizes_around(dtype, bits)
        if dtype != F32 and is_float32.any():
            sizes = list(np.where(is_float32, _sizes_around(F32, bits), sizes))
        return cls(*sizes, *parts)

    @property
    def inexact(self) -> Mask:
        inexact: Mask = np.abs(np.abs(self.number) - self.size) > 0
        return inexact

    @property
    def positional(self) -> Mask:
        """The values that a format with a fixed number of places may have written."""
        size = np.abs(self.number)
        in_range = (size == 0) | ((size >= _PANDAS_RANGE[0]) & (size <= _PANDAS_RANGE[1]))
        positional: Mask = in_range | (self.has_exponent == 0)
        return positional & ~np.isnan(size)

    @property
    def max_digits(self) -> int:
        return int(np.nanmax(self.digits, initial=0))

    @property
    def max_places(self) -> int | None:
        """None if some value has an exponent, and so the column has no fixed number of places."""
        positional = self.positional
        if self.has_exponent[positional].any():
            return None
        return int(self.places[positional].max(initial=0))

    def has_needless_digits(self, among: Mask) -> bool:
        """Whether any of these values is longer than its shortest decimal as a float32."""
        sample = np.flatnonzero(among & (self.digits >= 5))[:_SAMPLE_SIZE]
        floats = F32.round(self.size[sample]).view(np.float32)
        shortest = count_digits(pl.Series(floats).cast(pl.String))
        return bool((self.digits[sample] > shortest["digits"].to_numpy()).any())


@dataclass(frozen=True)
class _PrintFormat:
    """A format's limits: significant digits as in %g, or decimal places as in %f."""

    digits: int | None = None
    places: int | None = None

    def last_place(self, values: _Decimals) -> Doubles:
        """The last decimal place that the format prints of each value. NaN if it is unlimited."""
        last = np.full(len(values.size), np.nan)
        if self.digits is not None and values.max_digits <= self.digits:
            last = np.where(values.digits > 0, values.places - values.digits + self.digits, last)
        max_places = values.max_places
        if self.places is not None and max_places is not None and max_places <= self.places:
            last = np.where(values.positional, np.fmin(last, self.places), last)
        return last

    def __str__(self) -> str:
        if self.places is None:
            return f"{self.digits} significant digits"
        return f"{self.places} decimal places"


@dataclass
class PrecisionCheck:
    """Looks for a format with too few digits in one file, block by block."""

    catalogue: Catalogue
    is_json: bool = False
    _format: _PrintFormat | None = None
    _lanes: int = 0
    _ambiguous: int = 0

    @property
    def reason(self) -> str:
        name, digits = shown_name(self.catalogue.dtype), _enough_digits(self.catalogue.dtype)
        advice = (
            f"write the file again with {digits} significant digits (%.{digits}g) or with bits, or "
            f"give --round-float64 to take each decimal as its nearest {name}"
        )
        if self.is_json and self._format and self._format.places:
            advice = f"pandas' to_json loses small values, so use its to_parquet; or {advice}"
        return f"{self._format} are too few digits to tell {name}s apart here: {advice}"

    def ambiguous_lanes(self, rows: pl.DataFrame, lanes: Lanes) -> Mask:
        """The lanes with a value that several floats would have been printed as."""
        self._lanes += len(lanes)
        names, catalogue = (*OPERAND_COLUMNS, "out_bits"), self.catalogue
        ambiguous, dtype = np.zeros(len(lanes), bool), catalogue.dtype
        if not any(f"{name}/number" in rows.columns for name in names):
            return ambiguous
        every_bits = (*lanes.operand_bits, lanes.out_bits)
        are_float32 = (*(operand_widths(catalogue, lanes) == F32.width), np.zeros_like(ambiguous))
        columns = {
            name: _Decimals.of(rows, name, bits, dtype, is_float32)
            for name, bits, is_float32 in zip(names, every_bits, are_float32, strict=True)
            if f"{name}/number" in rows.columns
        }
        if self.is_json and _is_from_pandas(columns.values()):
            self._format = _PrintFormat(places=_PANDAS_PLACES)
        elif "out_bits" in columns:
            found = _format_of(columns["out_bits"], catalogue, lanes)
            self._format = found or _zero_padded_format(columns.values()) or self._format
        if self._format is None:
            return ambiguous
        doubtful, is_lost = ambiguous.copy(), ambiguous.copy()
        large_error = max(_LARGE_ERROR, 2 * dtype.epsilon)
        for values in columns.values():
            last = self._format.last_place(values)
            is_shared = _distance_to_neighbour(values) <= 0.5 * 10.0**-last
            doubtful |= is_shared
            is_lost |= 10.0**-last > large_error * np.abs(values.number)
            is_round = (values.places - values.zeros < last - 1) | (values.digits == 1)
            ambiguous |= is_shared & values.inexact & ~is_round
        # A round number, such as 0.0, 0.5 or 1e-10, is accepted, unless its lane then seems wrong
        # in a way that the printing could explain.
        rest = np.flatnonzero(doubtful & ~ambiguous)
        right = estimate_outputs(catalogue, lanes[rest])[0]
        is_near = np.isclose(dtype.values(lanes.out_bits[rest]), right, rtol=large_error, atol=0)
        ambiguous[rest] = seem_wrong(catalogue, lanes[rest])[0] & (is_near | is_lost[rest])
        self._ambiguous += int(ambiguous.sum())
        return ambiguous

    def finish(self) -> None:
        if 2 * self._ambiguous > self._lanes:
            raise InputError(f"in {self._ambiguous:,} of its {self._lanes:,} lanes, {self.reason}")


def _enough_digits(dtype: FloatFormat) -> int:
    """The significant digits that tell any two floats apart: 9 for float32, and 5 for f16."""
    return math.ceil(dtype.precision * math.log10(2)) + 1


def _sizes_around(dtype: FloatFormat, bits: Bits) -> list[Doubles]:
    """The size of each float, of the one below it (-inf under zero) and of the one above it."""
    size, one = bits & dtype.magnitude_mask, np.uint32(1)
    below = np.where(size > 0, dtype.values(size - one), -np.inf)
    return [dtype.values(size), below, dtype.values(size + one)]


def _is_from_pandas(columns: Collection[_Decimals]) -> bool:
    """Other writers of JSON give the digits that a value needs, and a small value an exponent."""
    places = [values.max_places for values in columns]
    if any(most is None or most > _PANDAS_PLACES for most in places):
        return False
    return any(
        (values.inexact & (values.places == _PANDAS_PLACES) & (values.digits > 9)).any()
        or (values.inexact & values.positional & (np.abs(values.number) < 1e-6)).any()
        for values in columns
    )


def _format_of(outputs: _Decimals, catalogue: Catalogue, lanes: Lanes) -> _PrintFormat | None:
    """The format that limits these outputs, if there is evidence of one."""
    digits = outputs.max_digits
    is_short = digits < _enough_digits(catalogue.dtype)
    found = _PrintFormat(digits if is_short else None, _fixed_places(outputs))
    if found == _PrintFormat():
        return None
    last = found.last_place(outputs)
    if outputs.has_needless_digits(outputs.places == last):
        return found
    # The chance that a float has a decimal this short is its gap over the last place's unit.
    with np.errstate(invalid="ignore"):  # Past an infinity there is no gap.
        chance = (outputs.above - outputs.size) * 10.0**last
    sample = np.flatnonzero(outputs.inexact & (chance < 1))[:_SAMPLE_SIZE]
    wrong, known = seem_wrong(catalogue, lanes[sample])
    sample = sample[wrong | (~known & (digits >= 5))]
    distinct = sample[np.unique(outputs.size[sample], return_index=True)[1]]
    # A few very short outputs were probably typed by hand, so they are accepted. C and C++ print
    # six digits by default, so less evidence is needed for that length.
    least, limit = (2, 1e-3) if digits == 6 else (4 if digits >= 4 else 16, 1e-6)
    is_unlikely = np.log(chance[distinct]).sum() < np.log(limit)
    return found if len(distinct) >= least and is_unlikely else None


def _zero_padded_format(columns: Collection[_Decimals]) -> _PrintFormat | None:
    """Recognise %f: every value has the same places, and some are padded, as 2.000000 is."""
    places = np.concatenate([values.places for values in columns])
    stated = np.unique(places[~np.isnan(places)])
    if len(stated) == 1 and stated[0] >= 4 and any((values.zeros >= 3).any() for values in columns):
        return _PrintFormat(places=int(stated[0]))
    return None


def _fixed_places(outputs: _Decimals) -> int | None:
    """The number of places, if values of different sizes all have it. Zeros may be left off."""
    places = outputs.max_places
    inexact = outputs.places[outputs.inexact & outputs.positional]
    if places is None or not len(inexact) or np.mean(inexact >= places - 1) < 0.8:
        return None
    lengths = outputs.digits[outputs.places == places]
    return places if len(lengths) and lengths.min() < lengths.max() else None


def _distance_to_neighbour(values: _Decimals) -> Doubles:
    """The distance from each decimal to its second nearest float."""
    size = np.abs(values.number)
    distance: Doubles = np.minimum(values.above - size, size - values.below)
    return distance
