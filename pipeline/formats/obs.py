"""Reading OBS text, the format of the obSCEne hardware probe."""

import json
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..exceptions import InputError
from ..records import Lanes, Provenance
from .cells import Cells
from .fields import VALUE_COLUMNS, FieldParser
from .lines import Block, ahead
from .reading import Reading
from .values import Column

#: A record may follow anything but a comment's `#`. (`#12` is how Docker numbers a log's lines.)
_PREFIX = r"(?i)^(?:(?:[^#]|#\d).*?)??OBS\s*\|\s*((?:gpu|gpuop|gpudev|ulpmap)\s*(?:\||$))"
#: What is left of a lane whose beginning is lost.
_REMNANT = r"(?i)^[^#]*\|\s*0x[0-9a-f]+\s*\|\s*0x[0-9a-f]+$"
_OTHER_RECORD = r"(?i)(OBS|CMD)\s*\|\s*\w+\s*\|"
_MOST_FIELDS = 7


def is_obs(block: Block) -> bool:
    return bool(block.head(block.count).select(_with_bars().str.contains(_PREFIX).any()).item())


def read(blocks: Iterable[Block], reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    columns = {
        name: Column(
            "the output" if name == "out_bits" else "an operand", reading.values, vouched_hex=True
        )
        for name in VALUE_COLUMNS
    }
    parser = FieldParser(reading, columns)
    provenance = Provenance()
    for block, plain in ahead(blocks, _plain_rows):
        records = _records(block.other_lines(plain["line"]))
        is_lane = pl.col("tag").is_in(["gpu", "gpuop"])
        fields = _lane_fields(records.filter(is_lane), block.unterminated_line)
        rows, lanes = parser.parse(plain, fields, block.lines)
        # A transcript may name its device again before every lane.
        headers = records.filter(~is_lane).filter(
            pl.col("record").ne_missing(pl.col("record").shift())
        )
        start = 0
        for line, tag, record in headers.select("line", "tag", "record").iter_rows():
            if line == block.unterminated_line:  # It may be cut short, and no lane follows.
                break
            stated = _provenance(line, tag, record.partition("|")[2])
            if stated != provenance:
                end = rows["line"].search_sorted(line)
                if end > start:
                    yield provenance, lanes[start:end]
                start, provenance = end, stated
        if start < len(rows):
            yield provenance, lanes[start:]
    parser.finish()


def _plain_rows(block: Block) -> pl.DataFrame:
    cells = Cells(block, "|")
    arity = cells.counts - 5
    unary = arity == 1
    lane, plain = cells.number(3)
    (early, is_early), (late, is_late) = cells.bits(4), cells.bits(5)
    plain &= is_early & is_late & cells.lack("#\x1b\ufeff")
    operands = [np.where(unary, early, late), np.zeros_like(late), np.zeros_like(late)]
    tagged = unary & cells.end_with(1, "OBS|gpu")
    if (several := (arity == 2) | (arity == 3)).any():
        tagged |= several & cells.end_with(1, "OBS|gpuop")
    for index in (1, 2):
        if (arity > index).any():
            bits, valid = cells.bits(5 + index)
            operands[index] = bits * (arity > index)
            plain &= valid | (arity <= index)
    values = zip(VALUE_COLUMNS, (*operands, np.where(unary, late, early)), strict=True)
    return cells.rows(plain & tagged, {"kernel": 2}, lane, list(values), arity)


def _with_bars() -> pl.Expr:
    """Each line's text as it was before a spreadsheet changed its separators or quoted it."""
    text = pl.col("text")
    readings = (
        pl.when(text.str.contains(f"(?i)OBS *{mark} *gpu(op|dev)? *{mark}")).then(
            text.str.strip_chars_end(mark).str.replace_all(mark, "|", literal=True)
        )
        for mark in ";,\t"
    )
    return pl.coalesce(*readings, text.str.extract('^"([^"]*)"$'), text)


def _records(lines: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    is_remnant = text.str.contains(_REMNANT) & ~text.str.contains(_OTHER_RECORD)
    parts = pl.col("record").str.strip_suffix("|").str.splitn("|", _MOST_FIELDS + 1)
    fields = {
        f"f{index}": pl.col("parts").struct[index].str.strip_chars()
        for index in range(_MOST_FIELDS + 1)
    }
    return (
        lines.lazy()
        .with_columns(text=_with_bars())
        .with_columns(
            record=pl.when(text.str.contains(_PREFIX))
            .then(text.str.replace(_PREFIX, "${1}"))
            .when(is_remnant)
            .then(pl.lit("gpu"))
        )
        .drop_nulls("record")
        .with_columns(parts=parts)
        .with_columns(**fields)
        .with_columns(tag=pl.col("f0").str.to_lowercase())
        .collect()
    )


def _lane_fields(records: pl.DataFrame, unterminated_line: int) -> pl.DataFrame:
    unary = pl.col("tag") == "gpu"
    unary_fits = pl.col("f4").is_not_null() & pl.col("f5").is_null()
    other_fits = pl.col("f4").is_not_null() & pl.col("f7").is_null()
    is_last = (pl.col("line") == unterminated_line) & ~pl.col("text").str.ends_with("|")
    return records.select(
        "line",
        kernel="f1",
        lane="f2",
        in0_bits=pl.when(unary).then("f3").otherwise("f4"),
        in1_bits="f5",
        in2_bits="f6",
        out_bits=pl.when(unary).then("f4").otherwise("f3"),
        last=pl.when(is_last).then(pl.coalesce("f6", "f5", "f4")),
        reason=pl.when(unary & ~unary_fits)
        .then(pl.lit("expected OBS|gpu|kernel|lane|input|output"))
        .when(~unary & ~other_fits)
        .then(pl.lit("expected OBS|gpuop|kernel|lane|output|in0|in1[|in2]")),
    )


def _provenance(line: int, tag: str, rest: str) -> Provenance:
    if tag == "ulpmap":
        try:
            return Provenance.from_json(json.loads(rest))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"line {line}: the provenance record is damaged: {error}") from None
    backend, _, rest = rest.partition("|")
    if rest.count("|") > 1:
        rest = rest.removesuffix("|")
    device, _, device_type = rest.rpartition("|") if "|" in rest else (rest, "", "")
    return Provenance(
        backend.strip().lower() or None, device.strip() or None, device_type.strip().lower() or None
    )
