"""Checking a probe's OBS log against the length and the checksum that it states.

A serial line may drop or change a character, and leave a record that is well formed and wrong.
kernels/probe/log.c computes the same checksum.
"""

import re
import zlib
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...exceptions import InputError
from ...floats import Bits
from ...lanes import Lanes
from ..reading import Reading

_COUNT, _CHECKSUM = re.compile("[0-9]{1,18}"), re.compile("(?i)0x[0-9a-f]{8}")
_REMEDY = (
    "Copy it again, or run the probe again. To read it as it is, delete its ulpmap-begin and "
    "ulpmap-end records."
)


@dataclass
class _Log:
    first_line: int
    stated_lanes: int
    last_line: int | None = None
    stated_checksum: int | None = None
    lanes: int = 0
    checksum: int = 0


@dataclass
class ProbeLogs:
    """The logs in one file. Only a probe states its length in its `ulpmap-begin` record."""

    _logs: list[_Log] = field(default_factory=list)
    _open: _Log | None = None

    def add_marks(self, records: pl.DataFrame) -> None:
        marks = records.filter(pl.col("tag").is_in(["ulpmap-begin", "ulpmap-end"]))
        for line, tag, count, checksum in marks.select("line", "tag", "f1", "f2").iter_rows():
            has_count = _COUNT.fullmatch(count or "")
            has_checksum = tag == "ulpmap-end" and _CHECKSUM.fullmatch(checksum or "")
            if has_checksum and has_count and not self._open:  # Its first record is lost.
                self._open = _Log(line, int(count))
                self._logs.append(self._open)
            if self._open:
                self._open.last_line = line
                self._open.stated_checksum = int(checksum, 16) if has_checksum else None
            self._open = _Log(line, int(count)) if tag == "ulpmap-begin" and has_count else None
            self._logs += [self._open] if self._open else []

    def add_lanes(self, lanes: Lanes, lines: pl.Series) -> None:
        """`lines` has each lane's line number, in rising order."""
        for log in self._logs if len(lanes) else ():
            start = lines.search_sorted(log.first_line)
            end = len(lines) if log.last_line is None else lines.search_sorted(log.last_line)
            if start < end:
                log.lanes += end - start
                log.checksum += int(_hashes(lanes[start:end]).sum(dtype=np.uint64))

    def require_whole(self, reading: Reading) -> None:
        left_out = reading.rejects.count + reading.skipped.total()
        for log in self._logs:
            has = f"it has {log.lanes:,} of its {log.stated_lanes:,} lanes"
            if log.stated_checksum is None:
                fault = f"was cut short: {has}, and no checksum at its end"
            elif log.first_line == log.last_line:
                fault = "was cut short: its ulpmap-begin record is lost"
            elif log.lanes + left_out < log.stated_lanes:
                fault = f"was cut short, or has lost lines: {has}"
            elif log.lanes < log.stated_lanes:
                reading.warnings.append("some lanes are missing, so the checksum cannot be checked")
                continue
            elif (log.lanes, log.checksum % 2**32) != (log.stated_lanes, log.stated_checksum):
                fault = "does not match its checksum, so a lane was changed or repeated"
            else:
                continue
            raise InputError(f"line {log.first_line}: the probe's log {fault}. {_REMEDY}")


def _hashes(lanes: Lanes) -> Bits:
    crcs = np.array([zlib.crc32(kernel.name.encode()) for kernel in lanes.kernels], np.uint32)
    hashes, arity = crcs[lanes.codes], np.array([k.arity for k in lanes.kernels])[lanes.codes]
    for position, operand in enumerate(lanes.operand_bits):
        hashes = np.where(position < arity, _mixed(hashes ^ operand), hashes)
    return _mixed(hashes ^ lanes.out_bits)


def _mixed(words: Bits) -> Bits:
    product = words * np.uint32(0x9E37_79B1)
    mixed: Bits = product ^ product >> 15
    return mixed
