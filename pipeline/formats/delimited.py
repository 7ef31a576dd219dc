"""Reading CSV and its relatives: a header that names the columns, then one lane a line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np
import polars as pl

from ..exceptions import InputError
from ..floats.bits import Bits
from ..records import Lanes, Provenance
from ..records.lanes import OPERAND_COLUMNS
from .cells import Cells
from .columns import Layout, TableReader, meaning
from .fields import VALUE_COLUMNS
from .lines import Block, ahead
from .reading import Reading

#: A space stands for any run of spaces.
_SEPARATORS = ",;\t| "
_TITLE_LINES = 100
_LONGEST_HEADER = 4096


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    layout: Layout
    #: Whether a log's prefix stands before each line's first cell.
    prefixed: bool


def find_header(block: Block) -> Header | None:
    """The first header with a kernel column, or failing that the first with a real separator."""
    headers = list(_headers(block.head(_TITLE_LINES)))
    named = [header for header in headers if "kernel" in header.layout.positions]
    return next(iter(named or [header for header in headers if header.separator != " "]), None)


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
        others = others.filter(pl.col("line") > header.line, ~is_blank, ~text.str.starts_with("#"))
        fields = _fields(_without_repeats(others, header), header, table, block.unterminated_line)
        yield from table.runs(plain, fields, block.lines)
    table.parser.finish()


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
        if (again.separator, again.layout.positions) != (
            header.separator,
            header.layout.positions,
        ):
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
        .then(pl.lit("the file ends in a row that lacks cells, which may be cut short")),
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
