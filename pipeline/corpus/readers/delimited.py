"""Reading CSV and its relatives: a header that names the columns, then one lane a line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from ...exceptions import InputError
from ...lanes import Lanes, Provenance
from ...lanes.batch import OPERAND_COLUMNS
from ..decoding import require_decoded
from ..parsing.columns import FILTER_ROLE, Layout, column_role, missing_columns_message
from ..parsing.fields import NO_ROWS, VALUE_COLUMNS
from ..parsing.table import TableReader
from ..reading import Reading
from .cells import count_cells, fast_rows, split_headings, split_lines
from .lines import TITLE_LINES, WRAPPED, Block, parse_ahead

#: A space here stands for any amount of white space.
_SEPARATORS = ",;\t| "
_MAX_HEADER_BYTES = 4096
_VALUE = re.compile(r"(?i)[+-]?((0x)?[0-9a-f.,]*[0-9][0-9a-fp.,+-]*|[a-f]{8}|inf|infinity|nan)")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    layout: Layout
    #: Whether a log's prefix stands before each line's first cell.
    prefixed: bool


def find_header(block: Block) -> Header | None:
    """Find the first header with a kernel column, or else the first that cannot be prose."""
    lines = block.head(TITLE_LINES + 1)
    titles = lines.head(TITLE_LINES).filter(~pl.col("text").str.contains(r"OBS\|"))
    headers = [_aligned_with_rows(header, lines) for header in _headers(titles)]
    named = [header for header in headers if "kernel" in header.layout.positions]
    others = (h for h in headers if h.separator != " " or _has_values_below(h, lines))
    return next(iter(named or others), None)


def explain_missing_header(block: Block) -> None:
    """For a file with no lanes. If it looks like a table, raise an error about its header."""
    rows = [
        (line, split_headings(text.lstrip("# ")[:_MAX_HEADER_BYTES], separator))
        for line, text in block.head(TITLE_LINES).iter_rows()
        for separator in _SEPARATORS
    ]

    def refuse(line: int, headings: list[str]) -> None:
        require_decoded(line, "a heading", *headings)
        raise InputError(missing_columns_message(headings))

    if likely := [(n, row) for n, row in rows if len(row) > 1 and any(map(_is_lane_heading, row))]:
        refuse(*max(likely, key=lambda found: sum(map(_is_lane_heading, found[1]))))
    for index, (_, row) in enumerate(rows):
        if len(row) > 1 and all(_VALUE.fullmatch(cell.strip()) for cell in row[-2:]):
            above = index - len(_SEPARATORS)
            if above >= 0 and len(rows[above][1]) == len(row):
                refuse(*rows[above])
            raise InputError(
                "expected a header above the rows of values; found none. Add a first line that "
                "names the columns, such as input and output, with the same separator as the rows."
            )


def require_no_table(lines: pl.DataFrame) -> None:
    """Refuse a transcript whose other lines hold a table, since its lanes would be ignored."""
    lines = lines.filter(~pl.col("text").str.contains("(?i)OBS"))
    likely = lines.filter(
        pl.col("text").str.contains(r"(?i)\b(in(put|0)|[ax])(\b|_|\d|s).*(out|res)")
    )
    for header in _headers(likely.head(TITLE_LINES)):
        if _rows_among(lines.filter(pl.col("line") == header.line + 1), header):
            raise InputError(
                f"the file has OBS records, and also a table that begins at line {header.line}: "
                f"put each in a file of its own"
            )


def _rows_among(lines: pl.DataFrame, header: Header) -> list[int]:
    """The numbers of the lines that fit this header, with values for the operand and output."""
    if lines.is_empty():
        return []
    positions = header.layout.positions
    value_positions = [positions[name] for name in ("in0_bits", "out_bits") if name in positions]
    count = len(header.layout.headings)
    split = lines.select("line", "text", cells=split_lines(lines["text"], header.separator, count))
    return [
        line
        for line, text, cells in split.iter_rows()
        if len(cells) == count
        and not text.startswith("#")
        and all(_VALUE.fullmatch(cells[at]) for at in value_positions)
    ]


def _is_lane_heading(heading: str) -> bool:
    """Whether a table of lanes could have this heading. `a` is too common in prose to count."""
    name = column_role(heading) or FILTER_ROLE
    return heading != "a" and not name.startswith(FILTER_ROLE)


def _row_below(header: Header, lines: pl.DataFrame) -> list[str]:
    """The cells of the first row under a space-separated header."""
    below = lines.filter(pl.col("line") > header.line, pl.col("text").str.contains(r"^[^#].*\w"))
    return str(below["text"][0]).split() if len(below) else []


def _has_values_below(header: Header, lines: pl.DataFrame) -> bool:
    row, positions = _row_below(header, lines), header.layout.positions
    values = [positions[name] for name in VALUE_COLUMNS if name in positions]
    return len(row) == len(header.layout.headings) and all(_VALUE.match(row[at]) for at in values)


def _aligned_with_rows(header: Header, lines: pl.DataFrame) -> Header:
    """Correct a space-separated header that has one heading too many or too few.

    `numpy.savetxt` puts `#` before its header, and a printed data frame has an unnamed index.
    """
    if header.separator != " ":
        return header
    headings, row = header.layout.headings, _row_below(header, lines)
    if headings[0] == "#" and len(row) != len(headings):
        headings = headings[1:]
    elif len(row) == len(headings) + 1 and row[0] == "0" and column_role(headings[0]) == "kernel":
        headings = ("", *headings)
    return replace(header, layout=Layout.of(headings) or header.layout)


def read(
    blocks: Iterable[Block], header: Header, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    require_decoded(header.line, "a heading", *header.layout.headings)
    table = TableReader(header.layout, reading, decimal_comma=header.separator == ";")
    text = pl.col("text")
    is_blank = text.str.contains(rf'^[\s"{re.escape(header.separator)}:=-]*$')
    for block, parsed in parse_ahead(blocks, partial(_fast_rows, header=header, table=table)):
        fast, others, wrapped = block.divide(parsed)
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
        yield from table.runs(fast, fields, block.lines)
    table.finish()


def _headers(lines: pl.DataFrame) -> Iterator[Header]:
    text = pl.col("text")
    likely = text.str.contains("(?i)out|result") & (text.str.len_bytes() <= _MAX_HEADER_BYTES)
    for line, content in lines.filter(likely).select("line", "text").iter_rows():
        for separator in _SEPARATORS:
            first, *others = split_headings(content, separator)
            prefix, _, last_word = first.strip().rpartition(" ")
            prefixed = bool(prefix.strip("# ") and column_role(last_word))
            try:
                layout = Layout.of([last_word if prefixed else first, *others])
            except InputError as error:
                if separator == " ":  # This is probably prose, which may repeat a word.
                    break
                raise InputError(f"line {line}: {error}") from None
            if layout:
                yield Header(line, separator, layout, prefixed)
                break


def _without_repeats(lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Drop the repeated headers of concatenated files. Refuse a header with other columns."""
    repeats = [r for r in _headers(lines) if r.separator != " " or header.separator == " "]
    for again in repeats:
        columns = _aligned_with_rows(again, lines).layout.positions
        if (again.separator, columns) != (header.separator, header.layout.positions):
            raise InputError(
                f"line {again.line} is a header with other columns than line {header.line}: "
                f"split the file there"
            )
    return lines.filter(~pl.col("line").is_in([again.line for again in repeats]))


