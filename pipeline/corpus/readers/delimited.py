"""Reading CSV and its relatives: a header that names the columns, then one lane a line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

import numpy as np
import polars as pl

from ..exceptions import InputError
from ..floats import Bits
from ..lanes import Lanes, Provenance
from ..lanes.batch import OPERAND_COLUMNS
from .cells import Cells
from .columns import QUALIFIER, Layout, lacking_columns, meaning
from .fields import VALUE_COLUMNS
from .lines import Block, ahead
from .reading import Reading
from .table import TableReader
from .truncation import WRAPPED, wrapped_lines

#: A space stands for any run of spaces.
_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_LONGEST_HEADER = 4096
_VALUE = re.compile(r"(?i)[+-]?((0x)?[0-9a-f.,]*[0-9][0-9a-fp.,+-]*|[a-f]{8}|inf|infinity|nan)")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    layout: Layout
    #: Whether a log's prefix stands before each line's first cell.
    prefixed: bool


def find_header(block: Block) -> Header | None:
    """The first header with a kernel column, or failing that the first that cannot be prose."""
    lines = block.head(_TITLE_LINES + 1)
    titles = lines.head(_TITLE_LINES).filter(~pl.col("text").str.contains(r"OBS\|"))
    headers = [_aligned(header, lines) for header in _headers(titles)]
    named = [header for header in headers if "kernel" in header.layout.positions]
    others = (h for h in headers if h.separator != " " or _has_values_below(h, lines))
    return next(iter(named or others), None)


def lacking_header(block: Block) -> str | None:
    """What is wrong with the line that is most like a header, if any is like one."""
    rows = [
        text.lstrip("# ").split(None if separator == " " else separator)
        for text in block.head(_TITLE_LINES)["text"].str.slice(0, _LONGEST_HEADER)
        for separator in _SEPARATORS
    ]
    tables = [row for row in rows if len(row) > 1 and any(map(_is_lane_heading, row))]
    if tables:
        return lacking_columns(max(tables, key=lambda row: sum(map(_is_lane_heading, row))))
    for index, row in enumerate(rows):
        if len(row) > 1 and all(_VALUE.fullmatch(cell.strip()) for cell in row[-2:]):
            above = index - len(_SEPARATORS)
            if above >= 0 and len(rows[above]) == len(row):
                return lacking_columns(rows[above])
            return (
                "expected a header above its rows of values; found none. Add a first line that "
                "names the columns, such as input and output, parted as the values are."
            )
    return None


def require_no_table(lines: pl.DataFrame) -> None:
    """For the lines of a transcript that are no OBS records, which are otherwise passed over."""
    lines = lines.filter(~pl.col("text").str.contains("(?i)OBS"))
    likely = lines.filter(
        pl.col("text").str.contains(r"(?i)\b(in(put|0)|[ax])(\b|_|\d|s).*(out|res)")
    )
    for header in _headers(likely.head(_TITLE_LINES)):
        if _rows_among(lines.filter(pl.col("line") == header.line + 1), header):
            raise InputError(
                f"it has OBS records, and also a table that begins at line {header.line}: put "
                f"each in a file of its own"
            )


def _rows_among(lines: pl.DataFrame, header: Header) -> list[int]:
    """The lines that have this header's cells, with a value for the operand and the output."""
    positions = header.layout.positions
    valued = [positions[name] for name in ("in0_bits", "out_bits") if name in positions]
    split = lines.select("line", "text", cells=_split(pl.col("text"), header.separator))
    return [
        line
        for line, text, cells in split.iter_rows()
        if len(cells) == len(header.layout.headings)
        and not text.startswith("#")
        and all(_VALUE.fullmatch(cells[at]) for at in valued)
    ]


def _is_lane_heading(heading: str) -> bool:
    """`a` is left out, since any prose has it."""
    name = meaning(heading) or QUALIFIER
    return heading != "a" and not name.startswith(QUALIFIER)


def _row_below(header: Header, lines: pl.DataFrame) -> list[str]:
    """The cells of the first row under a header that is parted by spaces."""
    below = lines.filter(pl.col("line") > header.line, pl.col("text").str.contains(r"^[^#].*\w"))
    return str(below["text"][0]).split() if len(below) else []


