"""Values as files write them: bit patterns in hex, hex floats and decimals.

Bare digits, such as 40400000, could be bits in hex, bits in decimal, or a number. They are read as
the user says, or as the rest of their column shows. They are never guessed at.
"""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from ...exceptions import InputError
from ...floats import F32, FloatFormat
from ..reading import Notation, Reading
from ..type_names import shown_name
from . import narrowing
from .wider_values import require_exact, rounding_advice, without_wider_decimals

#: Stands for a value that a lane needs and that its table leaves empty.
EMPTY = "null"

#: The type of a column in a binary file. A float of one of our formats comes as its bits' digits.
StoredType = FloatFormat | Literal["float64", "integer"]

_BITS = r"^0x0*[0-9a-f]{1,8}$"
_WIDE_BITS = r"^(0x)?[0-9a-f]{16}$"
_HEX_FLOAT = r"^[+-]?0x([0-9a-f]{1,64}\.?[0-9a-f]{0,64}|\.[0-9a-f]{1,64})p[+-]?[0-9]{1,4}$"
_DECIMAL = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,4})?|inf|infinity|nan)$"
_BARE = r"^[0-9a-f]+$"
_WHOLE = r"^-?[0-9]+$"
_NEGATIVE = r"^-0*[1-9][0-9]*$"
_GROUPED = r"^[+-]?[0-9]{1,3}([,\s][0-9]{3}|\.[0-9]{3}[.,])"
#: For each width, the whole numbers that are too small to be the bits of a normal float.
_SMALL_WHOLE = {
    width: rf"^-?(0+|[1-9][0-9]{{0,{digits - 1}}})$"
    for width, digits in {32: 6, 16: 2, 8: 1}.items()
}
#: How R, spreadsheets, databases and Microsoft's C library write missing values, NaN and infinity.
_OTHER_SPELLINGS = {
    **dict.fromkeys(("na", "n/a", "#n/a", "<na>", "none", "\\n"), EMPTY),
    **{f"{sign}nan({kind})": f"{sign}nan" for sign in ("", "-") for kind in ("ind", "snan")},
    **{f"{sign}\u221e": f"{sign}inf" for sign in ("", "+", "-")},
}

_VALUES_ADVICE = (
    "--values hex (bits), --values decimal (a number) or --values uint (bits as a signed or "
    "unsigned integer)"
)
_UNREADABLE = "expected {} as bits ({:#x}), a hex float (0x1.8p1) or a decimal (1.5)"
_NO_REASON = pl.lit(None, pl.String)