def _fast_rows(block: Block, header: Header, table: TableReader) -> pl.DataFrame:
    """The complete, unquoted rows whose values are all 0x bit patterns."""
    separator, count = header.separator, len(header.layout.headings)
    if separator == " " or header.prefixed or "inputs" in header.layout.positions:
        return NO_ROWS
    chosen = count_cells(block, separator, '"#\x1b\ufeff\x00') == count
    chosen[: max(header.line + 1 - block.first_line, 0)] = False
    return table.keep_fast(fast_rows(block, chosen, separator, count, header.layout.positions))


def _fields(
    lines: pl.DataFrame, header: Header, table: TableReader, unterminated_line: int
) -> pl.DataFrame:
    """The slow path: split any lines, and give a `reason` to those that are malformed."""
    count, positions = len(header.layout.headings), header.layout.positions
    cells = pl.col("cells")
    named = {name: cells.list.get(at, null_on_oob=True) for name, at in positions.items()}
    if header.prefixed:
        named |= {n: named[n].str.extract(r"(\S*)$") for n, at in positions.items() if at == 0}
    value_positions = [
        positions[name] + 1 for name in (*VALUE_COLUMNS, "inputs") if name in positions
    ]
    is_last = (pl.col("line") == unterminated_line) & ~pl.col("text").str.ends_with('"')
    needed = [positions[name] for name in ("inputs", "in0_bits", "out_bits") if name in positions]
    # An export's first row ends in its provenance. If that cell is lost, so is the sign that the
    # file is an export, whose length must be checked.
    ends = positions["out_bits"], positions.get("provenance", -1)
    is_first = pl.col("line") == header.line + 1
    ends_early = (cells.list.len() == ends[0] + 1) | (is_first & (cells.list.len() == ends[1] + 1))
    last_value = cells.list.last().str.extract(r"(\S+)$")
    split = lines.lazy().with_columns(cells=split_lines(lines["text"], header.separator, count))
    fields = split.with_columns(
        *(cell.replace("", None).alias(name) for name, cell in named.items()),
        last=pl.when(is_last & cells.list.len().is_in(value_positions)).then(last_value),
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
    return table.fields(fields).drop("cells", "text").collect()
