"""A kernel's sample: special values, every binade, and a dense part, shuffled together.

Only the raw PCG64 stream (which NumPy promises never to change), integer operations and IEEE
addition and multiplication are used, so that a seed means the same lanes everywhere.
kernels/probe/sample.c makes the same lanes in C, and a test holds the two equal.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...floats import Bits
from ...floats.mode import default_mode
from .. import Kernel
from .blocks import MOST_EXPONENT, unpacked
from .specials import special_lanes

DEFAULT_LANES = 16384

#: A multiple of every vector width, so that batching never moves a lane within its vector.
BATCH_LANES = 3 << 18

#: A kernel with so few inputs always gets them all: one 16-bit operand, or two of 8 bits.
_MOST_LISTED_BITS = 16


class Parts(NamedTuple):
    """The number of lanes of each kind in a batch."""

    special: int
    spread: int
    cancelling: int
    dense: int


def has_few_inputs(kernel: Kernel) -> bool:
    return kernel.input_bits <= _MOST_LISTED_BITS


def sample_size(kernel: Kernel, lanes: int) -> int:
    return 1 << kernel.input_bits if has_few_inputs(kernel) else lanes


def packed_operands(kernel: Kernel, packed: Bits) -> Bits:
    """The operands of a narrow kernel whose bits, the first one's highest, make up these words."""
    return unpacked(packed, kernel.arity, kernel.operand_dtype.width, kernel.ends_with_integer)


def sample(kernel: Kernel, lanes: int, seed: int) -> Iterator[Bits]:
    """Batches with one row for each operand. All the special values are in the first batch."""
    if has_few_inputs(kernel):
        count = sample_size(kernel, lanes)
        yield packed_operands(kernel, _shuffle(np.random.PCG64(seed), count).astype(np.uint32))
        return
    for stream, parts in batches(kernel, lanes, seed):
        count = sum(parts)
        rest = count - parts.special
        with default_mode():
            operands = np.hstack(
                [
                    special_lanes(kernel)[:, : parts.special],
                    _every_binade(kernel, stream, parts.spread),
                    _nearly_cancelling(kernel, stream, parts.cancelling),
                    _dense(kernel, stream, parts.dense),
                ]
            )
        if kernel.ends_with_integer:
            exponents = _words(stream, 1, rest)[0] % (2 * MOST_EXPONENT + 1)
            operands[-1, count - rest :] = exponents - MOST_EXPONENT
        yield operands[:, _shuffle(stream, count)]


def batches(kernel: Kernel, lanes: int, seed: int) -> Iterator[tuple[np.random.PCG64, Parts]]:
    """The fresh random stream of each batch of a sample, and what the batch is made of."""
    for batch, start in enumerate(range(0, lanes, BATCH_LANES)):
        count = min(BATCH_LANES, lanes - start)
        # An eighth is kept for random lanes, so that even a short run has ordinary values.
        special = 0 if batch else min(special_lanes(kernel).shape[1], count - count // 8)
        rest = count - special
        spread, cancelling = rest // 2, rest // 8 if kernel.arity > 1 else 0
        stream = np.random.PCG64([seed, zlib.crc32(kernel.name.encode()), batch])
        yield stream, Parts(special, spread, cancelling, rest - spread - cancelling)


def _words(stream: np.random.PCG64, rows: int, count: int) -> Bits:
    return (stream.random_raw(rows * count) >> 32).astype(np.uint32).reshape(rows, count)


def _shuffle(stream: np.random.PCG64, count: int) -> np.typing.NDArray[np.intp]:
    # With the position in the low bits no two keys are equal, so any sort gives the same order.
    keys = stream.random_raw(count) << 20 | np.arange(count, dtype=np.uint64)
    return (np.sort(keys) & (1 << 20) - 1).astype(np.intp)


def _every_binade(kernel: Kernel, stream: np.random.PCG64, count: int) -> Bits:
    """Each operand visits both signs of every binade in turn, independently of the others."""
    visits = np.array([_shuffle(stream, count) for _ in range(kernel.arity)], np.uint32)
    dtype = kernel.operand_dtype
    finite_binades = (dtype.largest_bits >> dtype.fraction_width) + 1
    exponent = visits // 2 * 97 % finite_binades  # The stride spreads even a few lanes widely.
    fraction = _words(stream, kernel.arity, count) & dtype.fraction_mask
    bits: Bits = visits % 2 * dtype.sign | exponent << dtype.fraction_width | fraction
    return bits


def _dense(kernel: Kernel, stream: np.random.PCG64, count: int) -> Bits:
    words = _words(stream, kernel.arity, count)
    if kernel.operands == "bits":
        return words
    low, high = np.array([kernel.domain_of(i) for i in range(kernel.arity)]).T[:, :, None]
    return kernel.operand_dtype.cast(low + (high - low) * (words / 2**32))


def _nearly_cancelling(kernel: Kernel, stream: np.random.PCG64, count: int) -> Bits:
    """The last operand is within a few steps of plus or minus the product of the others."""
    operands = _dense(kernel, stream, count)
    noise = _words(stream, 1, count)[0]
    if kernel.operands == "float":
        dtype = kernel.operand_dtype
        product = dtype.cast(dtype.values(operands[:-1]).prod(axis=0))
        operands[-1] = product ^ (noise & (dtype.sign | 3))
    return operands
