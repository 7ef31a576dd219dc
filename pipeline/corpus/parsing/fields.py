"""Turning the fields of any format into checked lanes.

In a large file nearly every line is well formed, with its values in hex. The readers parse those
in bulk, on the fast path. The other lines arrive here as text, on the slow path, where each is
read in any of the accepted forms or is set aside with a reason.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...catalogue import Catalogue, Kernel
from ...exceptions import InputError
from ...floats import F32, FloatFormat
from ...lanes import MAX_ARITY, Lanes, Signature
from ...lanes.batch import OPERAND_COLUMNS
from ..decoding import ENCODING_ADVICE, UNDECODABLE
from ..names import MAX_NAME_CHARACTERS, canonical_name, check_kernel_count
from ..reading import Reading
from ..widths import are_too_wide, has_32_bits
from .narrow_bits import NarrowBitsCheck
from .plausibility import ConversionCheck, is_cut_output
from .precision import PrecisionCheck
from .values import Column

VALUE_COLUMNS = (*OPERAND_COLUMNS, "out_bits")
MAX_REJECT_CHARACTERS = 4096
SHORT_LAST_VALUE = "the file ends in a value of under 8 digits, which may be cut short"
#: The fast path's result where it takes no lines.
NO_ROWS = pl.DataFrame(schema={"line": pl.Int64, "provenance": pl.String})

_WHOLE_HEX = re.compile("(0[xX])?[0-9a-fA-F]{8}|0[xX][0-9a-fA-F]+")
#: How a spreadsheet labels a row of sums.
_TOTALS = ("Total", "TOTAL", "Totals")
_BAD_NAME = f"expected a kernel's name, of at most {MAX_NAME_CHARACTERS} printable characters"

#: A function from line numbers to a frame of `line` and `text`.
LineTexts = Callable[[pl.Series], pl.DataFrame]


def kernels_among(names: pl.Series, catalogue: Catalogue) -> dict[str, Kernel]:
    """The catalogue's kernels, by the names that a file gives them."""
    return {name: found for name in names.drop_nulls().unique() if (found := catalogue.find(name))}