@dataclass
class Column:
    """One column's values of one format, and what has been seen of them so far."""

    #: One of `VALUE_COLUMNS`.
    name: str
    reading: Reading
    #: An int32 counts as a float32 here, since it has as many bits.
    dtype: FloatFormat
    notation: Notation | None = None
    stored: StoredType | None = None
    #: Whether its heading says that it holds bit patterns.
    holds_bits: bool = False
    #: Whether its format says that as many bare digits as a value has are hex.
    hex_by_default: bool = False
    #: Whether 1,234 has a decimal comma, as it does where semicolons separate the cells.
    decimal_comma: bool = False
    #: For messages: the values that pandas writes as empty cells in this format.
    left_empty: str = "NaN"
    #: Why its stored type cannot hold floats of this format, if it cannot.
    unfit: str | None = None

    has_0x: bool = False
    has_bare_hex: bool = False
    has_decimals: bool = False
    has_signs: bool = False
    #: Whether it has whole numbers that are negative, or too long for hex.
    has_integers: bool = False
    #: How bare digits have been read, on the evidence so far.
    inferred: Notation | None = None

    @property
    def what(self) -> str:
        return "the output" if self.name == "out_bits" else "an operand"

    @property
    def _hex_digits(self) -> int:
        return self.dtype.width // 4

    def cleaned(self, text: pl.Series) -> pl.Series:
        """Normalise case, minus signs, decimal commas, C's `f` suffix and `_OTHER_SPELLINGS`."""
        text = text.str.to_lowercase()
        if not text.str.contains(r"[^0-9a-fx.+-]|\..*f$").any():
            return text
        text = text.str.replace_all("\u2212", "-", literal=True).replace(_OTHER_SPELLINGS)
        has_comma = text.str.contains(r"^[+-]?[0-9]+,[0-9]+(e[+-]?[0-9]+)?$")
        if not self.decimal_comma:
            has_comma &= ~text.str.contains(r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$")
        text = text.str.replace(",", ".", literal=True).zip_with(has_comma, text)
        return text.str.replace(r"^([+-]?[0-9]*\.[0-9]*(?:e[+-]?[0-9]+)?)f$", "${1}")

    def observe(self, text: pl.Series) -> None:
        bare, decimal = text.str.contains(_BARE), text.str.contains(_DECIMAL)
        negative = text.str.contains(_NEGATIVE)
        is_whole_hex = text.str.len_bytes().is_in([self._hex_digits, 8, 16])
        self.has_0x |= text.str.contains(_BITS).any()
        self.has_bare_hex |= (bare & ~decimal & is_whole_hex).any()
        self.has_decimals |= (decimal & ~bare & ~negative).any()
        self.has_signs |= negative.any()
        self.has_integers |= text.str.contains(
            rf"^(-[1-9][0-9]*|[1-9][0-9]{{{self._hex_digits},9}})$"
        ).any()
        self.require_consistent()

    def require_consistent(self) -> None:
        """Refuse the file if a later block contradicts how earlier bare digits were read."""
        against = {
            "hex": self.has_decimals or self.has_signs,
            "decimal": self.has_bare_hex or self.has_0x,
            "uint": self.has_bare_hex,
        }
        if self.inferred and against[self.inferred]:
            raise InputError(
                f"bare digits for {self.what} look like {self.inferred} at first, but later "
                f"values do not: give {_VALUES_ADVICE}"
            )

    def parse(self, cells: pl.DataFrame, file_has_bare_hex: bool) -> pl.DataFrame:
        """Give each cell's `bits` or a `reason`, and `DIGIT_COLUMNS` if there are decimals.

        A cell has its `line`; its cleaned `text`; whether its kernel has an integer there
        (`is_integer`) or any whole number (`is_whole`); and whether it `may_be_cut`.
        """
        if cells["text"].is_null().all():
            return cells.select(bits=pl.col("text").cast(pl.UInt32), reason="text")
        if self.unfit and not cells.filter(pl.col("text").is_not_null())["is_integer"].all():
            raise InputError(self.unfit)
        if isinstance(self.stored, FloatFormat):
            return self._floats(cells, self.stored)
        dtype, advice = self.dtype, rounding_advice(self.dtype)
        text, form, is_integer = pl.col("text"), pl.col("form"), pl.col("is_integer")
        cells = self._with_forms(cells, file_has_bare_hex)
        is_decimal, is_mangled = pl.col("is_decimal"), pl.col("is_mangled")
        hex_floats = cells["text"].filter(cells["text"].str.contains(_HEX_FLOAT)).unique()
        rounded = {word: narrowing.from_hex_float(dtype, word) for word in hex_floats}
        rounds = self.reading.round_float64
        fitting = {
            word: bits
            for word, bits in rounded.items()
            if rounds or bits & dtype.magnitude_mask <= dtype.largest_bits
        }
        hex_digits = text.str.strip_prefix("0x")
        bits: pl.Expr = (
            pl.when(form.is_in(["0x", "hex"]))
            .then(hex_digits.str.to_integer(base=16, dtype=pl.UInt32, strict=False))
            .when(((form == "uint") & text.str.contains(_WHOLE)) | (is_decimal & is_integer))
            .then(_integer_bits(text.cast(pl.Float64, strict=False), dtype.width))
            .when(is_decimal)
            .then(self._float_bits(cells["text"]))
            .when(~is_integer)
            .then(text.replace_strict(fitting, default=None, return_dtype=pl.UInt32))
        )
        is_wide = text.str.contains(_WIDE_BITS) & (text.str.starts_with("0x") | (form == "hex"))
        if rounds:
            wide = hex_digits.str.to_integer(base=16, dtype=pl.UInt64, strict=False)
            doubles = cells.select(wide.reinterpret(dtype=pl.Float64)).to_series()
            narrowed = narrowing.from_doubles(dtype, doubles)
            bits = pl.coalesce(bits, pl.when(is_wide & ~is_integer).then(narrowed))
        cells = cells.with_columns(bits=self._or_nan(bits))
        wider = f"so may be {'float64' if dtype == F32 else 'of a wider format'}"
        reason = (
            self._reason_if_missing()
            .when(form == "ambiguous")
            .then(
                pl.lit(f"expected {self.what} with 0x or a decimal point, or else {_VALUES_ADVICE}")
            )
            .when(text.str.contains(_GROUPED))
            .then(pl.lit(f"expected {self.what} without marks between its thousands"))
            .when(is_mangled)
            .then(pl.lit(f"expected {self.what} as bits; found a decimal (see --values decimal)"))
            .when(is_integer)
            .then(pl.lit(f"expected {self.what} as bits (0x00000003) or a whole number of 32 bits"))
            .when(is_wide)
            .then(pl.lit(f"{self.what} has 16 hex digits, as float64 data has: {advice}"))
            .when(is_decimal | text.is_in(list(rounded)))
            .then(pl.lit(f"{self.what} is too large for {shown_name(dtype)}, {wider}: {advice}"))
            .otherwise(pl.lit(_UNREADABLE.format(self.what, int(dtype.round(1)))))
        )
        cells = cells.with_columns(reason=reason if cells["bits"].has_nulls() else _NO_REASON)
        if rounds:
            return cells.select("bits", "reason")
        return without_wider_decimals(cells, fitting, dtype, self.what, self.stored == "float64")

    def _with_forms(self, cells: pl.DataFrame, file_has_bare_hex: bool) -> pl.DataFrame:
        """Add each cell's `form`, `is_decimal`, and `is_mangled` (bits turned into a decimal)."""
        text = pl.col("text")
        is_bare = text.str.contains(_BARE) & ~text.str.contains("^0+$")
        is_negative = text.str.contains(_NEGATIVE)
        is_small = text.str.contains(_SMALL_WHOLE[self.dtype.width])
        bare = self._bare_notation(cells.filter(is_bare | is_negative), file_has_bare_hex)
        notation = self.notation or self.inferred
        cells = cells.with_columns(
            form=pl.when(text.str.contains(_BITS))
            .then(pl.lit("0x"))
            .when(is_bare)
            .then(pl.coalesce(bare, pl.lit("ambiguous")))
            .when(text.str.contains(_WHOLE) & (notation == "uint"))
            .then(pl.lit("uint"))
            # Among bits in hex, a large negative number may be bits that were printed with %d.
            .when(is_negative & ~is_small & ~pl.col("is_whole"))
            .then(pl.when(bare == "decimal").then(bare).otherwise(pl.lit("ambiguous")))
            .otherwise(pl.lit("decimal"))
        )
        is_decimal = (pl.col("form") == "decimal") & text.str.contains(_DECIMAL)
        # A spreadsheet makes 4.04E+07 of 40400000, and a data frame 1077936128.0 of an integer.
        if self.notation != "decimal" and self.holds_bits:
            is_mangled = is_decimal & ~text.str.contains("^0+$")
        elif self.notation in ("hex", "uint") or self.has_bare_hex:
            size = text.cast(pl.Float64, strict=False).abs()
            least = 1e5 if self.dtype == F32 else 1
            is_mangled = is_decimal & (size == size.floor()) & size.is_between(least, 2**32)
        else:
            is_mangled = pl.lit(False)
        return cells.with_columns(is_decimal=is_decimal & ~is_mangled, is_mangled=is_mangled)

    def _bare_notation(self, bare: pl.DataFrame, file_has_bare_hex: bool) -> pl.Expr:
        """How to read each cell of bare digits, or null if in doubt. Raises if nothing tells."""
        if self.notation:
            return pl.lit(self.notation)
        text = pl.col("text")
        is_full = text.str.len_bytes().is_in([self._hex_digits, 8])
        has_numbers = self.has_decimals or self.has_signs
        file_has_bare_hex &= self.stored is None
        full_are_hex = (self.hex_by_default or file_has_bare_hex) and not has_numbers
        if self.has_0x or self.hex_by_default or (self.has_bare_hex and has_numbers):
            return pl.when(is_full & full_are_hex).then(pl.lit("hex"))
        notation: Notation = "decimal"
        if self.has_bare_hex or (full_are_hex and bare.filter(~is_full).is_empty()):
            notation = "hex"
        elif self.holds_bits and self.has_integers:
            notation = "uint"
        elif not self.has_decimals:
            could_be_bits = self.holds_bits or (file_has_bare_hex and not self.has_signs)
            doubtful = bare.filter(
                ~text.str.contains(_SMALL_WHOLE[self.dtype.width]) | could_be_bits,
                ~(pl.col("is_whole") & self.has_signs),
            )
            if len(doubtful):
                line, found = doubtful.select("line", "text").row(0)
                raise InputError(f"line {line}: {found} is ambiguous: give {_VALUES_ADVICE}")
        self.inferred = notation if len(bare) else self.inferred
        return pl.lit(notation)

    def _floats(self, cells: pl.DataFrame, stored: FloatFormat) -> pl.DataFrame:
        """A float of the run's format keeps its bits. Of any other, the value counts.

        So does a float's value where a kernel has an integer.
        """
        given = cells["text"].cast(pl.UInt32, strict=False)
        number = narrowing.as_float32(stored, given).reinterpret(dtype=pl.Float32).cast(pl.Float64)
        whole = _integer_bits(pl.when(number.abs() <= 2**stored.precision).then(number))
        is_integer = cells["is_integer"] & (not self.holds_bits)
        if stored != self.dtype:
            given = narrowing.from_format(self.dtype, stored, given)
            if not self.reading.round_float64:
                floats = cells.with_columns(bits=given, number=number).filter(~is_integer)
                require_exact(floats, self.dtype, self.what)
        reason = self._reason_if_missing().otherwise(
            pl.lit(
                f"expected {self.what} as a whole number, and a {shown_name(stored)} column holds "
                f"those only up to 2^{stored.precision}: store it as uint32"
            )
        )
        bits = pl.when(is_integer).then(whole).otherwise(given)
        return cells.with_columns(bits=self._or_nan(bits)).select("bits", reason=reason)

    def _float_bits(self, text: pl.Series) -> pl.Expr:
        """Rounded once, straight to the format. Null for a number that is too large."""
        dtype, unsigned = self.dtype, text.str.strip_chars_start("+-")
        magnitude = narrowing.from_decimals(dtype, unsigned, are_doubles=self.stored == "float64")
        is_infinity = unsigned.str.starts_with("inf") & dtype.has_infinity
        fits = (magnitude <= dtype.largest_bits) | is_infinity | self.reading.round_float64
        bits = (
            pl.when(unsigned == "nan")
            .then(pl.lit(dtype.quiet_nan, pl.UInt32))
            .when(fits)
            .then(magnitude)
        )
        return pl.when(text.str.starts_with("-")).then(bits | dtype.sign).otherwise(bits)

    def _or_nan(self, bits: pl.Expr) -> pl.Expr:
        if not self.reading.empty_is_nan:
            return bits
        is_nan = (pl.col("text") == EMPTY) & ~pl.col("is_integer")
        return pl.when(is_nan).then(pl.lit(self.dtype.quiet_nan, pl.UInt32)).otherwise(bits)

    def _reason_if_missing(self) -> "pl.expr.whenthen.ChainedThen":
        """The first branches of every `reason`: for cells that were read, or are empty."""
        text, missing = pl.col("text"), f"{self.what} is missing"
        advice = f"pandas writes {self.left_empty} as an empty cell or a null"
        return (
            pl.when(text.is_null() | pl.col("bits").is_not_null())
            .then(_NO_REASON)
            .when((text == EMPTY) & pl.col("is_integer"))
            .then(pl.lit(missing))
            .when(text == EMPTY)
            .then(pl.lit(f"{missing}. {advice}: give --empty-is-nan to read each as NaN"))
        )


def _integer_bits(number: pl.Expr, width: int = 32) -> pl.Expr:
    """Two's complement. A number that needs more than `width` bits keeps them, up to 32."""
    fits = (number == number.floor()) & number.is_between(-(2**31), 2**32 - 1)
    whole = pl.when(fits).then(number).cast(pl.Int64)
    is_signed = whole.is_between(-(2 ** (width - 1)), -1)
    return pl.when(is_signed).then(whole + 2**width).otherwise(whole % 2**32).cast(pl.UInt32)
