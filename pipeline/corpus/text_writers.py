"""Writing lanes as OBS text or CSV.

`pyarrow.csv` cannot write either. OBS records vary in length, and pyarrow quotes every text cell
or none, where only the provenance and unusual names should be quoted.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from .. import arrow_compute as pc
from ..floats import Bits
from ..lanes import Lanes, Provenance
from ..lanes.batch import SCHEMA
from .names import without_extra_operands

#: Keys of a `provenance` cell that are not provenance: they mark an export's first and last rows.
FIRST_ROW, LANES_IN_ALL = "first_row", "lanes_in_all"


def write_obs(file: BinaryIO, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    """Write the lanes between a begin and an end record, so that truncation is noticed."""
    file.write(f"{_obs_header(provenance)}OBS|ulpmap-begin|\n".encode())
    count = 0
    for lanes in filter(len, batches):
        file.write(_obs_records(lanes))
        count += len(lanes)
    file.write(f"OBS|ulpmap-end|{count}\n".encode())


def _obs_header(provenance: Provenance) -> str:
    """A `gpudev` record for any reader, and a `ulpmap` record if there is more to state."""
    fields = [
        " ".join("".join(c if c.isprintable() and c != "|" else " " for c in text or "").split())
        for text in (provenance.backend, provenance.device, provenance.device_type)
    ]
    fields[0], fields[2] = fields[0].lower(), fields[2].lower()
    header = f"OBS|gpudev|{'|'.join(fields)}\n" if any(fields) else ""
    backend, device, device_type = (field or None for field in fields)
    if not header or provenance != Provenance(backend, device, device_type):
        header += f"OBS|ulpmap|{json.dumps(provenance.to_json())}\n"
    return header


def _obs_records(lanes: Lanes) -> pa.Buffer:
    arity = np.array([kernel.arity for kernel in lanes.kernels])[lanes.codes]
    names, extras = zip(*map(without_extra_operands, lanes.kernels), strict=True)
    tags = ["gpu" if kernel.arity == 1 else "gpuop" for kernel in lanes.kernels]
    heads = [f"OBS|{tag}|{name}" for tag, name in zip(tags, names, strict=True)]
    first, second, third = lanes.operand_bits
    fields = [
        pa.array(heads).take(lanes.codes),
        pa.array(lanes.lane).cast(pa.string()),
        _hex_text(np.where(arity == 1, first, lanes.out_bits)),
        _hex_text(np.where(arity == 1, lanes.out_bits, first)),
        pc.if_else(arity >= 2, _hex_text(second), None),
        pc.if_else(arity >= 3, _hex_text(third), None),
    ]
    if any(extras):
        fields.append(pa.array(["|".join(extra) or None for extra in extras]).take(lanes.codes))
    return _joined_lines(fields, "|")


def write_csv(
    file: BinaryIO, provenance: Provenance, batches: Iterable[Lanes], separator: str
) -> None:
    file.write(f"{separator.join([*SCHEMA.names, 'provenance'])}\n".encode())
    # The first row has the provenance and the last has the count, so that truncation is noticed.
    opening: dict[str, object] = provenance.to_json() | {FIRST_ROW: True}
    count = 0
    filled = (lanes for lanes in batches if len(lanes))
    following = next(filled, None)
    while following is not None:
        lanes, following = following, next(filled, None)
        count += len(lanes)
        records = {0: opening} if opening else {}
        if following is None:
            records[len(lanes) - 1] = records.get(len(lanes) - 1, {}) | {LANES_IN_ALL: count}
        file.write(_csv_rows(lanes, records, separator))
        opening = {}


def _csv_rows(lanes: Lanes, records: dict[int, dict[str, object]], separator: str) -> pa.Buffer:
    arity = np.array([kernel.arity for kernel in lanes.kernels])[lanes.codes]
    which = np.zeros(len(lanes), np.int8)
    which[list(records)] = range(1, len(records) + 1)
    cells = [
        pa.array([_kernel_cell(kernel.name) for kernel in lanes.kernels]).take(lanes.codes),
        pa.array(lanes.lane).cast(pa.string()),
        *(pc.if_else(arity > i, _hex_text(row), "") for i, row in enumerate(lanes.operand_bits)),
        _hex_text(lanes.out_bits),
        pa.array(["", *map(_provenance_cell, records.values())]).take(which),
    ]
    return _joined_lines(cells, separator)


def _provenance_cell(record: dict[str, object]) -> str:
    """Escape ; and |, since a spreadsheet may split cells there even within quotes."""
    return _quoted(re.sub("[;|]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(record)))


def _kernel_cell(name: str) -> str:
    """A leading ' stops a spreadsheet from running the name as a formula."""
    name = "'" * bool(re.match(r"'*[=+\-@#]", name)) + name
    return name if re.fullmatch(r"\w+", name) else _quoted(name)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _hex_text(bits: Bits) -> pa.Array:
    digits = np.frombuffer(bits.astype(">u4").tobytes().hex().encode(), "S8")
    return pc.binary_join_element_wise("0x", pa.array(digits).cast(pa.string()), "")


def _joined_lines(fields: Sequence[pa.Array], separator: str) -> pa.Buffer:
    """A line for each row. A null field is left out, with its separator."""
    lines = pc.binary_join_element_wise(*fields, separator, null_handling="skip")
    lines = pc.binary_join_element_wise(lines, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
