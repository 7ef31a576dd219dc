"""One call's arrays in memory. Poison fills their guards, their gaps and the whole output."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ...arrays.guards import first_stray_write
from ..ops.dtypes import DTYPES
from ..ops.key import Key
from ..ops.operands import StoredOperands, element_types
from ..ops.recipes import Sizes

Array = NDArray[Any]

GUARD_BYTES = 1024
OUT = "out"


class GuardedArray(NamedTuple):
    #: The array's memory, with a guard at each end.
    memory: Array
    shape: tuple[int, ...]
    #: In elements.
    strides: tuple[int, ...]
    #: A dtype's name, `int8` or `uint8`.
    element: str

    @property
    def start(self) -> int:
        return GUARD_BYTES // self.memory.itemsize

    def within(self, memory: Array) -> Array:
        """The array as a view of `memory`, which is this array's memory or a copy of it."""
        steps = [stride * memory.itemsize for stride in self.strides]
        return as_strided(memory[self.start :], self.shape, steps)


@dataclass(frozen=True)
class Call:
    sizes: Sizes
    #: In the order of the call. The output comes last, and is always contiguous.
    arrays: Mapping[str, GuardedArray]

    def stray_write(self, after: Mapping[str, Array]) -> str | None:
        """Describe the first change outside the output, given each array's memory afterwards."""
        for name, guarded in self.arrays.items():
            end = guarded.start + (int(np.prod(guarded.shape)) if name == OUT else 0)
            index = first_stray_write(guarded.memory, after[name], slice(guarded.start, end))
            if index is not None:
                what = "outside its output" if name == OUT else "to an operand"
                return f"the candidate wrote {what}: offset {index - guarded.start} of {name}"
        return None


def poison(element: str, *, of_output: bool = False) -> int:
    """A signalling NaN, which no arithmetic gives. Operands and outputs get different ones."""
    if element not in DTYPES:
        return 0x55
    return DTYPES[element].infinity | (0x25 if of_output else 0x1A)


def lay_out_call(
    key: Key, sizes: Sizes, operands: StoredOperands, layouts: Mapping[str, str] | None = None
) -> Call:
    types, arrays = element_types(key), {}
    for name, array in operands.items():
        strides = _strides(array, (layouts or {}).get(name))
        arrays[name] = _blank(array.shape, strides, array.dtype, types[name], poison(types[name]))
        arrays[name].within(arrays[name].memory)[...] = array
    _, rows, columns = shape = key.out_shape(sizes)
    kind, fill = np.dtype(f"uint{DTYPES[key.dtype].width}"), poison(key.dtype, of_output=True)
    arrays[OUT] = _blank(shape, (rows * columns, columns, 1), kind, key.dtype, fill)
    return Call(sizes, arrays)


def _strides(array: Array, layout: str | None) -> tuple[int, ...]:
    _, rows, columns = array.shape
    if layout == "strided":
        pitch = 2 * columns + 3
        return rows * pitch + 5, pitch, 2
    dense = (rows * columns, 1, rows) if layout == "transposed" else (rows * columns, columns, 1)
    axes = zip(dense, array.strides, array.shape, strict=True)
    return tuple(0 if step == 0 and size > 1 else stride for stride, step, size in axes)


def _blank(
    shape: tuple[int, ...], strides: tuple[int, ...], kind: np.dtype[Any], element: str, fill: int
) -> GuardedArray:
    extent = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    # WebGPU's buffers are whole words.
    count = extent + -extent % 4 + 2 * GUARD_BYTES // kind.itemsize
    return GuardedArray(np.full(count, fill, kind), shape, strides, element)
