"""Writing OBS text. It needs no polars, so that a bare device host can export."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..floats.bits import Bits
from ..records import Lanes, Provenance


def write(file: BinaryIO, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    file.write(_header(provenance).encode())
    for lanes in batches:
        if len(lanes):
            file.write(_records(lanes))


def _header(provenance: Provenance) -> str:
    """`gpudev` for every reader and, where that cannot say it all, a record of our own."""
    fields = [
        " ".join((text or "").replace("|", " ").split())
        for text in (provenance.backend, provenance.device, provenance.device_type)
    ]
    fields[0], fields[2] = fields[0].lower(), fields[2].lower()
    header = f"OBS|gpudev|{'|'.join(fields)}\n" if any(fields) else ""
    backend, device, device_type = (field or None for field in fields)
    if provenance != Provenance(backend, device, device_type):
        header += f"OBS|ulpmap|{json.dumps(provenance.to_json())}\n"
    return header


def _records(lanes: Lanes) -> pa.Buffer:
    arity = np.array([kernel.arity for kernel in lanes.kernels])[lanes.codes]
    heads = [f"OBS|{'gpu' if k.arity == 1 else 'gpuop'}|{k.name}" for k in lanes.kernels]
    first, second, third = lanes.operand_bits
    fields = [
        pa.array(heads).take(lanes.codes),
        pa.array(lanes.lane).cast(pa.string()),
        _hex(np.where(arity == 1, first, lanes.out_bits)),
        _hex(np.where(arity == 1, lanes.out_bits, first)),
        pc.if_else(arity >= 2, _hex(second), None),
        pc.if_else(arity >= 3, _hex(third), None),
    ]
    lines = pc.binary_join_element_wise(*fields, "|", null_handling="skip")
    lines = pc.binary_join_element_wise(lines, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _hex(bits: Bits) -> pa.Array:
    digits = np.frombuffer(bits.astype(">u4").tobytes().hex().encode(), "S8")
    return pc.binary_join_element_wise("0x", pa.array(digits).cast(pa.string()), "")
