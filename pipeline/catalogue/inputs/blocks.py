"""A sweep's operands, in blocks that a device can make for itself.

`kernels/opencl/sweep/blocks.cl` is the same on the device, and a test holds the two equal.
"""

import numpy as np
from numpy.typing import NDArray

from ...floats import F32, Bits
from ...floats.text import Range

BLOCK_LANES = 1 << 20
BINADES = 512  # Sign and exponent.

#: A block holds the lanes at offsets `first` to `last`. All have a first operand in the binade of
#: `base`. `key` and `step` shape a search's operands, and are 0 otherwise.
BLOCK = np.dtype([(name, np.uint32) for name in ("base", "key", "step", "first", "last")])

Blocks = NDArray[np.void]

_MODERATE = np.array([sign | exponent for sign in (0, 256) for exponent in range(119, 135)])


def every_pattern(within: Range | None = None) -> Blocks:
    """All 2^32 patterns, or those in a range, in rising order."""
    spans = [(0, 2**32 - 1)]
    if within:
        low, high = within.ordinals
        spans = [(max(low, 0), high), (F32.sign + max(-high, 0), F32.sign - low)]
    parts = []
    for first, last in (span for span in spans if span[0] <= span[1]):
        bases = np.arange(first - first % BLOCK_LANES, last + 1, BLOCK_LANES)
        part = np.zeros(len(bases), BLOCK)
        part["base"] = bases
        part["first"] = np.maximum(first - bases, 0)
        part["last"] = np.minimum(last - bases, BLOCK_LANES - 1)
        parts.append(part)
    return np.concatenate(parts)


def search(lanes: int, seed: int) -> Blocks:
    """Seeded lanes of several operands. Half have a moderate first one; half, any at all."""
    rounds = -(-lanes // (2 * BINADES * BLOCK_LANES))
    index = np.arange(min(rounds * 2 * BINADES, lanes))
    turn = index // 2
    binade = np.where(index % 2, turn * 197 % BINADES, _MODERATE[turn % len(_MODERATE)])
    counts = lanes // len(index) + (index < lanes % len(index))
    blocks = np.zeros(len(index), BLOCK)
    blocks["base"] = binade << F32.fraction_width
    blocks["key"] = np.random.PCG64(seed).random_raw(len(index)) >> 32
    blocks["step"] = (2**32 - 1) // counts
    blocks["last"] = counts - 1
    return blocks


def without_first(lanes: int, blocks: Blocks) -> Blocks:
    """The blocks, less so many lanes from the start."""
    counts = sizes(blocks)
    dropped = np.clip(lanes - (counts.cumsum() - counts), 0, counts)
    rest = blocks.copy()
    rest["first"] += dropped.astype(np.uint32)
    return np.compress(dropped < counts, rest)


def sizes(blocks: Blocks) -> NDArray[np.int64]:
    return np.array(blocks["last"] - blocks["first"] + 1, np.int64)


def block_sets(count: int, size: int, seed: int) -> NDArray[np.intp]:
    """The permutation: blocks shuffled into rows, each of which shares its vectors.

    A short last row is filled up from the start of the shuffle.
    """
    shuffled = np.argsort(np.random.PCG64([seed, count]).random_raw(count), kind="stable")
    return np.resize(shuffled, (-(-count // size), size))


teams = block_sets


def operands(blocks: Blocks, offsets: Bits, arity: int) -> Bits:
    """The operands at offsets in their blocks (or all in one), as one row each."""
    if arity == 1:
        return np.array([blocks["base"] + offsets])
    random = mix(offsets * 0x9E3779B9 ^ blocks["key"])
    a = blocks["base"] + (offsets * blocks["step"] + _high_word(random, blocks["step"]) >> 9)
    b = _companion(mix(random + 1), a)
    return np.array([a, b] if arity == 2 else [a, b, _companion(mix(random + 2), _product(a, b))])


def mix(x: Bits) -> Bits:
    x = (x ^ x >> 16) * 0x85EBCA6B
    x = (x ^ x >> 13) * 0xC2B2AE35
    return x ^ x >> 16


_mix = mix


def _high_word(a: Bits, b: Bits) -> Bits:
    return np.array(a.astype(np.uint64) * b >> 32, np.uint32)


def _companion(random: Bits, near: Bits) -> Bits:
    style = mix(random)
    kept = random & 0x807F_FFFF
    alike = np.clip((near >> 23 & 255) + (style >> 27), 16, 270) - 16
    moderate = 119 + (style >> 28)
    shares = [random, kept | alike << 23, kept | moderate << 23, near ^ random & 0x8000_00FF]
    chosen: Bits = np.choose(style & 3, shares)
    return chosen


def _product(a: Bits, b: Bits) -> Bits:
    mantissa = _high_word(a << 8 | F32.sign, b << 8 | F32.sign)
    carry = mantissa >> 31
    product: Bits = ((a >> 23) + (b >> 23) + carry - 128 << 23) + (mantissa >> 7 + carry)
    return product
