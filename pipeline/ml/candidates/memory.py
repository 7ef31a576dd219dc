"""One call's arrays, with poison around them, in their gaps, and all through the output."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ...floats import FORMATS
from ..ops.key import Key, Sizes
from ..ops.storage import Stored, element_types

Array = NDArray[Any]

GUARD_BYTES = 1024
OUT = "out"


class Placed(NamedTuple):
    #: The array's memory, between guards.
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
        """The array, as a view of this memory or a copy of it."""
        steps = [stride * memory.itemsize for stride in self.strides]
        return as_strided(memory[self.start :], self.shape, steps)


@dataclass(frozen=True)
class Frame:
    sizes: Sizes
    #: In the order of a call, with the output last. That is always contiguous.
    arrays: Mapping[str, Placed]

    def trespass(self, after: Mapping[str, Array]) -> str | None:
        """What the call changed that was not its output."""
        for name, placed in self.arrays.items():
            changed = after[name] != placed.memory
            if name == OUT:
                changed[placed.start : placed.start + int(np.prod(placed.shape))] = False
            if changed.any():
                what = "outside its output" if name == OUT else "to an operand"
                return f"it wrote {what}: offset {int(changed.argmax()) - placed.start} of {name}"
        return None


def poison(element: str, *, of_output: bool = False) -> int:
    """A signalling NaN, which no arithmetic gives. An operand's is not the output's."""
    if element not in FORMATS:
        return 0x55
    return FORMATS[element].infinity | (0x25 if of_output else 0x1A)


def frame_of(
    key: Key, sizes: Sizes, operands: Stored, layouts: Mapping[str, str] | None = None
) -> Frame:
    types, arrays = element_types(key), {}
    for name, array in operands.items():
        strides = _strides(array, (layouts or {}).get(name))
        arrays[name] = _blank(array.shape, strides, array.dtype, types[name], poison(types[name]))
        arrays[name].within(arrays[name].memory)[...] = array
    _, rows, columns = shape = key.out_shape(sizes)
    kind, fill = np.dtype(f"uint{FORMATS[key.dtype].width}"), poison(key.dtype, of_output=True)
    arrays[OUT] = _blank(shape, (rows * columns, columns, 1), kind, key.dtype, fill)
    return Frame(sizes, arrays)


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
) -> Placed:
    extent = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    # WebGPU's buffers are whole words.
    count = extent + -extent % 4 + 2 * GUARD_BYTES // kind.itemsize
    return Placed(np.full(count, fill, kind), shape, strides, element)
