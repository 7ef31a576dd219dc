"""Columns that give a row's float type or rounding mode. Rows that cannot be judged are skipped."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from ...floats import F32, FORMATS
from ..decoding import UNDECODABLE
from ..type_names import format_in

#: The types of the rows of an integer kernel, which belong to a float32 run.
_INT32 = re.compile(r"(np|numpy|torch)?u?int32")
_OTHER_TYPE = re.compile(
    r"(np|numpy|torch|mldtypes)?((float|fp|f|binary)(8|64|80|128)|(long)?double"
    r"|((float|fp|f)[468])?e[2-8]m[0-4][a-z0-9]*)"
)

# The names of C, OpenCL, CUDA, MPFR, RISC-V, SoftFloat, SPIR-V and IEEE 754, without punctuation.
_MODE = "(fe|mpfr|mmround|softfloatround|round(ing)?(mode)?)?r?(to|towards?)?({})"
_NEAREST = re.compile(
    _MODE.format(r"(near(est)?)?(ties?|half)?(to)?even|near(est)?|n|ne|te|tne|ndn|default")
)
_DIRECTED = re.compile(
    _MODE.format(
        r"[udzpma]|t[zpn]|nd[udza]a?|na|dn|mm|(up|down)(wards?)?|zero|odd|min|max|minmag"
        r"|(pos(itive)?|neg(ative)?|plus|minus)(inf(inity)?)?|inf(inity)?|ceil(ing)?|floor"
        r"|trunc(ate)?|chop|nearmaxmag|(near(est)?)?(ties?|half)?(to)?(away(fromzero)?|up|down)"
    )
)
#: The beginnings of names that must be modes. `up`, `max` and `default` could be something else.
_UNMISTAKABLE = re.compile("r|fe|mpfr|to|near|ties")

_TYPE_HEADINGS = ("type", "datatype", "precision", "prec", "format", "fmt")
_MODE_HEADING = re.compile(r"(fp|fe)?(round(ing)?|rnd|r)(mode|dir|direction)|rounding|rnd|frm")
_MAYBE_MODE_HEADING = re.compile(r".*(round|rnd).*|.*mode|rm|rc|dir|direction|fenv")


class _Exclusion(NamedTuple):
    """Why a row is skipped, or why it is set aside. If both are None, the row is a lane."""

    skipped: str | None = None
    reason: str | None = None


@dataclass
class RowFilter:
    """A column of float types or rounding modes.

    A heading such as `mode` or `type` is not certain to be one, so the cells decide.
    """

    heading: str
    is_type: bool
    is_certain: bool

    @classmethod
    def of(cls, heading: str) -> Self | None:
        word = _word(heading)
        if word == "dtype" or word in _TYPE_HEADINGS:
            return cls(heading, is_type=True, is_certain=word == "dtype")
        if (certain := _MODE_HEADING.fullmatch(word)) or _MAYBE_MODE_HEADING.fullmatch(word):
            return cls(heading, is_type=False, is_certain=bool(certain))
        return None

    def keeps(self, cells: pl.Series) -> pl.Series:
        return ~cells.fill_null("").is_in(list(self._exclusions(cells)))

    def dtypes(self, cells: pl.Series) -> pl.Series:
        """The name of the format in each cell, or null."""
        names = {text: name for text in self._distinct(cells) if (name := _dtype_name(text))}
        return cells.replace_strict(names, default=None, return_dtype=pl.Enum(list(FORMATS)))

    def applied(self, fields: pl.DataFrame, name: str, skipped: Counter[str]) -> pl.DataFrame:
        """Drop and count the skipped rows. Give a `reason` to rows whose cell is not understood."""
        exclusions = self._exclusions(fields[name])
        cell = pl.col(name).fill_null("")
        skips = {text: v.skipped for text, v in exclusions.items() if v.skipped}
        reasons = {text: v.reason for text, v in exclusions.items() if v.reason}
        is_skipped = cell.is_in(list(skips)) & pl.col("reason").is_null()
        for text, count in fields.filter(is_skipped).group_by(name).len().sort(name).rows():
            skipped[skips[text]] += count
        reason = cell.replace_strict(reasons, default=None, return_dtype=pl.String)
        return fields.filter(~is_skipped).with_columns(reason=pl.coalesce("reason", reason))

    def _distinct(self, cells: pl.Series) -> pl.Series:
        if not self.is_certain:  # It may hold a measurement, such as `rounding_error`.
            cells = cells.filter(cells.str.contains(r"[a-df-zA-DF-Z]|^\s*\d\s*$"))
            cells = cells.filter(~cells.str.contains("0[xX]"))
        return cells.fill_null("").unique()

    def _exclusions(self, cells: pl.Series) -> dict[str, _Exclusion]:
        """The exclusion for each distinct cell whose rows are not lanes."""
        words = {text: _word(text) for text in self._distinct(cells)}
        exclusions = self._types(words) if self.is_type else self._modes(words)
        return {text: exclusion for text, exclusion in exclusions.items() if any(exclusion)}

    def _types(self, words: dict[str, str]) -> dict[str, _Exclusion]:
        reason = "expected a float type, such as float32"
        unclear = _Exclusion(reason=reason if self.is_certain else None)
        return {
            text: _Exclusion(f"of type {text.strip()}") if _OTHER_TYPE.fullmatch(word) else unclear
            for text, word in words.items()
            if not _dtype_name(text)
        }

    def _modes(self, words: dict[str, str]) -> dict[str, _Exclusion]:
        stated = set(words.values()) - {""}
        modes = {word for word in stated if _NEAREST.fullmatch(word) or _DIRECTED.fullmatch(word)}
        self.is_certain |= any(map(_UNMISTAKABLE.match, modes))
        is_numbered = _word(self.heading) in ("mode", "rm", "rc") and len(stated) > 1
        is_numbered &= stated <= set("01234")
        if not (self.is_certain or is_numbered or modes == stated):
            return {}
        unclear = _Exclusion(
            reason=f"expected a rounding mode by name, such as RN, RZ, RU or RD, under "
            f"{self.heading.strip()!r}. Rename that column if it holds something else"
        )
        return {
            text: _Exclusion(f"of rounding mode {text.strip()}") if word in modes else unclear
            for text, word in words.items()
            if word and not _NEAREST.fullmatch(word)
        }


def _dtype_name(text: str) -> str | None:
    dtype = F32 if _INT32.fullmatch(_word(text)) else format_in(text)
    return dtype.name if dtype and UNDECODABLE not in text else None


def _word(text: str) -> str:
    """Lower case without punctuation. Undecodable text stays, since an empty mode means RN."""
    return re.sub(rf"[^\w{UNDECODABLE}]|_", "", text.lower())
