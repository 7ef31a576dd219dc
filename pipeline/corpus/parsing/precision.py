"""Finding decimals that were printed with too few digits to tell float32s apart.

No one value shows it: 0.841471 is what %g makes of sixteen float32s, and is also the shortest
decimal of one of them. A column of outputs does show it, in either of two ways. It may hold values
that are longer than their shortest decimals, so that a format must have set their length. Or it
may hold too many short ones, among the outputs that seem wrong, for that to be chance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ..exceptions import InputError
from ..floats import F32, Bits, Doubles, Mask
from ..lanes import Lanes
from ..lanes.batch import OPERAND_COLUMNS
from .decimals import WRITTEN, written
from .estimates import estimated, seem_wrong

_SAMPLE = 4096
#: A relative error that the loss of a few last digits does not explain.
_FAR = 1e-3
#: What `DataFrame.to_json` keeps unless told otherwise. It uses exponents only outside this range.
_PANDAS_PLACES, _PANDAS_RANGE = 10, (1e-15, 1e15)
_ADVICE = (
    "write the file again with 9 significant digits (%.9g) or with bits, or give "
    "--round-float64 to take each decimal as its nearest float32"
)


@dataclass(frozen=True)
class _Decimals:
    """One column's values, as `decimals.written` gives them. All are NaN for any other cell."""

    bits: Bits
    number: Doubles
    digits: Doubles
    places: Doubles
    zeros: Doubles
    has_exponent: Doubles

    @classmethod
    def of(cls, rows: pl.DataFrame, name: str, bits: Bits) -> Self:
        parts = (rows[f"{name}/{part}"].cast(pl.Float64).to_numpy() for part in WRITTEN)
        return cls(bits & F32.magnitude_mask, *parts)

    @property
    def inexact(self) -> Mask:
        inexact: Mask = np.abs(np.abs(self.number) - F32.values(self.bits)) > 0
        return inexact

    @property
    def positional(self) -> Mask:
        """The values that a format with a fixed number of places may have written."""
        size = np.abs(self.number)
        in_range = (size == 0) | ((size >= _PANDAS_RANGE[0]) & (size <= _PANDAS_RANGE[1]))
        positional: Mask = in_range | (self.has_exponent == 0)
        return positional & ~np.isnan(size)

    @property
    def most_digits(self) -> int:
        return int(np.nanmax(self.digits, initial=0))

    @property
    def most_places(self) -> int | None:
        """None if some value has an exponent, and so the column has no fixed number of places."""
        positional = self.positional
        if self.has_exponent[positional].any():
            return None
        return int(self.places[positional].max(initial=0))

    def has_needless_digits(self, among: Mask) -> bool:
        """Whether any of these values is longer than its shortest decimal."""
        sample = np.flatnonzero(among & (self.digits >= 5))[:_SAMPLE]
        shortest = written(pl.Series(self.bits[sample].view(np.float32)).cast(pl.String))
        return bool((self.digits[sample] > shortest["digits"].to_numpy()).any())


@dataclass(frozen=True)
class _Format:
    """The most that a format writes: significant digits as in %g, or places as in %f."""

    digits: int | None = None
    places: int | None = None

    def last_place(self, values: _Decimals) -> Doubles:
        """The last place that it would write of each value. NaN where it sets no limit."""
        last = np.full(len(values.bits), np.nan)
        if self.digits is not None and values.most_digits <= self.digits:
            last = np.where(values.digits > 0, values.places - values.digits + self.digits, last)
        most_places = values.most_places
        if self.places is not None and most_places is not None and most_places <= self.places:
            last = np.where(values.positional, np.fmin(last, self.places), last)
        return last

    def __str__(self) -> str:
        if self.places is None:
            return f"{self.digits} significant digits"
        return f"{self.places} decimal places"