def _has_values_below(header: Header, lines: pl.DataFrame) -> bool:
    row, positions = _row_below(header, lines), header.layout.positions
    values = [positions[name] for name in VALUE_COLUMNS if name in positions]
    return len(row) == len(header.layout.headings) and all(_VALUE.match(row[at]) for at in values)


def _aligned(header: Header, lines: pl.DataFrame) -> Header:
    """Where spaces part the cells, the first heading may have no column, or a column no heading.

    `numpy.savetxt` puts `#` before its header, and a printed data frame has an unnamed index.
    """
    if header.separator != " ":
        return header
    headings, row = header.layout.headings, _row_below(header, lines)
    if headings[0] == "#" and len(row) != len(headings):
        headings = headings[1:]
    elif len(row) == len(headings) + 1 and row[0] == "0" and meaning(headings[0]) == "kernel":
        headings = ("", *headings)
    return replace(header, layout=Layout.of(headings) or header.layout)


def read(
    blocks: Iterable[Block], header: Header, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    table = TableReader(header.layout, reading, decimal_comma=header.separator == ";")
    text = pl.col("text")
    is_blank = text.str.contains(rf'^[\s"{re.escape(header.separator)}:=-]*$')
    can_be_plain = not (
        header.separator == " " or header.prefixed or "inputs" in header.layout.positions
    )
    parse = partial(_plain_rows, header=header, table=table)
    for block, plain in ahead(blocks, parse) if can_be_plain else zip(blocks, repeat(None)):
        others = block.other_lines(pl.Series(dtype=pl.Int64) if plain is None else plain["line"])
        wrapped = wrapped_lines(block, others)
        if wrapped and plain is not None:
            plain = plain.filter(~pl.col("line").is_in(wrapped))
            others = block.other_lines(plain["line"])
        above = _rows_among(others.filter(pl.col("line") < header.line), header)
        is_above = pl.col("line").is_in(above)
        others = others.filter(
            (pl.col("line") > header.line) | is_above, ~is_blank, ~text.str.contains("^(#|```)")
        )
        fields = _fields(_without_repeats(others, header), header, table, block.unterminated_line)
        is_wrapped = pl.col("line").is_in(wrapped)
        fields = fields.with_columns(
            reason=pl.when(is_wrapped)
            .then(pl.lit(WRAPPED))
            .when(is_above)
            .then(pl.lit(f"this row is above the header: move line {header.line} to the top"))
            .otherwise("reason")
        )
        yield from table.runs(plain, fields, block.lines)
    table.finish()


def _headers(lines: pl.DataFrame) -> Iterator[Header]:
    text = pl.col("text")
    likely = text.str.contains("(?i)out|result") & (text.str.len_bytes() <= _LONGEST_HEADER)
    for line, content in lines.filter(likely).select("line", "text").iter_rows():
        for separator in _SEPARATORS:
            first, *others = content.split(None if separator == " " else separator)
            prefix, _, last_word = first.strip().rpartition(" ")
            prefixed = bool(prefix.strip("# ") and meaning(last_word))
            try:
                layout = Layout.of([last_word if prefixed else first, *others])
            except InputError as error:
                if separator == " ":  # Prose may name anything twice.
                    break
                raise InputError(f"line {line}: {error}") from None
            if layout:
                yield Header(line, separator, layout, prefixed)
                break


def _without_repeats(lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Joined files repeat their header. Rows under a different one would be misread."""
    repeats = [r for r in _headers(lines) if r.separator != " " or header.separator == " "]
    for again in repeats:
        columns = _aligned(again, lines).layout.positions
        if (again.separator, columns) != (header.separator, header.layout.positions):
            raise InputError(
                f"line {again.line} is a header with other columns than line {header.line}: "
                f"split the file there"
            )
    return lines.filter(~pl.col("line").is_in([again.line for again in repeats]))


def _plain_rows(block: Block, header: Header, table: TableReader) -> pl.DataFrame:
    positions = header.layout.positions
    cells = Cells(block, header.separator)
    plain = (cells.counts == len(header.layout.headings)) & cells.lack('"#\x1b\ufeff\x00')
    plain[: max(header.line + 1 - block.first_line, 0)] = False
    lane = None
    if "lane" in positions:
        lane, is_number = cells.number(positions["lane"])
        plain &= is_number
    values, arity = [], np.zeros(len(plain), np.uint8)
    for index, name in enumerate(VALUE_COLUMNS):
        bits: Bits = np.zeros(len(plain), np.uint32)
        if name in positions:
            bits, valid = cells.bits(positions[name])
            if name in OPERAND_COLUMNS:
                arity += (valid := valid & (arity == index))
            plain &= valid | (cells.is_empty(positions[name]) & (name in OPERAND_COLUMNS[1:]))
            bits *= valid
        values.append((name, bits))
    texts = {n: at for n, at in positions.items() if n not in ("lane", "inputs", *VALUE_COLUMNS)}
    return table.plain(cells.rows(plain, texts, lane, values, arity))


def _fields(
    lines: pl.DataFrame, header: Header, table: TableReader, unterminated_line: int
) -> pl.DataFrame:
    count, positions = len(header.layout.headings), header.layout.positions
    cells = pl.col("cells")

    def cell(position: int) -> pl.Expr:
        found = cells.list.get(position, null_on_oob=True)
        if header.prefixed and position == 0:
            found = found.str.extract(r"(\S*)$")
        return found.replace("", None).alias(str(position))

    valued = [positions[name] + 1 for name in (*VALUE_COLUMNS, "inputs") if name in positions]
    is_last = (pl.col("line") == unterminated_line) & ~pl.col("text").str.ends_with('"')
    needed = [positions[name] for name in ("inputs", "in0_bits", "out_bits") if name in positions]
    # An export's first row ends in its provenance, which says that a count is to follow.
    ends = positions["out_bits"], positions.get("provenance", -1)
    is_first = pl.col("line") == header.line + 1
    ends_early = (cells.list.len() == ends[0] + 1) | (is_first & (cells.list.len() == ends[1] + 1))
    last_value = cells.list.last().str.extract(r"(\S+)$")
    split = lines.lazy().with_columns(cells=_split(pl.col("text"), header.separator))
    fields = split.with_columns(
        *map(cell, range(count)),
        last=pl.when(is_last & cells.list.len().is_in(valued)).then(last_value),
        reason=pl.when(pl.col("text").str.count_matches('"', literal=True) % 2 == 1)
        .then(pl.lit("a quote is not closed on its line"))
        .when(cells.list.slice(count).list.join("") != "")
        .then(pl.lit(f"expected at most {count} cells, as in the header"))
        .when(is_last & (cells.list.len() <= max(positions.values())))
        .then(pl.lit("the file ends in a row that lacks cells, which may be cut short"))
        .when(cells.list.len() <= max(needed))
        .then(
            pl.lit(f"an input or the output is missing: expected {count} cells, as in the header")
        )
        .when(is_last & ends_early & (cells.list.last() == ""))
        .then(pl.lit("the file ends before its last cell is filled, so it may be cut short")),
        **{
            f"has/{name}": cells.list.len() > positions[name]
            for name in OPERAND_COLUMNS
            if name in positions
        },
    )
    return table.fields(fields).select(pl.exclude(r"^\d+$", "cells", "text")).collect()


def _split(text: pl.Expr, separator: str) -> pl.Expr:
    """Trimmed cells, without their quotes."""
    if separator == " ":
        text = text.str.replace_all(r"\s+", " ")
    mark = re.escape(separator).replace("\\\t", "\t").replace("\\ ", " ")
    cells = (text + separator).str.extract_all(rf'( *"([^"]|"")*" *|[^{mark}]*){mark}')
    cell = pl.element().str.strip_suffix(separator).str.strip_chars()
    unquoted = cell.str.extract('^"(.*)"$').str.replace_all('""', '"', literal=True)
    return cells.list.eval(pl.coalesce(unquoted, cell).str.strip_chars())
