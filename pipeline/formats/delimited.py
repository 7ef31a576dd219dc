"""Reading CSV and its relatives: a header that names the columns, then one lane a line."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from ..exceptions import InputError
from ..records import Lanes, Provenance
from .fields import VALUE_COLUMNS, FieldParser
from .rejects import Rejects

_SEPARATORS = ",;\t|"
_TITLE_LINES = 100
_PROVENANCE_COLUMNS = ("backend", "device", "device_type", "driver", "options", "host")

# Each column's accepted headings, in lower case and without punctuation or a final "bits".
_HEADINGS = {
    "kernel": ("kernel", "function", "op"),
    "lane": ("lane",),
    "in0_bits": ("input", "in", "in0", "input0", "x", "a"),
    "in1_bits": ("in1", "input1", "b"),
    "in2_bits": ("in2", "input2", "c"),
    "out_bits": ("output", "out", "result"),
    **{name: (name.replace("_", ""),) for name in _PROVENANCE_COLUMNS},
}
_COLUMN_OF = {heading: name for name, headings in _HEADINGS.items() for heading in headings}


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    #: Each column's name in `_HEADINGS`, or None for one that is not read.
    columns: list[str | None]


def find_header(block: pl.DataFrame) -> Header | None:
    return next(_headers(block.head(_TITLE_LINES)), None)


def _headers(block: pl.DataFrame) -> Iterator[Header]:
    for line, text in block.select("line", "text").iter_rows():
        for separator in _SEPARATORS:
            cells = text.lower().split(separator)
            headings = [re.sub(r"[\W_]+", "", cell).removesuffix("bits") for cell in cells]
            columns = [_COLUMN_OF.get(heading) for heading in headings]
            if {"kernel", "in0_bits", "out_bits"} <= set(columns):
                named = [name for name in columns if name]
                if len(named) != len(set(named)):
                    raise InputError(f"line {line}: two columns have the same meaning: {text!r}")
                yield Header(line, separator, columns)


def read(
    blocks: Iterable[pl.DataFrame], header: Header, rejects: Rejects
) -> Iterator[tuple[Provenance, Lanes]]:
    parser = FieldParser(rejects, bare_hex=False)
    stated = [name for name in _PROVENANCE_COLUMNS if name in header.columns]
    text = pl.col("text")
    is_blank = text.str.strip_chars(f'{header.separator}" \t') == ""
    is_data = (pl.col("line") > header.line) & ~text.str.starts_with("#")
    lanes_before = 0
    for block in blocks:
        block = _without_repeats(block.filter(is_data & ~is_blank), header)
        rows = parser.parse(_lane_fields(block, header, lanes_before))
        lanes_before += len(block)
        for part in rows.partition_by(stated) if stated else [rows]:
            if len(part):
                yield Provenance(**{name: part[name][0] for name in stated}), parser.lanes(part)


def _without_repeats(block: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Joined files repeat their header. Rows under a different one would be misread."""
    repeats = list(_headers(block.filter(~pl.col("text").str.contains("0[xX]"))))
    for repeat in repeats:
        if (repeat.separator, repeat.columns) != (header.separator, header.columns):
            raise InputError(
                f"line {repeat.line} is a header with other columns than line {header.line}: "
                f"split the file there"
            )
    return block.filter(~pl.col("line").is_in([repeat.line for repeat in repeats]))


def _lane_fields(block: pl.DataFrame, header: Header, lanes_before: int) -> pl.DataFrame:
    cells = block["text"].str.split(header.separator)
    if block["text"].str.contains('"', literal=True).any():
        cells = pl.Series(
            [_split_quoted(text, header) for text in block["text"]], dtype=cells.dtype
        )
    block = block.with_columns(cells=cells.list.eval(pl.element().str.strip_chars()))

    def cell(name: str) -> pl.Expr:
        if name not in header.columns:
            return pl.lit(None, pl.String)
        found = pl.col("cells").list.get(header.columns.index(name), null_on_oob=True)
        return pl.when(found != "").then(found)

    surplus = pl.col("cells").list.slice(len(header.columns)).list.join("") != ""
    gap = cell("in1_bits").is_null() & cell("in2_bits").is_not_null()
    ends_in_value = (
        pl.col("cells")
        .list.len()
        .is_in(
            [position + 1 for position, name in enumerate(header.columns) if name in VALUE_COLUMNS]
        )
    )
    return block.select(
        "line",
        "text",
        *(cell(name).alias(name) for name in ("kernel", *VALUE_COLUMNS, *_PROVENANCE_COLUMNS)),
        lane=pl.coalesce(cell("lane"), (pl.int_range(pl.len()) + lanes_before).cast(pl.String)),
        unterminated=pl.col("unterminated") & ends_in_value & ~pl.col("text").str.ends_with('"'),
        last=pl.when(pl.col("cells").list.last() != "").then(pl.col("cells").list.last()),
        reason=pl.when(surplus)
        .then(pl.lit(f"expected at most {len(header.columns)} cells, as in the header"))
        .when(cell("in0_bits").is_null() | cell("out_bits").is_null() | gap)
        .then(pl.lit("an input or the output is missing")),
    )


def _split_quoted(text: str, header: Header) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=header.separator, skipinitialspace=True))
    except csv.Error:
        return [text]
