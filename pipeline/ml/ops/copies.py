"""Large cases, which are made of copies of a small case's slices.

Along an independent dimension, such as matmul's rows and columns, each position of the large case
takes one position of the small case. The large case's exact result is then the small one's, copied
in the same way. So every element is judged, though only the small case needs a reference.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...parallel.tasks import cores
from .key import Key
from .sizes import BATCH, Sizes

#: For some dimensions, the position in the small case that each position of the large case takes.
Copies = Mapping[str, NDArray[np.intp]]
Block = tuple[slice, ...]
Result = TypeVar("Result")

#: A case with a larger array than the first is made from one whose arrays are within the second.
_MOST_UNCOPIED_ELEMENTS, _MOST_ORIGINAL_ELEMENTS = 2**20, 2**18
#: With this many different slices, a kernel that reads a wrong one is almost always found out.
_FEWEST_SLICES, _FEWEST_BATCHES = 32, 2
BLOCK_ELEMENTS = 2**20


def original_sizes(key: Key, sizes: Sizes) -> Sizes:
    """The sizes of the case that a case of these sizes is copied from. They may be the same."""
    if key.largest_array(sizes) <= _MOST_UNCOPIED_ELEMENTS:
        return sizes
    while key.largest_array(sizes) > _MOST_ORIGINAL_ELEMENTS:
        fewest = {n: _FEWEST_BATCHES if n == BATCH else _FEWEST_SLICES for n in key.independent}
        halved = [
            sizes.but(**{name: max(sizes[name] // 2, least)})
            for name, least in fewest.items()
            if sizes[name] > least
        ]
        if not halved:
            break
        sizes = min(halved, key=lambda each: _elements(key, each))
    return sizes


def _elements(key: Key, sizes: Sizes) -> int:
    return sum(map(math.prod, (*key.operand_shapes(sizes).values(), key.out_shape(sizes))))


def random_copies(original: Sizes, sizes: Sizes, random: np.random.Generator) -> Copies:
    """The original comes first. After that the order is random, and neighbours always differ."""
    copies = {}
    for name, count in original.items():
        if count < sizes[name]:
            steps = random.integers(1, count, sizes[name] - count)
            copies[name] = np.concatenate([np.arange(count), (count - 1 + steps.cumsum()) % count])
    return copies


def copied(original: NDArray[Any], axes: Sequence[str], copies: Copies, block: Block) -> Any:
    """One block of the large array."""
    pairs = list(zip(axes, block, strict=True))
    part = original[tuple(slice(None) if axis in copies else where for axis, where in pairs)]
    for position, (axis, where) in enumerate(pairs):
        if axis in copies:
            part = part.take(copies[axis][where], position)
    return part


def for_each_block(work: Callable[[Block], Result], shape: tuple[int, ...]) -> list[Result]:
    """Work through an array in blocks that are small enough for a core's cache, on all cores."""
    if math.prod(shape) <= BLOCK_ELEMENTS:
        return [work(tuple(slice(0, length) for length in shape))]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, _blocks(shape)))


def _blocks(shape: tuple[int, ...]) -> Iterator[Block]:
    steps = (max(BLOCK_ELEMENTS // math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape)))
    return itertools.product(
        *(
            [slice(start, start + step) for start in range(0, length, step)]
            for length, step in zip(shape, steps, strict=True)
        )
    )
