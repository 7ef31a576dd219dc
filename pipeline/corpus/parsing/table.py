"""The rows of a table as runs of lanes, for CSV, JSON Lines, Parquet, Feather and .npz alike."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from ...catalogue import Catalogue
from ...exceptions import InputError
from ...floats import FloatFormat
from ...lanes import Lanes, Provenance
from ...lanes.batch import OPERAND_COLUMNS
from ...lanes.provenance import MAX_RUNS_IN_A_FILE, STATED_FIELDS
from ..decoding import require_decoded
from ..reading import Reading
from ..text_writers import FIRST_ROW, LANES_IN_ALL
from ..type_names import without_dtype
from .column_types import ColumnType, dtype_of_columns
from .columns import FILTER_ROLE, Layout
from .fields import VALUE_COLUMNS, FieldParser, LineTexts, kernels_among
from .parsers import STATED, Parsers, Stated
from .plausibility import StatedLength
from .row_filters import RowFilter
from .values import EMPTY, Column

_NUMPY_SET = re.compile(r"umath-validation-set-([a-z0-9]+)")

#: The ' that an export puts before a name, so that a spreadsheet does not run it as a formula.
_FORMULA_GUARD = r"^'('*[=+\-@#])"

_TIME_BY_ROW = (
    "captured_at differs by row, and each time would be a run of its own. It is the time of a "
    "whole run: give all of a run's rows one time, or rename the column so that it is not read."
)


class TableReader:
    """Turns one table's rows into lanes, block by block."""

    def __init__(
        self,
        layout: Layout,
        reading: Reading,
        types: Mapping[str, ColumnType] | None = None,
        decimal_comma: bool = False,
        is_json: bool = False,
    ) -> None:
        """For a binary file, `types` has each value column's type."""
        self._reading = reading
        kernel = None if "kernel" in layout.positions else _only_kernel(reading)
        optional = ("lane", "provenance", *OPERAND_COLUMNS)
        self._defaults = dict.fromkeys(optional, pl.lit(None, pl.String))
        self._defaults["kernel"] = pl.lit(kernel, pl.String)
        self._filters: dict[str, RowFilter] = {}
        self._recorded: str | None = None
        self.add_columns(layout)
        reading.unread = layout.unread
        types = types or {}
        self._columns_dtype = dtype_of_columns(types)

        def column(name: str, dtype: FloatFormat) -> Column:
            heading, kind = layout.heading(name), types.get(name)
            notation = reading.values or ("hex" if "hex" in heading else None)
            return Column(
                name,
                reading,
                dtype,
                kind.notation(dtype, notation) if kind else notation,
                kind.stored if kind else None,
                holds_bits="bits" in heading or "hex" in heading,
                decimal_comma=decimal_comma,
                left_empty="NaN, and in JSON an infinity too," if is_json else "NaN",
                unfit=kind.why_unfit(dtype, reading.dtype is not None) if kind else None,
            )

        self._parsers = Parsers(
            reading,
            StatedLength(f"remove {FIRST_ROW} and {LANES_IN_ALL} from its provenance cells"),
            partial(FieldParser, reading, make_column=column, padded=True, is_json=is_json),
        )

    def add_columns(self, layout: Layout) -> None:
        """Continue with a wider layout, as when a later line of JSON has a new key."""
        self._layout = layout
        self._stated = [n for n in layout.positions if n in STATED_FIELDS or n.startswith("label:")]
        for name, position in layout.positions.items():
            if name.startswith(FILTER_ROLE) and (found := RowFilter.of(layout.headings[position])):
                self._filters.setdefault(name, found)

    def fields(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Complete cells that are named by role: add absent columns, and split `inputs`."""
        named = {n: value for n, value in self._defaults.items() if n not in self._layout.positions}
        if "inputs" in self._layout.positions:
            parts = pl.col("inputs").str.extract_all(r"[^\s,;\[\]()]+")
            for index, name in enumerate(OPERAND_COLUMNS):  # A fourth makes the third unreadable.
                part = parts.list.slice(index, 2 if name == OPERAND_COLUMNS[-1] else 1)
                named[name] = part.list.join(" ").replace("", None)
        return cells.with_columns(**named)

    def keep_fast(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the rows whose kernel, operand count and filter cells also suit the fast path."""
        rows = rows.with_columns(**{n: e for n, e in self._defaults.items() if n not in rows})
        kept = [row_filter.keeps(rows[name]) for name, row_filter in self._filters.items()]
        if "in1_bits" in self._layout.positions and len(rows):  # An empty operand may be a NaN.
            spans = rows["kernel"].rle().struct.unnest()
            arity = _arity(spans["value"], self._reading.catalogue)
            needed = pl.DataFrame({"kernel": spans["value"]}).select(arity)
            repeated = needed.to_series().to_numpy().repeat(spans["len"].to_numpy())
            kept.append(pl.Series(rows["arity"].to_numpy() >= repeated))
        return rows.filter(*kept, ~pl.col("kernel").str.starts_with("'")).with_columns(
            pl.col("provenance").str.strip_chars().replace("", None)
        )

    def runs(
        self, fast: pl.DataFrame, fields: pl.DataFrame, texts: LineTexts
    ) -> Iterator[tuple[Provenance, Lanes]]:
        """A block's lanes, by provenance. `fast` and `fields` are as for `FieldParser.parse`.

        `fields` may say, in `has/<operand>`, which rows have a cell for that operand at all.
        """
        records = self._provenance_cells([fast, fields])
        # A `provenance` cell holds until the next one, even if its own row is set aside.
        held = pl.Series([self._recorded, *records["provenance"]], dtype=pl.String)
        self._recorded = held[-1]
        for name, row_filter in self._filters.items():
            fields = row_filter.applied(fields, name, self._reading.skipped)
        with_stated = self._with_stated([fast, fields], held, records["line"])
        for parser, its_fast, its_fields in self._parsers.split(*with_stated):
            catalogue = parser.catalogue
            rows, lanes = parser.parse(its_fast, self._prepared(its_fields, catalogue), texts)
            if len(rows):
                for provenance, its_lanes in self._by_provenance(rows, lanes, held, records):
                    yield provenance.with_dtype(catalogue.dtype), its_lanes

    def _with_stated(
        self, frames: list[pl.DataFrame], held: pl.Series, record_lines: pl.Series
    ) -> tuple[pl.DataFrame, pl.DataFrame, list[Stated]]:
        """The arguments of `Parsers.split`, from the rows' type cells and provenance cells."""
        types = {name: found for name, found in self._filters.items() if found.is_type}
        meant = held.str.extract('(?s)(.*"(?:dtype|definitions)".*)')
        if not meant.count():  # Usually all the rows are alike, which is quick to see.
            filled = [rows.select(list(types)) for rows in frames if len(rows) and types]
            if all(c.eq_missing(filled[0][c.name][0]).all() for rows in filled for c in rows):
                firsts = (types[c.name].dtypes(c[:1])[0] for rows in filled for c in rows)
                return frames[0], frames[1], [self._stated_by(firsts)]
        keys, records = [], meant.cast(pl.Categorical)
        for rows in frames:
            cells = {n: rows[n] if len(rows) else pl.Series(dtype=pl.String) for n in types}
            dtypes = {name: types[name].dtypes(cells[name]) for name in types}
            line = rows["line"].cast(pl.Int64)
            record = records.gather(record_lines.search_sorted(line, "right"))
            keys.append(pl.DataFrame({"line": line, "record": record, **dtypes}))
        every = pl.concat(keys).with_row_index()
        groups = every.group_by("record", *types).agg(pl.col("line").min(), "index").sort("line")
        stated, positions = list[Stated](), np.zeros(len(every), np.int32)
        for row, where in zip(groups.drop("index").to_dicts(), groups["index"], strict=True):
            positions[where.to_numpy()] = len(stated)
            recorded = _provenance({"provenance": row["record"]}, row["line"])
            names = (recorded.dtype, *(row[name] for name in types))
            stated.append(self._stated_by(names)._replace(definitions=recorded.definitions))
        fast, fields = (
            rows.with_columns(pl.Series(STATED, part))
            for rows, part in zip(frames, np.split(positions, [len(frames[0])]), strict=True)
        )
        return fast, fields, stated

    def _stated_by(self, dtypes: Iterable[str | None]) -> Stated:
        """Names that disagree make text that is no format's name, so the row is skipped."""
        return Stated(" and ".join(dict.fromkeys(filter(None, dtypes))) or self._columns_dtype)

    def _by_provenance(
        self, rows: pl.DataFrame, lanes: Lanes, held: pl.Series, records: pl.DataFrame
    ) -> Iterator[tuple[Provenance, Lanes]]:
        if not self._stated and held.n_unique() == 1:
            yield _provenance({"provenance": held[0]}, rows["line"][0]), lanes
            return
        # A name that comes from a fixed-width C buffer is padded with NULs.
        unpadded = (pl.col(name).str.strip_chars_end("\0") for name in self._stated)
        rows = rows.select(
            "line",
            *(cell.str.strip_chars().replace("", None) for cell in unpadded),
            provenance=held.gather(records["line"].search_sorted(rows["line"], "right")),
        )
        keys = ["provenance", *self._stated]
        groups = rows.with_row_index().group_by(keys, maintain_order=True).agg("index")
        if len(groups) > MAX_RUNS_IN_A_FILE:
            differing = [name for name in keys if groups[name].n_unique() > 1]
            advice = f". {_TIME_BY_ROW}" if "captured_at" in differing else ""
            raise InputError(
                f"expected at most {MAX_RUNS_IN_A_FILE} runs in one file; found more, told apart "
                f"by the columns {', '.join(differing)}{advice}"
            )
        runs = [
            (_provenance(stated, rows["line"][where[0]]), lanes[where.to_numpy()])
            for stated, where in zip(groups.select(keys).to_dicts(), groups["index"], strict=True)
        ]
        _refuse_times_by_row(runs)
        yield from runs

    def finish(self) -> None:
        self._parsers.finish(is_export=self._recorded is not None)

    def _provenance_cells(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        """The `provenance` cells in order. An export's marks of its length are noted here."""
        cells = pl.concat(part.select("line", "provenance").drop_nulls() for part in parts)
        cells, only_counts = cells.sort("line"), []
        is_marked = pl.col("provenance").str.contains(f'{FIRST_ROW}|{LANES_IN_ALL}|^"?\\{{[^}}]*$')
        for line, text in cells.filter(is_marked).iter_rows():
            try:
                record = json.loads(text)
                self._parsers.length.starts += FIRST_ROW in record
                if LANES_IN_ALL in record:
                    self._parsers.length.end(int(record[LANES_IN_ALL]))
            except (ValueError, TypeError, OverflowError, RecursionError):
                raise InputError(f"line {line}: the provenance is damaged or cut short") from None
            if list(record) == [LANES_IN_ALL]:
                only_counts.append(line)
        return cells.filter(~pl.col("line").is_in(only_counts))

    def _prepared(self, fields: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
        """Put `EMPTY` in each empty cell whose value is needed."""
        arity = _arity(fields["kernel"], catalogue)
        needed = {
            "in0_bits": pl.lit(True),
            "in1_bits": (arity > 1) | pl.col("in2_bits").is_not_null(),
            "in2_bits": arity > 2,
            "out_bits": pl.lit(True),
        }
        for name in OPERAND_COLUMNS[1:]:
            needed[name] &= name in self._layout.positions
            if f"has/{name}" in fields.columns:
                needed[name] &= pl.col(f"has/{name}")
        empty = {name: pl.when(is_needed).then(pl.lit(EMPTY)) for name, is_needed in needed.items()}
        return fields.with_columns(
            *(pl.coalesce(name, empty[name]) for name in VALUE_COLUMNS),
            pl.col("kernel").str.replace(_FORMULA_GUARD, "${1}"),
            pl.col("lane").fill_null(pl.lit("" if "lane" in self._layout.positions else None)),
        )


def _arity(kernels: pl.Series, catalogue: Catalogue) -> pl.Expr:
    """How many operands each row's kernel takes; 1 if the catalogue lacks it."""
    arities = {name: kernel.arity for name, kernel in kernels_among(kernels, catalogue).items()}
    return pl.col("kernel").replace_strict(arities, default=1, return_dtype=pl.UInt8)


def _only_kernel(reading: Reading) -> str:
    if reading.kernel:
        return reading.kernel
    if numpy_set := _NUMPY_SET.match(reading.name.lower()):
        return numpy_set[1]
    raise InputError(
        "expected a column named kernel. For a table of one kernel, name it with one --kernel."
    )


def _provenance(cells: dict[str, str | None], line: int) -> Provenance:
    for name, text in cells.items():
        require_decoded(line, f"the {name} cell", text)
    labels = {n.removeprefix("label:"): text for n, text in cells.items() if ":" in n and text}
    texts = {name: cells.get(name) for name in STATED_FIELDS}
    for name in ("width", "subnormals"):  # pandas writes 4.0 in a column that has gaps.
        texts[name] = (texts[name] or "").removesuffix(".0") or None
    try:
        stated = Provenance.from_text(texts, labels)
        if recorded := cells["provenance"]:
            record, dtype = without_dtype(json.loads(recorded))
            for key in (FIRST_ROW, LANES_IN_ALL):
                record.pop(key, None)
            recorded_one = replace(Provenance.from_json(record), dtype=dtype)
            return replace(stated, failures=recorded_one.failures).completed_by(recorded_one)
    except (InputError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"line {line}: the provenance cannot be read: {error}") from None
    return stated


def _refuse_times_by_row(runs: list[tuple[Provenance, Lanes]]) -> None:
    """Refuse a log of when each lane ran: single rows that differ only by seconds."""
    if len({replace(provenance, captured_at=None) for provenance, _ in runs}) * 2 > len(runs):
        return
    times = sorted({p.captured_at for p, lanes in runs if p.captured_at and len(lanes) == 1})
    close = sum(later - earlier < timedelta(minutes=1) for earlier, later in pairwise(times))
    if 2 * close >= len(runs):
        raise InputError(_TIME_BY_ROW)
