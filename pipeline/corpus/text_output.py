"""Columns as lines of text, in Arrow: a bare device host has no polars."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..floats import Bits


def hex_text(bits: Bits) -> pa.Array:
    digits = np.frombuffer(bits.astype(">u4").tobytes().hex().encode(), "S8")
    return pc.binary_join_element_wise("0x", pa.array(digits).cast(pa.string()), "")


def joined_lines(fields: Sequence[pa.Array], separator: str) -> pa.Buffer:
    """A line for each row. A null field is left out, with its separator."""
    lines = pc.binary_join_element_wise(*fields, separator, null_handling="skip")
    lines = pc.binary_join_element_wise(lines, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