@dataclass
class PrecisionCheck:
    """Follows one file, block by block."""

    is_json: bool = False
    _format: _Format | None = None
    _lanes: int = 0
    _unclear: int = 0

    @property
    def reason(self) -> str:
        advice = _ADVICE
        if self.is_json and self._format and self._format.places:
            advice = f"pandas' to_json loses small values, so use its to_parquet; or {advice}"
        return f"{self._format} are too few digits to tell float32s apart here: {advice}"

    def unclear(self, rows: pl.DataFrame, lanes: Lanes) -> Mask:
        """The lanes with a value that several float32s would have been printed as."""
        self._lanes += len(lanes)
        names = (*OPERAND_COLUMNS, "out_bits")
        columns = {
            name: _Decimals.of(rows, name, bits)
            for name, bits in zip(names, (*lanes.operand_bits, lanes.out_bits), strict=True)
            if f"{name}/number" in rows.columns
        }
        unclear = np.zeros(len(lanes), bool)
        if not columns:
            return unclear
        if self.is_json and _is_from_pandas(list(columns.values())):
            self._format = _Format(places=_PANDAS_PLACES)
        elif "out_bits" in columns:
            found = _format_of(columns["out_bits"], lanes) or _padded(list(columns.values()))
            self._format = found or self._format
        if self._format is None:
            return unclear
        doubtful, is_lost = unclear.copy(), unclear.copy()
        for values in columns.values():
            last = self._format.last_place(values)
            is_shared = _distance_to_neighbour(values) <= 0.5 * 10.0**-last
            doubtful |= is_shared
            is_lost |= 10.0**-last > _FAR * np.abs(values.number)
            is_round = (values.places - values.zeros < last - 1) | (values.digits == 1)
            unclear |= is_shared & values.inexact & ~is_round
        # A round number, such as 0.0, 0.5 or 1e-10, is believed unless its lane then seems wrong in
        # a way that the printing could explain.
        rest = np.flatnonzero(doubtful & ~unclear)
        right, outputs = estimated(lanes[rest])[0], F32.values(lanes.out_bits[rest])
        is_near = np.isclose(outputs, right, rtol=_FAR, atol=0)
        unclear[rest] = seem_wrong(lanes[rest])[0] & (is_near | is_lost[rest])
        self._unclear += int(unclear.sum())
        return unclear

    def finish(self) -> None:
        if 2 * self._unclear > self._lanes:
            raise InputError(f"in {self._unclear:,} of its {self._lanes:,} lanes, {self.reason}")


def _is_from_pandas(columns: list[_Decimals]) -> bool:
    """Other writers of JSON give the digits that a value needs, and a small value an exponent."""
    places = [values.most_places for values in columns]
    if any(most is None or most > _PANDAS_PLACES for most in places):
        return False
    return any(
        (values.inexact & (values.places == _PANDAS_PLACES) & (values.digits > 9)).any()
        or (values.inexact & values.positional & (np.abs(values.number) < 1e-6)).any()
        for values in columns
    )


def _format_of(outputs: _Decimals, lanes: Lanes) -> _Format | None:
    """The format that limits these outputs, if there is evidence of one."""
    digits = outputs.most_digits
    found = _Format(digits if digits < 9 else None, _fixed_places(outputs))
    if found == _Format():
        return None
    last = found.last_place(outputs)
    if outputs.has_needless_digits(outputs.places == last):
        return found
    # A float32 has a decimal this short only with a chance of its gap over the last place's unit.
    gap = F32.values(outputs.bits + np.uint32(1)) - F32.values(outputs.bits)
    chance = gap * 10.0**last
    sample = np.flatnonzero(outputs.inexact & (chance < 1))[:_SAMPLE]
    wrong, known = seem_wrong(lanes[sample])
    sample = sample[wrong | (~known & (digits >= 5))]
    distinct = sample[np.unique(outputs.bits[sample], return_index=True)[1]]
    # A few very short outputs are what people type, and are taken at their word. Six digits are
    # what C and C++ print unless told otherwise, so less evidence is needed for those.
    least, limit = (2, 1e-3) if digits == 6 else (4 if digits >= 4 else 16, 1e-6)
    is_unlikely = np.log(chance[distinct]).sum() < np.log(limit)
    return found if len(distinct) >= least and is_unlikely else None


def _padded(columns: list[_Decimals]) -> _Format | None:
    """%f, if every value has the same places and some, like 2.000000, are padded to have them."""
    places = np.concatenate([values.places for values in columns])
    stated = np.unique(places[~np.isnan(places)])
    if len(stated) == 1 and stated[0] >= 4 and any((values.zeros >= 3).any() for values in columns):
        return _Format(places=int(stated[0]))
    return None


def _fixed_places(outputs: _Decimals) -> int | None:
    """The number of places, if values of different sizes all have it. Zeros may be left off."""
    places = outputs.most_places
    inexact = outputs.places[outputs.inexact & outputs.positional]
    if places is None or not len(inexact) or np.mean(inexact >= places - 1) < 0.8:
        return None
    lengths = outputs.digits[outputs.places == places]
    return places if len(lengths) and lengths.min() < lengths.max() else None


def _distance_to_neighbour(values: _Decimals) -> Doubles:
    """From each decimal to the second nearest float32."""
    size, bits = np.abs(values.number), values.bits
    above = F32.values(bits + np.uint32(1)) - size
    below = np.where(bits > 0, size - F32.values(bits - np.uint32(1)), np.inf)
    distance: Doubles = np.minimum(above, below)
    return distance
