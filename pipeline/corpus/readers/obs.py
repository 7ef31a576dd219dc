"""Reading OBS text, the format of the obSCEne hardware probe."""

import json
import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..exceptions import InputError
from ..lanes import Lanes, Provenance
from .cells import Cells
from .delimited import require_no_table
from .fields import VALUE_COLUMNS, FieldParser
from .lines import Block, ahead
from .obs_records import IS_LANE, lane_fields, records_in
from .reading import Reading
from .truncation import StatedLength, wrapped_lines
from .values import Column

_VERSION = 1
_DEVICE_TYPES = ("integrated", "discrete", "virtual", "cpu", "gpu", "accelerator", "reference")


def read(blocks: Iterable[Block], reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    columns = {
        name: Column(
            "the output" if name == "out_bits" else "an operand",
            reading,
            reading.values,
            vouched_hex=True,
        )
        for name in VALUE_COLUMNS
    }
    length = StatedLength("delete its ulpmap-begin and ulpmap-end records")
    parser = FieldParser(reading, columns, length, appended=True)
    provenance: Provenance | None = None
    wide_kernels: set[str] = set()
    is_export = False
    for block, plain in ahead(blocks, _plain_rows):
        others = block.other_lines(plain["line"])
        if wrapped := wrapped_lines(block, others):
            plain = plain.filter(~pl.col("line").is_in(wrapped))
            others = block.other_lines(plain["line"])
        require_no_table(others)
        records = records_in(block, others)
        _read_frame(records, length)
        is_export |= bool(length.starts) or "ulpmap" in records["tag"].to_list()
        headers = records.filter(pl.col("tag").is_in(["gpudev", "ulpmap"]))
        fields = lane_fields(records.filter(IS_LANE), block, wrapped, wide_kernels)
        rows, lanes = parser.parse(plain, fields, block.lines)
        stated, which = _provenances(headers, provenance)
        provenance = stated[which[-1]]
        for owner, its_lanes in _grouped(lanes, rows["line"], headers["line"], which):
            reading.has_leading_lanes |= stated[owner] is None
            yield stated[owner] or Provenance(), its_lanes
    parser.finish(is_export)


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


def _read_frame(records: pl.DataFrame, length: StatedLength) -> None:
    """The records that give the format's version, and the start and end of each export."""
    frame = records.filter(pl.col("tag").is_in(["meta", "ulpmap-begin", "ulpmap-end"]))
    for line, tag, text in zip(frame["line"], frame["tag"], frame["f1"], strict=True):
        number = int(text) if re.fullmatch("[0-9]{1,18}", text or "") else None
        if tag == "meta" and number not in (None, _VERSION):
            raise InputError(
                f"line {line}: expected version {_VERSION} of the OBS format; found {number}, in "
                f"which fields may mean something else. A newer ulpmap may read it."
            )
        length.starts += tag == "ulpmap-begin"
        if tag == "ulpmap-end" and number is not None:
            length.end(number)


def _provenances(
    headers: pl.DataFrame, before: Provenance | None
) -> tuple[list[Provenance | None], list[int]]:
    """The distinct provenances, and which of them holds at the start and after each header."""
    distinct = {before: 0}
    positions: dict[str, int] = {}
    for line, tag, record in zip(headers["line"], headers["tag"], headers["record"], strict=True):
        if record not in positions:
            stated = _provenance(line, tag, record.partition("|")[2])
            positions[record] = distinct.setdefault(stated, len(distinct))
    return list(distinct), [0, *map(positions.__getitem__, headers["record"])]


def _grouped(
    lanes: Lanes, lines: pl.Series, header_lines: pl.Series, which: list[int]
) -> Iterator[tuple[int, Lanes]]:
    """Each provenance's lanes in one batch, however often the devices take turns."""
    counts = np.diff(lines.search_sorted(header_lines).to_numpy(), prepend=0, append=len(lanes))
    present = dict.fromkeys(np.array(which)[counts > 0].tolist())
    if len(present) == 1:
        yield next(iter(present)), lanes
        return
    owners = np.repeat(which, counts)
    for owner in present:
        yield owner, lanes[owners == owner]


def _provenance(line: int, tag: str, rest: str) -> Provenance:
    if tag == "ulpmap":
        try:
            return Provenance.from_json(json.loads(rest))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"line {line}: the provenance record is damaged: {error}") from None
    backend, *fields = f"{rest}||".split("|")
    # Fields after the type are a later probe's. A name that holds a separator comes in pieces.
    types = (at for at, text in enumerate(fields) if at and text.strip().lower() in _DEVICE_TYPES)
    at = next(types, 1)
    device, device_type = "|".join(fields[:at]), fields[at]
    return Provenance(
        backend.strip().lower() or None, device.strip() or None, device_type.strip().lower() or None
    )
