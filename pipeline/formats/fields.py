"""From the text fields of any format to checked lanes."""

from dataclasses import dataclass, field

import polars as pl

from .. import catalogue
from ..exceptions import InputError
from ..records import Lanes
from ..records.lanes import OPERAND_COLUMNS, SCHEMA
from .names import MAX_KERNELS, canonical_name
from .rejects import Reject, Rejects

VALUE_COLUMNS = (*OPERAND_COLUMNS, "out_bits")


@dataclass
class FieldParser:
    """Checks one file's lanes, block by block.

    A block has the columns of `lines.blocks`; `kernel`, `lane` and the value columns as text
    (null for an absent operand); `last`, the line's last field; and `reason`, if the format has
    already found the line wanting.
    """

    rejects: Rejects
    #: Whether eight digits without `0x` are hex. Only a format can vouch for that.
    bare_hex: bool
    _arities: dict[str, int] = field(default_factory=dict)

    def parse(self, block: pl.DataFrame) -> pl.DataFrame:
        """The good rows, with values as numbers and kernels under their canonical names."""
        names = {name: canonical_name(name) for name in block["kernel"].drop_nulls().unique()}
        block = block.with_columns(
            *(self._bits(name).alias(f"parsed_{name}") for name in VALUE_COLUMNS),
            kernel=pl.col("kernel").replace_strict(names, default=None, return_dtype=pl.String),
            parsed_lane=pl.col("lane").cast(pl.Int64, strict=False),
            arity=pl.sum_horizontal(pl.col(OPERAND_COLUMNS).is_not_null()),
        )
        block = block.with_columns(reason=pl.coalesce("reason", *self._faults()))
        block = block.with_columns(reason=pl.coalesce("reason", self._wrong_arity(block)))
        bad = block.filter(pl.col("reason").is_not_null()).select("line", "text", "reason")
        self.rejects.extend(map(Reject._make, bad.iter_rows()))
        return block.filter(pl.col("reason").is_null()).with_columns(
            pl.col(f"parsed_{name}").fill_null(0).alias(name) for name in ("lane", *VALUE_COLUMNS)
        )

    def lanes(self, rows: pl.DataFrame) -> Lanes:
        table = rows.select(SCHEMA.names).to_arrow()
        kernel = table["kernel"].cast("string").dictionary_encode()
        return Lanes.from_arrow(table.set_column(0, "kernel", kernel), self._arities)

    def _bits(self, name: str) -> pl.Expr:
        text = pl.col(name)
        bare = "|0|[0-9a-fA-F]{8}" * self.bare_hex  # C's %#x prints a zero bare.
        valid = text.str.contains(f"^(0[xX]0*[0-9a-fA-F]{{1,8}}{bare})$")
        digits = pl.when(valid).then(text.str.strip_prefix("0x").str.strip_prefix("0X"))
        return digits.str.to_integer(base=16, strict=False).cast(pl.UInt32)

    def _faults(self) -> list[pl.Expr]:
        short = pl.col("last").str.contains("^(0[xX])?[0-9a-fA-F]{0,7}$")
        return [
            pl.when(pl.col("kernel").is_null()).then(pl.lit("expected a kernel's name")),
            pl.when(pl.col("parsed_lane").fill_null(-1) < 0).then(pl.lit("expected a lane number")),
            *(
                pl.when(pl.col(name).is_not_null() & pl.col(f"parsed_{name}").is_null()).then(
                    pl.lit(f"expected {what} as 32 bits in hex with 0x, such as 0x3f800000")
                )
                for name, what in zip(
                    VALUE_COLUMNS, (*["an operand"] * 3, "the output"), strict=True
                )
            ),
            pl.when(pl.col("unterminated") & short).then(
                pl.lit("the file ends in a value of under 8 digits, which may be cut short")
            ),
        ]

    def _wrong_arity(self, block: pl.DataFrame) -> pl.Expr:
        """The catalogue says how many operands a kernel takes, or else its first good line."""
        good = block.filter(pl.col("reason").is_null())
        for name, arity in good.group_by("kernel").agg(pl.first("arity")).iter_rows():
            known = catalogue.find(name)
            self._arities.setdefault(name, known.arity if known else arity)
        if len(self._arities) > MAX_KERNELS:
            raise InputError(f"expected at most {MAX_KERNELS} kernels in one file; found more")
        expected = pl.col("kernel").replace_strict(self._arities, default=0, return_dtype=pl.UInt32)
        if good.filter(pl.col("arity") != expected).is_empty():
            return pl.lit(None, pl.String)
        message = pl.format("{} takes {} operand(s), found {}", "kernel", expected, "arity")
        return pl.when(pl.col("arity") != expected).then(message)