@dataclass(eq=False)
class FieldParser:
    """Checks a file's lanes of one format, block by block."""

    reading: Reading
    catalogue: Catalogue
    #: Makes the `Column` for one of `VALUE_COLUMNS` and a format.
    make_column: Callable[[str, FloatFormat], Column]
    #: Whether operands that a kernel does not take may be there as zeros or NaNs.
    padded: bool = False
    #: Whether a known kernel's operands may be followed by other fields, as in OBS text.
    appended: bool = False
    is_json: bool = False
    #: Set if nothing says that the lanes are float32.
    narrow_bits: NarrowBitsCheck | None = None
    #: How many lanes have been read.
    lanes: int = 0
    _too_wide: int = 0
    _conversions: ConversionCheck = field(default_factory=ConversionCheck)
    _arities: dict[str, int] = field(default_factory=dict)
    _decimal_marks: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._dtype = dtype = self.catalogue.dtype
        # In a narrow format, an operand's column may also hold a cast's float32s, or int32s.
        keys = [(name, dtype) for name in VALUE_COLUMNS] + [(n, F32) for n in OPERAND_COLUMNS]
        self._columns = {key: self.make_column(*key) for key in keys}
        self._precision = PrecisionCheck(self.catalogue, self.is_json)

    def parse(
        self, fast: pl.DataFrame, fields: pl.DataFrame, texts: LineTexts
    ) -> tuple[pl.DataFrame, Lanes]:
        """A block's good rows, in order, and their lanes.

        `fast` has the fast path's rows: `line`, `kernel`, `lane`, `arity` and the values as bits.
        `fields` has the other rows: `line`; `kernel`, `lane` and the values as text; a `reason`
        if the reader has rejected the line; and `last`, the value that ends a file with no final
        line break. Any other columns of either are passed on.
        """
        rows, bad = fast, []
        if len(fast):
            for column in self._columns.values():
                column.has_0x = True
        if len(fields) or not len(fast):
            read = self._read(fields)
            bad.append(read.select("line", "reason").drop_nulls())
            good = read.filter(pl.col("reason").is_null()).drop("reason")
            if not len(fast):
                rows = good
            elif len(good):
                rows = pl.concat([fast, good], how="diagonal_relaxed").sort("line")
        lanes = self._lanes(rows)
        checks = (
            self._misfit_reason, self._width_reason, self._cut_output_reason,
            self._few_digits_reason,
        )  # fmt: skip
        for check in checks:
            if (reason := check(rows, lanes)) is not None:
                reasons = rows.select("line", reason=reason)
                bad.append(reasons.drop_nulls())
                is_good = reasons["reason"].is_null()
                rows, lanes = rows.filter(is_good), lanes[is_good.to_numpy()]
        if any(map(len, bad)):
            self._set_aside(pl.concat(bad).sort("line"), texts)
        self.lanes += len(rows)
        if self._dtype == F32:
            self._conversions.add(lanes)
        if self.narrow_bits:
            self.narrow_bits.add(lanes)
        return rows, lanes

    def finish(self, is_export: bool) -> None:
        """Make the checks that need the whole file."""
        for column in self._columns.values():
            column.require_consistent()
        if self._too_wide > self.lanes:
            raise InputError(
                f"expected {self._dtype.name} lanes, but {self._too_wide:,} of "
                f"{self._too_wide + self.lanes:,} have values of more than {self._dtype.width} "
                f"bits. Correct the dtype, or write each value's own bits, as "
                f"{int(self._dtype.round(1)):#x} for 1.0."
            )
        self._precision.finish()
        if not is_export:  # An export holds what a device gave, however wrong.
            self._conversions.finish()
        if self.narrow_bits and (warning := self.narrow_bits.warning()):
            self.reading.warnings.append(warning)

    def _set_aside(self, rejects: pl.DataFrame, texts: LineTexts) -> None:
        text = texts(rejects["line"])["text"].str.slice(0, MAX_REJECT_CHARACTERS)
        advice = f". The line has bytes that cannot be decoded: {ENCODING_ADVICE}"
        note = pl.when(text.str.contains(UNDECODABLE)).then(pl.lit(advice)).otherwise(pl.lit(""))
        shown = text.str.replace_all(UNDECODABLE, "\ufffd")
        table = rejects.select("line", text=shown, reason=pl.col("reason") + note).to_arrow()
        self.reading.rejects.extend(table)

    def _read(self, fields: pl.DataFrame) -> pl.DataFrame:
        known = kernels_among(fields["kernel"], self.catalogue)
        lane = pl.col("lane").str.strip_suffix(".0").cast(pl.Int64, strict=False)
        fields = fields.with_columns(
            lane=lane,
            reason=pl.coalesce(
                "reason",
                pl.when(pl.col("kernel").is_null() | pl.col("kernel").is_in(_TOTALS))
                .then(pl.lit("expected a kernel's name"))
                .when(pl.col("lane").is_not_null() & (lane.fill_null(-1) < 0))
                .then(pl.lit("expected a lane number")),
                self._thousands_reason(fields),
            ),
        )
        parsed = self._values(fields, known)
        return fields.with_columns(
            *(
                part.alias(name if part.name == "bits" else f"{name}/{part.name}")
                for name, values in parsed.items()
                for part in values.drop("reason")
            ),
            ends_in_output=pl.col("last") == pl.col("out_bits"),
            arity=pl.sum_horizontal(pl.col(OPERAND_COLUMNS).is_not_null()).cast(pl.UInt8),
            reason=pl.coalesce(
                "reason",
                self._short_hex_reason(known),
                *(values["reason"] for values in parsed.values()),
            ),
        )

    def _values(self, fields: pl.DataFrame, known: dict[str, Kernel]) -> dict[str, pl.DataFrame]:
        """What `Column.parse` makes of each of `VALUE_COLUMNS`."""
        usable, kernels = fields["reason"].is_null(), fields["kernel"].fill_null("")
        texts = {}
        for (name, dtype), column in self._columns.items():
            is_own = usable
            if self._dtype != F32:
                wide = [n for n, kernel in known.items() if _is_wide(kernel, name)]
                is_own = usable & (kernels.is_in(wide) == (dtype == F32))
            text = pl.select(pl.when(is_own).then(fields[name])).to_series()
            texts[name, dtype] = column.cleaned(text)
            column.observe(texts[name, dtype].drop_nulls())
        has_bare_hex = any(column.has_bare_hex for column in self._columns.values())
        has_others = bool(self.lanes or usable.sum() > 1)
        parsed: dict[str, pl.DataFrame] = {}
        for (name, dtype), column in self._columns.items():
            whole = {n: kernel for n, kernel in known.items() if _is_whole(kernel, name)}
            integers = [n for n, k in whole.items() if name != "out_bits" or not k.whole_float]
            cells = fields.select(
                "line",
                text=texts[name, dtype],
                is_integer=kernels.is_in(integers),
                is_whole=kernels.is_in(list(whole)),
                may_be_cut=(pl.col("last") == pl.col(name)) & has_others,
            )
            values = column.parse(cells.fill_null(False), has_bare_hex)
            parsed[name] = _merged(parsed[name], values) if name in parsed else values
        return parsed

    def _width_reason(self, rows: pl.DataFrame, lanes: Lanes) -> pl.Expr | None:
        is_too_wide = are_too_wide(self.catalogue, lanes)
        if not is_too_wide.any():
            return None
        self._too_wide += int(is_too_wide.sum())
        reason = (
            f"expected {self._dtype.name} values, which have {self._dtype.width} bits; found more"
        )
        return pl.when(pl.Series(is_too_wide)).then(pl.lit(reason))

    def _thousands_reason(self, fields: pl.DataFrame) -> pl.Expr:
        """The reason to set aside 1.024 in a file that has decimal commas, or the reverse."""
        values = pl.col(VALUE_COLUMNS)

        def anywhere(found: pl.Expr) -> bool:
            return bool(fields.select(pl.any_horizontal(found).any()).item())

        if not (self._decimal_marks or anywhere(values.str.contains(",", literal=True))):
            return pl.lit(None, pl.String)
        grouped = {
            m: values.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}[{m}][0-9]{{3}}$") for m in ".,"
        }
        is_unclear = pl.lit(False)
        for mark, other in (".,", ",."):
            if anywhere(values.str.contains(rf"^[^{mark}]*[{mark}][0-9eE+-]+$") & ~grouped[mark]):
                self._decimal_marks.add(mark)
            if mark in self._decimal_marks:
                is_unclear |= pl.any_horizontal(grouped[other])
        reason = "a point or a comma here may mark thousands: write numbers without such marks"
        return pl.when(is_unclear).then(pl.lit(reason))

    def _cut_output_reason(self, rows: pl.DataFrame, lanes: Lanes) -> pl.Expr | None:
        """The reason to set aside a last lane that ends in a decimal, with no line break."""
        last = rows["last"][-1] if len(rows) and "last" in rows.columns else None
        if last is None or _WHOLE_HEX.fullmatch(last):
            return None
        line = rows["line"][-1]
        is_cut = is_cut_output(last, self.catalogue, lanes[-1:])
        # People type short numbers and omit the line break, so suspect this one only if it is
        # shorter than another output.
        digits = rows.get_column("out_bits/digits", default=pl.Series([0])).fill_null(0)
        if is_cut and rows["ends_in_output"][-1] and (digits > digits[-1]).any():
            reason = (
                "the file ends in the first digits of the right output, so it seems to be cut "
                "short. If the value is whole, end its line"
            )
            return pl.when(pl.col("line") == line).then(pl.lit(reason))
        if is_cut is not False:
            self.reading.warnings.append(
                f"line {line} has no line break, so its last number may have been cut short"
            )
        return None

    def _few_digits_reason(self, rows: pl.DataFrame, lanes: Lanes) -> pl.Expr | None:
        unclear = pl.Series(self._precision.ambiguous_lanes(rows, lanes))
        return pl.when(unclear).then(pl.lit(self._precision.reason)) if unclear.any() else None

    def _short_hex_reason(self, known: dict[str, Kernel]) -> pl.Expr:
        """The reason to set aside a last value in hex that lacks digits.

        A lone `0` may be all that is left of 0x3f.
        """
        columns, last = self._columns.values(), pl.col("last")
        bare_is_hex = self.reading.values == "hex" or any(
            column.has_bare_hex or column.hex_by_default for column in columns
        )
        prefix = f"(0[xX]){'?' * bare_is_hex}"
        has_0x = any(column.has_0x for column in columns)
        is_short = last.str.contains(f"^({prefix}[0-9a-fA-F]{{0,7}}{'|0' * has_0x})$")
        if self._dtype == F32:
            return pl.when(is_short).then(pl.lit(SHORT_LAST_VALUE))
        digits = self._dtype.width // 4
        is_whole = last.str.contains(f"^{prefix}[0-9a-fA-F]{{{digits}}}$")
        for name in OPERAND_COLUMNS:
            wide = [n for n, kernel in known.items() if _is_wide(kernel, name)]
            is_whole &= ~(pl.col("kernel").is_in(wide) & last.eq_missing(pl.col(name)))
        # Beside values that are padded to 8 digits, zeros may be the start of another.
        is_padded = pl.any_horizontal(pl.col(VALUE_COLUMNS).str.contains(f"^{prefix}0000.{{4}}$"))
        is_whole &= ~(is_padded.fill_null(False) & last.str.contains(f"^{prefix}0+$"))
        reason = "the file ends in a value that lacks some of its hex digits, and may be cut short"
        return pl.when(is_short & ~is_whole).then(pl.lit(reason))

    def _lanes(self, rows: pl.DataFrame) -> Lanes:
        spans = rows["kernel"].rle().struct.unnest()
        given = spans["value"].unique(maintain_order=True)
        positions = spans["value"].cast(pl.Enum(given)).to_physical().to_numpy()
        names = [canonical_name(name, self.catalogue) for name in given]
        distinct = {name: code for code, name in enumerate(dict.fromkeys(names))}
        check_kernel_count(len(self._arities.keys() | distinct.keys() - {None}))
        numbering = np.array([distinct[name] for name in names], np.int32)
        codes = np.repeat(numbering[positions], spans["len"].to_numpy())

        found = rows["arity"].to_numpy()
        for name, code in distinct.items():
            if name and name not in self._arities:  # An unknown kernel's first row decides.
                known = self.catalogue.find(name)
                self._arities[name] = known.arity if known else int(found[(codes == code).argmax()])
        kernels = tuple(
            Signature(name or "", self._arities.get(name or "", 0)) for name in distinct
        )
        numbers = rows["lane"]
        if numbers.has_nulls():
            numbers = pl.int_range(len(rows), eager=True) + self.lanes
        *operand_bits, out_bits = (rows[name].fill_null(0).to_numpy() for name in VALUE_COLUMNS)
        return Lanes(kernels, codes, numbers.to_numpy(), np.stack(operand_bits), out_bits)

    def _misfit_reason(self, rows: pl.DataFrame, lanes: Lanes) -> pl.Expr | None:
        """Why lanes do not fit their kernels. Harmless extra operands are zeroed in `lanes`."""
        kernels, codes, found = lanes.kernels, lanes.codes, rows["arity"].to_numpy()
        expected = np.array([kernel.arity for kernel in kernels], np.uint8).take(codes)
        wrong = found != expected
        if self.padded and wrong.any():
            unused = np.arange(MAX_ARITY)[:, None] >= expected
            lanes.operand_bits[unused & (lanes.operand_bits == self._dtype.quiet_nan)] = 0
            wrong = (found < expected) | (lanes.operand_bits * unused).any(axis=0) | (expected == 0)
        if self.appended and wrong.any():
            is_known = np.array([bool(self.catalogue.get(kernel.name)) for kernel in kernels])
            has_more = (found > expected) & (expected > 1) & is_known.take(codes)
            lanes.operand_bits[MAX_ARITY - 1, has_more] = 0
            wrong &= ~has_more
        if not wrong.any():
            return None
        kernel = pl.Series([signature.name for signature in kernels]).gather(codes)
        reason = pl.format("{} takes {} operand(s), found {}", kernel, pl.Series(expected), "arity")
        reason = pl.when(kernel == "").then(pl.lit(_BAD_NAME)).otherwise(reason)
        return pl.when(pl.Series(wrong)).then(reason)


def _is_wide(kernel: Kernel, column: str) -> bool:
    return column != "out_bits" and has_32_bits(kernel, OPERAND_COLUMNS.index(column))


def _is_whole(kernel: Kernel, column: str) -> bool:
    """Whether a kernel always has a whole number in this column."""
    if column == "out_bits":
        return not kernel.is_float
    is_last = OPERAND_COLUMNS.index(column) == kernel.arity - 1
    return kernel.operands == "bits" or (kernel.ends_with_integer and is_last)


def _merged(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """One frame from two that are null in each other's rows."""
    names = dict.fromkeys([*left.columns, *right.columns])
    return pl.select(
        pl.coalesce(side[name] for side in (left, right) if name in side).alias(name)
        for name in names
    )
