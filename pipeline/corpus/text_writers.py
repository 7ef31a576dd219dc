"""Writing CSV that reads back as the same run, and that no spreadsheet takes for a formula."""

import json
import re
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..lanes import Lanes, Provenance
from ..lanes.batch import SCHEMA
from .text_output import hex_text, joined_lines

#: Keys of a `provenance` cell that are not provenance: they mark an export's first and last rows.
FIRST_ROW, LANES_IN_ALL = "first_row", "lanes_in_all"


def write(file: BinaryIO, provenance: Provenance, batches: Iterable[Lanes], separator: str) -> None:
    file.write(f"{separator.join([*SCHEMA.names, 'provenance'])}\n".encode())
    # The first row has the provenance and the last has the count, so that a cut is noticed.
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
        file.write(_rows(lanes, records, separator))
        opening = {}


def _rows(lanes: Lanes, records: dict[int, dict[str, object]], separator: str) -> pa.Buffer:
    arity = np.array([kernel.arity for kernel in lanes.kernels])[lanes.codes]
    which = np.zeros(len(lanes), np.int8)
    which[list(records)] = range(1, len(records) + 1)
    cells = [
        pa.array([_name(kernel.name) for kernel in lanes.kernels]).take(lanes.codes),
        pa.array(lanes.lane).cast(pa.string()),
        *(pc.if_else(arity > i, hex_text(row), "") for i, row in enumerate(lanes.operand_bits)),
        hex_text(lanes.out_bits),
        pa.array(["", *map(_record, records.values())]).take(which),
    ]
    return joined_lines(cells, separator)


def _record(record: dict[str, object]) -> str:
    """Escaped, since a spreadsheet may be set to part cells at ; or | whatever the quotes say."""
    return _quoted(re.sub("[;|]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(record)))


def _name(name: str) -> str:
    name = "'" * bool(re.match(r"'*[=+\-@#]", name)) + name
    return name if re.fullmatch(r"\w+", name) else _quoted(name)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
