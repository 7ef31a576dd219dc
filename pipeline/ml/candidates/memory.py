"""One call's arrays in memory. Poison fills their guards, their gaps and the whole output."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ...arrays.guards import first_stray_write
from ..ops.cases import Case
from ..ops.copies import Block, Copies, copied, for_each_block
from ..ops.dtypes import DTYPES
from ..ops.interface import OUT
from ..ops.key import Key
from ..ops.operands import element_types, stored_shapes
from ..ops.sizes import Sizes

Array = NDArray[Any]

GUARD_BYTES = 1024


class GuardedArray(NamedTuple):
    #: The array's memory, with a guard at each end.
    memory: Array
    shape: tuple[int, ...]
    #: In elements.
    strides: tuple[int, ...]
    #: A dtype's name, `int8`, `uint8`, `int32` or `bool`.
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
    #: The case's name.
    name: str
    sizes: Sizes
    #: In the order of the call. The output comes last, and is always contiguous.
    arrays: Mapping[str, GuardedArray]

    def stray_write(self, memory_of: Callable[[str], Array]) -> str | None:
        """Describe the first change outside the output, given each array's memory afterwards."""
        for name, guarded in self.arrays.items():
            before, after = guarded.memory, memory_of(name)
            end = guarded.start + (math.prod(guarded.shape) if name == OUT else 0)
            for first, last in ((0, guarded.start), (end, len(before))):
                if (index := _first_change(before[first:last], after[first:last])) is not None:
                    what = "outside its output" if name == OUT else "to an operand"
                    offset = first + index - guarded.start
                    return f"the candidate wrote {what}: offset {offset} of {name}"
        return None


def _first_change(before: Array, after: Array) -> int | None:
    def in_block(block: Block) -> int | None:
        index = first_stray_write(before[block], after[block])
        return None if index is None else block[0].start + index

    return next((at for at in for_each_block(in_block, before.shape) if at is not None), None)


def poison(element: str, *, of_output: bool = False) -> int:
    """A signalling NaN, which no arithmetic gives. Operands and outputs get different ones."""
    if element not in DTYPES:
        return 0x55
    return DTYPES[element].infinity | (0x25 if of_output else 0x1A)


def lay_out_call(key: Key, case: Case) -> Call:
    types, arrays = element_types(key), {}
    for name, shape in stored_shapes(key, case.sizes).items():
        operand, element = case.operands[name], types[name]
        operand = operand.view(np.uint8) if element == "bool" else operand
        strides = _strides(shape, case.layouts.get(name))
        arrays[name] = _blank(shape, strides, operand.dtype, element, poison(element))
        _fill(arrays[name], operand, key.axes_of(name), case.copies)
    shape, kind = key.out_shape(case.sizes), np.dtype(f"uint{DTYPES[key.dtype].width}")
    fill = poison(key.dtype, of_output=True)
    arrays[OUT] = _blank(shape, dense_strides(shape), kind, key.dtype, fill)
    return Call(case.name, case.sizes, arrays)


def _fill(guarded: GuardedArray, operand: Array, axes: tuple[str, ...], copies: Copies) -> None:
    target = guarded.within(guarded.memory)
    for_each_block(
        lambda block: np.copyto(target[block], copied(operand, axes, copies, block)), guarded.shape
    )


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _strides(shape: tuple[int, ...], layout: str | int | None) -> tuple[int, ...]:
    if layout == "strided":
        strides = [2]
        for gap, length in enumerate(shape[:0:-1], 1):
            strides.insert(0, strides[0] * length + 2 * gap + 1)
        return tuple(strides)
    strides = list(dense_strides(shape))
    if layout == "transposed" and len(shape) > 1:
        strides[-2:] = 1, shape[-2]
    elif isinstance(layout, int) and shape[layout] > 1:
        strides[layout] = 0
    return tuple(strides)


def _blank(
    shape: tuple[int, ...], strides: tuple[int, ...], kind: np.dtype[Any], element: str, fill: int
) -> GuardedArray:
    extent = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    # WebGPU's buffers are whole words.
    memory = np.empty(extent + -extent % 4 + 2 * GUARD_BYTES // kind.itemsize, kind)
    for_each_block(lambda block: memory[block].fill(fill), memory.shape)
    return GuardedArray(memory, shape, strides, element)
