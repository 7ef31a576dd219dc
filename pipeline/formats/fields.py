"""From the fields of any format to checked lanes.

Nearly every line of a large file is plain, and a format reads those in bulk. The rest come here
as text, where each is read with every allowance, or is set aside with its reason.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from .. import catalogue
from ..records import MAX_ARITY, Lanes, Signature
from ..records.lanes import OPERAND_COLUMNS
from .names import MAX_NAME_CHARACTERS, canonical_name, require_few_kernels
from .reading import Reading
from .values import Column

VALUE_COLUMNS = (*OPERAND_COLUMNS, "out_bits")
MAX_REJECT_CHARACTERS = 4096

_BAD_NAME = f"expected a kernel's name, of at most {MAX_NAME_CHARACTERS} printable characters"

#: Gives `line` and `text` for line numbers.
Texts = Callable[[pl.Series], pl.DataFrame]


@dataclass
class FieldParser:
    """Checks one file's lanes, block by block."""

    reading: Reading
    columns: Mapping[str, Column]
    #: Whether operands that a kernel does not take may be there as zeros, as in `lanes`.
    padded: bool = False
    _arities: dict[str, int] = field(default_factory=dict)
    _lanes_before: int = 0

    def parse(
        self, plain: pl.DataFrame | None, fields: pl.DataFrame, texts: Texts
    ) -> tuple[pl.DataFrame, Lanes]:
        """A block's good rows, in order, and their lanes.

        `plain` is from `Cells.rows`. `fields` has the others: `line`; `kernel`, `lane` and the
        values as text; the `reason`, if the format has found the line wanting; and `last`, the
        value that the file ends in, if it does. Other columns of both are passed on.
        """
        if plain is not None and len(plain):
            for column in self.columns.values():
                column.has_0x = True
        parts = [] if plain is None else [plain]
        bad = []
        if len(fields) or plain is None:
            read = self._read(fields)
            bad.append(read.filter(pl.col("reason").is_not_null()).select("line", "reason"))
            good = read.filter(pl.col("reason").is_null()).drop("reason")
            parts += [good] * (len(good) > 0 or plain is None)
        rows = (
            parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal_relaxed").sort("line")
        )
        lanes, reasons = self._lanes(rows)
        if reasons is not None:
            bad.append(rows.select("line", reason=reasons).drop_nulls())
            rows, lanes = rows.filter(reasons.is_null()), lanes[reasons.is_null().to_numpy()]
        if any(map(len, bad)):
            rejects = pl.concat(bad).sort("line")
            text = texts(rejects["line"])["text"].str.slice(0, MAX_REJECT_CHARACTERS)
            self.reading.rejects.extend(rejects.insert_column(1, text).to_arrow())
        self._lanes_before += len(rows)
        return rows, lanes

    def finish(self) -> None:
        for column in self.columns.values():
            column.require_consistent()
        short = [name for name, column in self.columns.items() if column.looks_rounded]
        if short or self.columns["out_bits"].looks_fixed:
            self.reading.warnings.append(
                "its decimals seem to have been printed with too few digits: a float32 needs 9 "
                "(%.9g), and with fewer the printing is measured as error"
            )

    def _read(self, fields: pl.DataFrame) -> pl.DataFrame:
        known = {name: catalogue.find(name) for name in fields["kernel"].drop_nulls().unique()}
        integers = {
            "in": [name for name, k in known.items() if k and k.operands == "bits"],
            "out": [name for name, k in known.items() if k and not (k.is_float or k.whole_float)],
        }
        usable = fields["reason"].is_null()
        texts = {name: column.cleaned(fields[name]) for name, column in self.columns.items()}
        for name, column in self.columns.items():
            column.observe(texts[name].filter(usable))
        has_bare_hex = any(column.has_bare_hex for column in self.columns.values())
        parsed = {}
        for name, column in self.columns.items():
            cells = fields.select(
                "line",
                text=pl.when(usable).then(texts[name]),
                is_integer=pl.col("kernel").is_in(integers["out" if name == "out_bits" else "in"]),
            )
            parsed[name] = column.parse(cells.fill_null(False), has_bare_hex)
        lane = pl.col("lane").cast(pl.Int64, strict=False)
        read = fields.with_columns(
            *(values["bits"].alias(name) for name, values in parsed.items()),
            lane=lane,
            arity=pl.sum_horizontal(pl.col(OPERAND_COLUMNS).is_not_null()).cast(pl.UInt8),
            reason=pl.coalesce(
                "reason",
                pl.when(pl.col("kernel").is_null()).then(pl.lit("expected a kernel's name")),
                pl.when(pl.col("lane").is_not_null() & (lane.fill_null(-1) < 0)).then(
                    pl.lit("expected a lane number")
                ),
                pl.when(pl.col("last").str.contains(self._short_hex())).then(
                    pl.lit("the file ends in a value of under 8 digits, which may be cut short")
                ),
                *(values["reason"] for values in parsed.values()),
            ),
        )
        doubtful = pl.col("reason").is_null() & ~pl.col("last").str.contains(
            "^(0[xX])?[0-9a-fA-F]{8}$"
        )
        for line in read.filter(doubtful)["line"]:
            self.reading.warnings.append(
                f"line {line} has no line break, so its last number may have been cut short"
            )
        return read.drop("last")

    def _short_hex(self) -> str:
        """A cut leaves `0` of `0x3f`, and of `0.5`."""
        bare_is_hex = self.reading.values == "hex" or any(
            column.has_bare_hex or column.vouched_hex for column in self.columns.values()
        )
        has_0x = any(column.has_0x for column in self.columns.values())
        return f"^((0[xX]){'?' * bare_is_hex}[0-9a-fA-F]{{0,7}}{'|0' * has_0x})$"

    def _lanes(self, rows: pl.DataFrame) -> tuple[Lanes, pl.Series | None]:
        """All the rows as lanes and, if some do not fit their kernels, why not."""
        stretches = rows["kernel"].rle().struct.unnest()
        given = stretches["value"].unique(maintain_order=True)
        positions = stretches["value"].cast(pl.Enum(given)).to_physical().to_numpy()
        names = [canonical_name(name) for name in given]
        distinct = {name: code for code, name in enumerate(dict.fromkeys(names))}
        require_few_kernels(len(self._arities.keys() | distinct.keys() - {None}))
        numbering = np.array([distinct[name] for name in names], np.int32)
        codes = np.repeat(numbering[positions], stretches["len"].to_numpy())

        found = rows["arity"].to_numpy()
        for name, code in distinct.items():
            if name and name not in self._arities:  # The catalogue says, or else its first row.
                known = catalogue.find(name)
                self._arities[name] = known.arity if known else int(found[(codes == code).argmax()])
        kernels = tuple(
            Signature(name or "", self._arities.get(name or "", 0)) for name in distinct
        )
        numbers = rows["lane"]
        if numbers.has_nulls():
            numbers = pl.int_range(len(rows), eager=True) + self._lanes_before
        *operand_bits, out_bits = (rows[name].fill_null(0).to_numpy() for name in VALUE_COLUMNS)
        lanes = Lanes(kernels, codes, numbers.to_numpy(), np.stack(operand_bits), out_bits)

        expected = np.array([kernel.arity for kernel in kernels], np.uint8).take(codes)
        wrong = found != expected
        if self.padded and wrong.any():
            unused = np.arange(MAX_ARITY)[:, None] >= expected
            wrong = (found < expected) | (lanes.operand_bits * unused).any(axis=0) | (expected == 0)
        if not wrong.any():
            return lanes, None
        kernel = pl.Series([signature.name for signature in kernels]).gather(codes)
        reason = pl.format("{} takes {} operand(s), found {}", kernel, pl.Series(expected), "arity")
        reason = pl.when(kernel == "").then(pl.lit(_BAD_NAME)).otherwise(reason)
        return lanes, rows.select(pl.when(pl.Series(wrong)).then(reason)).to_series()
