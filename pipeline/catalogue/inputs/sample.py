"""A kernel's sample: special values, every binade, and a dense part, shuffled together.

Only the raw PCG64 stream (which NumPy promises never to change), integer operations and IEEE
addition and multiplication are used, so that a seed means the same lanes everywhere.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from ...floats import F32, Bits
from ...floats.mode import default_mode
from .. import Kernel
from .specials import special_lanes

DEFAULT_LANES = 16384

#: A multiple of every vector width, so that batching never moves a lane within its vector.
BATCH_LANES = 3 << 18

_FINITE_BINADES = F32.infinity >> F32.fraction_width


def sample(kernel: Kernel, lanes: int, seed: int) -> Iterator[Bits]:
    """Batches with one row for each operand. All the special values are in the first batch."""
    for batch, start in enumerate(range(0, lanes, BATCH_LANES)):
        count = min(BATCH_LANES, lanes - start)
        stream = np.random.PCG64([seed, zlib.crc32(kernel.name.encode()), batch])
        # An eighth is kept for random lanes, so that even a short run has ordinary values.
        specials = special_lanes(kernel)[:, : 0 if batch else count - count // 8]
        rest = count - specials.shape[1]
        spread = rest // 2
        related = rest // 8 if kernel.arity > 1 else 0
        with default_mode():
            operands = np.hstack(
                [
                    specials,
                    _every_binade(kernel, stream, spread),
                    _nearly_cancelling(kernel, stream, related),
                    _dense(kernel, stream, rest - spread - related),
                ]
            )
        yield operands[:, _shuffle(stream, count)]


def _words(stream: np.random.PCG64, rows: int, count: int) -> Bits:
    return (stream.random_raw(rows * count) >> 32).astype(np.uint32).reshape(rows, count)


def _shuffle(stream: np.random.PCG64, count: int) -> np.typing.NDArray[np.intp]:
    # With the position in the low bits no two keys are equal, so any sort gives the same order.
    keys = stream.random_raw(count) << 20 | np.arange(count, dtype=np.uint64)
    return (np.sort(keys) & (1 << 20) - 1).astype(np.intp)


def _every_binade(kernel: Kernel, stream: np.random.PCG64, count: int) -> Bits:
    """Each operand visits both signs of every binade in turn, independently of the others."""
    visits = np.array([_shuffle(stream, count) for _ in range(kernel.arity)], np.uint32)
    exponent = visits // 2 * 97 % _FINITE_BINADES  # The stride spreads even a few lanes widely.
    fraction = _words(stream, kernel.arity, count) & F32.fraction_mask
    bits: Bits = visits % 2 * F32.sign | exponent << F32.fraction_width | fraction
    return bits


def _dense(kernel: Kernel, stream: np.random.PCG64, count: int) -> Bits:
    words = _words(stream, kernel.arity, count)
    if kernel.operands == "bits":
        return words
    low, high = np.array([kernel.domain_of(i) for i in range(kernel.arity)]).T[:, :, None]
    return F32.cast(low + (high - low) * (words / 2**32))


def _nearly_cancelling(kernel: Kernel, stream: np.random.PCG64, count: int) -> Bits:
    """The last operand is within a few steps of plus or minus the product of the others."""
    operands = _dense(kernel, stream, count)
    noise = _words(stream, 1, count)[0]
    if kernel.operands == "float":
        product = F32.cast(F32.values(operands[:-1]).prod(axis=0))
        operands[-1] = product ^ (noise & (F32.sign | 3))
    return operands
