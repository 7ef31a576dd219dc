"""Writing CSV that reads back as the same run, and that no spreadsheet takes for a formula."""

import json
import re
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..records import Lanes, Provenance
from ..records.lanes import SCHEMA
from .text_output import hex_text, joined_lines


def write(file: BinaryIO, provenance: Provenance, batches: Iterable[Lanes], separator: str) -> None:
    file.write(f"{separator.join([*SCHEMA.names, 'provenance'])}\n".encode())
    # Escaped, since a spreadsheet may be set to part cells at these whatever the quotes say.
    record = re.sub("[;|]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(provenance.to_json()))
    record = _quoted(record)
    for lanes in filter(len, batches):
        arity = np.array([kernel.arity for kernel in lanes.kernels])[lanes.codes]
        cells = [
            pa.array([_name(kernel.name) for kernel in lanes.kernels]).take(lanes.codes),
            pa.array(lanes.lane).cast(pa.string()),
            *(pc.if_else(arity > i, hex_text(row), "") for i, row in enumerate(lanes.operand_bits)),
            hex_text(lanes.out_bits),
            pc.if_else(np.arange(len(lanes)) == 0, record, ""),
        ]
        file.write(joined_lines(cells, separator))
        record = ""


def _name(name: str) -> str:
    name = "'" * bool(re.match(r"'*[=+\-@#]", name)) + name
    return name if re.fullmatch(r"\w+", name) else _quoted(name)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
