"""Writing OBS text. It needs no polars, so that a bare device host can export."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..lanes import Lanes, Provenance
from .names import without_extra_operands
from .text_output import hex_text, joined_lines


def write(file: BinaryIO, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    """The lanes lie between two records of our own, so that a cut is noticed."""
    file.write(f"{_header(provenance)}OBS|ulpmap-begin|\n".encode())
    count = 0
    for lanes in filter(len, batches):
        file.write(_records(lanes))
        count += len(lanes)
    file.write(f"OBS|ulpmap-end|{count}\n".encode())


def _header(provenance: Provenance) -> str:
    """`gpudev` for every reader and, where that cannot say it all, a record of our own."""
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


def _records(lanes: Lanes) -> pa.Buffer:
    arity = np.array([kernel.arity for kernel in lanes.kernels])[lanes.codes]
    names, extras = zip(*map(without_extra_operands, lanes.kernels), strict=True)
    tags = ["gpu" if kernel.arity == 1 else "gpuop" for kernel in lanes.kernels]
    heads = [f"OBS|{tag}|{name}" for tag, name in zip(tags, names, strict=True)]
    first, second, third = lanes.operand_bits
    fields = [
        pa.array(heads).take(lanes.codes),
        pa.array(lanes.lane).cast(pa.string()),
        hex_text(np.where(arity == 1, first, lanes.out_bits)),
        hex_text(np.where(arity == 1, lanes.out_bits, first)),
        pc.if_else(arity >= 2, hex_text(second), None),
        pc.if_else(arity >= 3, hex_text(third), None),
    ]
    if any(extras):
        fields.append(pa.array(["|".join(extra) or None for extra in extras]).take(lanes.codes))
    return joined_lines(fields, "|")
