"""Reading the binary dump that a probe writes. kernels/probe/dump.c is the writer."""

import io
import json
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..exceptions import InputError
from ..floats import F32, Bits
from ..lanes import MAX_ARITY, Lanes, Provenance
from ..wording import plural
from .names import canonical_name, check_kernel_count
from .reading import Reading

_MAGIC = b"\x89ULPDUMP"
#: A magic number that lost its top bit on a serial line of 7 bits is recognised too, and refused.
_START = re.compile(rb"[\x89\x09]ULPDUMP[\r\n]")

#: As in PNG, these follow the magic number, and change if the file is handled as text.
_LINE_ENDINGS = b"\r\n\x1a\n"
_VERSION = 1
_MOST_BLOCK_LANES = 1 << 16
_MOST_BYTES_A_STEP = 5
_MOST_LINE_BYTES = 1 << 22
_MOST_LEADING_BYTES, _TEXT_BYTES = 1 << 16, 1 << 20
#: How many operands each lane lists, the number of lanes, and the first operand if none is listed.
_BLOCK = struct.Struct("<BII")
#: The end of a block's name, and its first two fields. No terminal's text looks like this.
_BLOCK_START = re.compile(rb"(?s)\w\n[\0-\3](?:(?!\0\0)..\0\0|\0\0\x01\0)")


class _Cut(Exception):
    """The file ends within a record."""


class _Damaged(Exception):
    """A record is not what a probe writes."""


class _Records:
    """Reads the fields of records, each of which ends with the CRC-32 of its dump so far."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._ahead, self._crc = file, b"", 0
        self.offset = 0
        #: The bytes that belong to no dump, apart from white space.
        self.ignored = 0

    def peek(self, count: int) -> bytes:
        """The next bytes, which are fewer only at the end of the file."""
        if len(self._ahead) < count:
            self._ahead += self._file.read(count - len(self._ahead))
        return self._ahead[:count]

    def take(self, count: int) -> bytes:
        data = self.peek(count)
        if len(data) < count:
            raise _Cut
        self._ahead, self._crc = self._ahead[count:], zlib.crc32(data, self._crc)
        self.offset += count
        return data

    def line(self) -> bytes:
        for reach in (256, _MOST_LINE_BYTES):
            if end := self.peek(reach).find(b"\n") + 1:
                return self.take(end)[:-1]
        raise _Damaged if len(self._ahead) >= _MOST_LINE_BYTES else _Cut

    def steps(self, count: int) -> Bits:
        """Signed numbers, each with its sign in the lowest bit, at 7 bits a byte."""
        ahead = np.frombuffer(self.peek(count * _MOST_BYTES_A_STEP), np.uint8)
        ends = np.flatnonzero(ahead < 128)[:count]
        if len(ends) < count:
            raise _Damaged if len(ahead) == count * _MOST_BYTES_A_STEP else _Cut
        self.take(int(ends[-1]) + 1)
        lengths, folded = np.diff(ends, prepend=-1), ahead[ends].astype(np.uint32)
        for back in range(1, _MOST_BYTES_A_STEP):
            longer = np.flatnonzero(lengths > back)
            folded[longer] = folded[longer] << 7 | ahead[ends[longer] - back] & 127
        steps: Bits = folded >> 1 ^ -(folded & 1)
        return steps

    def end_record(self) -> None:
        computed = self._crc
        if int.from_bytes(self.take(4), "little") != computed:
            raise _Damaged
        self._crc = computed

    def find_dump(self) -> bool:
        """Skip a terminal's text, up to the next dump or to the end of the file."""
        while text := self.peek(_TEXT_BYTES):
            start = _START.search(text)
            before = text[: start.start()] if start else text
            if re.search(rb"OBS\|gpu(op)?\|", before):
                raise InputError("it has both a dump and OBS records: put each in its own file")
            if stray := _BLOCK_START.search(before):
                raise InputError(
                    f"the dump is damaged: near byte {self.offset + stray.start():,} there are "
                    "lanes that no header counts, so a block was repeated or a header was lost. "
                    "Copy it again, or run the probe again."
                )
            is_last = start or len(text) < _TEXT_BYTES
            self.ignored += len(self.take(len(before) if is_last else _TEXT_BYTES // 2).strip())
            if start:
                self._crc = 0
                return True
        return False


def is_dump(head: bytes) -> bool:
    """Whether a file that begins so has a dump. A terminal's text may come before it."""
    return bool(_START.search(head, 0, _MOST_LEADING_BYTES))


def read(file: io.BufferedReader, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    """Read each dump in a file. Several may have been concatenated."""
    records, numbers = _Records(file), Counter[str]()
    while records.find_dump():
        stated, done, offset = None, 0, records.offset
        try:
            provenance, stated = _header(records)
            catalogue = reading.catalogue_for(F32, provenance.definitions)
            is_wanted = F32.name in reading.choose_dtypes([F32.name])
            while done < stated:
                offset = records.offset
                name, operand_bits, out_bits = _block(records, stated - done)
                known, canonical = catalogue.find(name), canonical_name(name, catalogue)
                if canonical is None or (known and known.arity != len(operand_bits)):
                    raise InputError(f"the lanes of {name!r} do not fit that kernel")
                lanes = Lanes.of(canonical, operand_bits, out_bits, numbers[canonical])
                numbers[canonical] += len(lanes)
                check_kernel_count(len(numbers))
                done += len(lanes)
                if is_wanted:
                    yield provenance, lanes
        except (_Cut, _Damaged) as fault:
            what = "was cut short" if isinstance(fault, _Cut) else "is damaged"
            where = "in its header" if stated is None else f"after {done:,} of its {stated:,} lanes"
            raise InputError(
                f"the dump {what} {where}, in the record at byte {offset:,}. Copy it again, or run "
                f"the probe again."
            ) from None
    if records.ignored:
        reading.warnings.append(f"ignored {plural(records.ignored, 'byte')} outside the dump")


def _header(records: _Records) -> tuple[Provenance, int]:
    if records.take(len(_MAGIC + _LINE_ENDINGS)) != _MAGIC + _LINE_ENDINGS:
        raise InputError(
            "the dump was handled as text, which changed its bytes. Send it in binary mode with 8 "
            "bits a byte, or make a probe without --binary."
        )
    if (version := records.take(1)[0]) != _VERSION:
        raise InputError(
            f"expected version {_VERSION} of the dump format; found {version}. A newer ulpmap may "
            f"read it."
        )
    lanes, text = int.from_bytes(records.take(8), "little"), records.line()
    records.end_record()
    try:
        provenance = Provenance.from_json(json.loads(text.decode()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"the dump's provenance cannot be read: {error}") from None
    if provenance.dtype:
        raise InputError(f"expected a dump of f32; found {provenance.dtype}")
    return provenance, lanes


def _block(records: _Records, most_lanes: int) -> tuple[str, Bits, Bits]:
    """A kernel's name, its operands with a row for each, and its outputs."""
    name = records.line().decode(errors="replace")
    listed, count, first = _BLOCK.unpack(records.take(_BLOCK.size))
    most_lanes = min(most_lanes, _MOST_BLOCK_LANES, (1 << F32.width) - first)
    if listed > MAX_ARITY or not 0 < count <= most_lanes:
        raise _Damaged
    columns = records.steps(count * (listed + 1)).reshape(count, -1).T.cumsum(1, dtype=np.uint32)
    records.end_record()
    counted = np.arange(count, dtype=np.uint32)[None] + np.uint32(first)
    return name, columns[:-1] if listed else counted, columns[-1]
