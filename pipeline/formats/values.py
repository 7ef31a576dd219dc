"""Values as files write them: bit patterns in hex, hex floats and decimals.

Bare digits, such as 40400000, could be any of three things. They are read as the user says, or as
the rest of their column shows; never by a guess.
"""

from dataclasses import dataclass, field

import polars as pl

from ..exceptions import InputError
from ..floats.bits import INFINITY, MAGNITUDE, QUIET_NAN, SIGN
from ..floats.text import parse_float
from .reading import Notation

_BITS = r"^0x0*[0-9a-f]{1,8}$"
_HEX_FLOAT = r"^[+-]?0x([0-9a-f]{1,64}\.?[0-9a-f]{0,64}|\.[0-9a-f]{1,64})p[+-]?[0-9]{1,4}$"
_DECIMAL = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,4})?|inf|infinity|nan)$"
_BARE = r"^[0-9a-f]+$"
_SMALL_WHOLE = r"^(0+|[1-9][0-9]{0,5})$"

_SETTLE = "--values hex (bits), --values decimal (a number) or --values uint (bits in decimal)"
_UNREADABLE = "expected {} as bits (0x3f800000), a hex float (0x1.8p1) or a decimal (1.5)"


@dataclass
class Column:
    """One column of values, and what has been seen in it so far."""

    #: For messages: `an operand` or `the output`.
    what: str
    notation: Notation | None = None
    #: Whether its heading says that it holds bit patterns.
    holds_bits: bool = False
    #: Whether its format says that eight bare digits are hex.
    vouched_hex: bool = False
    #: Whether 1,234 has a decimal comma, as it does where cells are parted by semicolons.
    decimal_comma: bool = False

    has_0x: bool = False
    has_bare_hex: bool = False
    has_decimals: bool = False
    #: How bare digits have been read, on the evidence so far.
    inferred: str | None = None
    #: How many digits follow the point of its decimals; None for one with an exponent.
    places: set[int | None] = field(default_factory=set)
    #: The count of decimals with a fraction, by their significant digits.
    digits: dict[int, int] = field(default_factory=dict)

    def cleaned(self, text: pl.Series) -> pl.Series:
        text = text.str.to_lowercase().str.replace_all("\u2212", "-", literal=True)
        has_comma = text.str.contains(r"^[+-]?[0-9]+,[0-9]+(e[+-]?[0-9]+)?$")
        if not self.decimal_comma:
            has_comma &= ~text.str.contains(r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$")
        text = text.str.replace(",", ".", literal=True).zip_with(has_comma, text)
        return text.str.replace(r"^([+-]?[0-9]*\.[0-9]*(?:e[+-]?[0-9]+)?)f$", "${1}")

    def observe(self, text: pl.Series) -> None:
        bare, decimal = text.str.contains(_BARE), text.str.contains(_DECIMAL)
        self.has_0x |= text.str.contains(_BITS).any()
        self.has_bare_hex |= (bare & ~decimal & (text.str.len_bytes() == 8)).any()
        self.has_decimals |= (decimal & ~bare).any()
        figures = text.filter(decimal & text.str.contains(".", literal=True))
        self.places.update(figures.str.extract(r"\.([0-9]*)$").str.len_bytes().unique())
        figures = figures.str.replace_all(r"e.*|[^0-9]", "").str.strip_chars_start("0")
        for digits, count in figures.str.len_bytes().rename("").value_counts().iter_rows():
            self.digits[digits] = self.digits.get(digits, 0) + count

    @property
    def looks_rounded(self) -> bool:
        """Most float32s need 8 or 9 digits, so many that stop at 5 to 7 were printed short."""
        most = max(self.digits, default=0)
        return 5 <= most <= 7 and self.digits[most] >= 8

    @property
    def looks_fixed(self) -> bool:
        """Printed with %f, which leaves small values few digits."""
        is_fixed = len(self.places) == 1 and self.places.isdisjoint({None, 0, 1, 2})
        return (
            is_fixed and sum(self.digits.values()) >= 8 and min(self.digits.keys() - {0} or {9}) < 8
        )

    def require_consistent(self) -> None:
        """A file is read in blocks, and a later one may overturn what an earlier one showed."""
        against = {"hex": self.has_decimals, "decimal": self.has_bare_hex or self.has_0x}
        if self.inferred and against[self.inferred]:
            raise InputError(
                f"bare digits for {self.what} look like {self.inferred} at first, but later "
                f"values do not: give {_SETTLE}"
            )

    def parse(self, cells: pl.DataFrame, file_has_bare_hex: bool) -> pl.DataFrame:
        """`bits`, or a `reason`, from `line`, the cleaned `text`, and whether it `is_integer`."""
        text, is_integer = pl.col("text"), pl.col("is_integer")
        is_bare = text.str.contains(_BARE) & ~text.str.contains("^0+$")
        bare = self._bare_notation(cells.filter(is_bare), file_has_bare_hex)
        is_whole = text.str.contains("^-?[0-9]+$")
        cells = cells.with_columns(
            form=pl.when(text.str.contains(_BITS))
            .then(pl.lit("0x"))
            .when(is_bare)
            .then(pl.coalesce(bare, pl.lit("ambiguous")))
            .when(is_whole & (self.notation == "uint"))
            .then(pl.lit("uint"))
            .otherwise(pl.lit("decimal"))
        )
        form = pl.col("form")
        is_decimal = (form == "decimal") & text.str.contains(_DECIMAL)
        # A spreadsheet makes 4.04E+07 of 40400000, and a data frame 1077936128.0 of an integer.
        number = text.cast(pl.Float64, strict=False)
        may_be_bits = (number == number.floor()) & number.is_between(1e5, 2**32)
        if self.notation != "decimal" and self.holds_bits:
            is_mangled = is_decimal & ~text.str.contains("^0+$")
        else:
            is_mangled = (
                is_decimal & may_be_bits & (self.notation in ("hex", "uint") or self.has_bare_hex)
            )
        is_decimal &= ~is_mangled
        hex_floats = cells["text"].filter(cells["text"].str.contains(_HEX_FLOAT)).unique()
        rounded = {word: parse_float(word) for word in hex_floats}
        finite = {word: bits for word, bits in rounded.items() if bits & MAGNITUDE < INFINITY}
        bits = (
            pl.when(form.is_in(["0x", "hex"]))
            .then(
                text.str.strip_prefix("0x").str.to_integer(base=16, dtype=pl.UInt32, strict=False)
            )
            .when(((form == "uint") & is_whole) | (is_decimal & is_integer))
            .then(_integer_bits(text))
            .when(is_decimal)
            .then(_float_bits(text))
            .when(~is_integer)
            .then(text.replace_strict(finite, default=None, return_dtype=pl.UInt32))
        )
        reason = (
            pl.when(text.is_null() | pl.col("bits").is_not_null())
            .then(None)
            .when(form == "ambiguous")
            .then(pl.lit(f"expected {self.what} with 0x or a decimal point, or else {_SETTLE}"))
            .when(is_mangled)
            .then(pl.lit(f"expected {self.what} as bits; found a decimal (see --values decimal)"))
            .when(is_integer)
            .then(pl.lit(f"expected {self.what} as bits (0x00000003) or a whole number of 32 bits"))
            .when(is_decimal | text.is_in(list(rounded)))
            .then(pl.lit(f"{self.what} is too large for float32"))
            .otherwise(pl.lit(_UNREADABLE.format(self.what)))
        )
        return cells.with_columns(bits=bits).select("bits", reason=reason)

    def _bare_notation(self, bare: pl.DataFrame, file_has_bare_hex: bool) -> pl.Expr:
        """How to read bare digits; null where that is in doubt. Refuses if the whole column is."""
        is_eight = pl.col("text").str.len_bytes() == 8
        eight_are_hex = (self.vouched_hex or file_has_bare_hex) and not self.has_decimals
        if self.notation:
            return pl.lit(self.notation)
        if self.has_0x or self.vouched_hex or (self.has_bare_hex and self.has_decimals):
            return pl.when(is_eight & eight_are_hex).then(pl.lit("hex"))
        if self.has_bare_hex or (eight_are_hex and bare.filter(~is_eight).is_empty()):
            self.inferred = "hex" if len(bare) else self.inferred
            return pl.lit("hex")
        if not self.has_decimals and len(bare):
            could_be_bits = self.holds_bits or file_has_bare_hex
            doubtful = bare.filter(~pl.col("text").str.contains(_SMALL_WHOLE) | could_be_bits)
            if len(doubtful):
                line, text = doubtful.select("line", "text").row(0)
                raise InputError(f"line {line}: {text} is ambiguous: give {_SETTLE}")
            self.has_decimals = True
        self.inferred = "decimal" if len(bare) else self.inferred
        return pl.lit("decimal")


def _integer_bits(text: pl.Expr) -> pl.Expr:
    number = text.cast(pl.Float64, strict=False)
    fits = (number == number.floor()) & number.is_between(-(2**31), 2**32 - 1)
    return (pl.when(fits).then(number).cast(pl.Int64) % 2**32).cast(pl.UInt32)


def _float_bits(text: pl.Expr) -> pl.Expr:
    """Rounded once, straight to float32. Null for a number that is too large."""
    unsigned = text.str.strip_chars_start("+-")
    magnitude = unsigned.cast(pl.Float32, strict=False).reinterpret(dtype=pl.UInt32)
    magnitude = (
        pl.when(unsigned == "nan")
        .then(pl.lit(QUIET_NAN, pl.UInt32))
        .when((magnitude < INFINITY) | unsigned.str.starts_with("inf"))
        .then(magnitude)
    )
    return pl.when(text.str.starts_with("-")).then(magnitude | SIGN).otherwise(magnitude)
