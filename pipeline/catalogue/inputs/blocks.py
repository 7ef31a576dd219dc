"""A sweep's operands, in blocks that a device can make for itself.

kernels/opencl/sweep/blocks.cl does the same on the device, and a test checks that the two agree.
"""

import numpy as np
from numpy.typing import NDArray

from ...floats import F32, Bits, Mask
from ...floats.text import Range
from ..kernel import Kernel

BLOCK_LANES = 1 << 20
BINADES = 1 << F32.width - F32.fraction_width  # One for each sign and exponent.
#: `ldexp` gets exponents up to this size, which take any float out of range, and back into it.
MOST_EXPONENT = 300

#: A block holds the lanes at offsets `first` to `last`, whose first operands are in one binade.
#: In a search, `key` seeds the operands and `step` spaces them. Otherwise both are 0, and the word
#: `base + offset` holds all the operands, each in `width` bits. If `has_integer`, the last operand
#: is an integer.
#:
#: A block may instead lie in a box, which gives each operand the `size` bit patterns from `low` on.
#: Those are cut into `cells` of `stride` patterns, and the operand moves to its next cell every
#: `period` offsets. `key` seeds its place in the cell. So no two lanes of the block are equal, and
#: strides of 1 give every input of the box. Such a block has a `step` of 1.
BLOCK = np.dtype(
    [
        *((name, np.uint32) for name in ("base", "key", "step", "first", "last", "width")),
        ("has_integer", np.uint32),
        *((name, np.uint32, 3) for name in ("low", "size", "stride", "cells", "period")),
    ]
)

Blocks = NDArray[np.void]

_TOP_FIELD = F32.infinity >> F32.fraction_width  # The largest exponent field, and its mask.
# The 16 exponent fields from 2^-8 to 2^8, and their binades of both signs.
_MODERATE_FIELDS = range(F32.max_exponent - 8, F32.max_exponent + 8)
_MODERATE = np.array([sign | field for sign in (0, BINADES // 2) for field in _MODERATE_FIELDS])


def for_kernel(kernel: Kernel, blocks: Blocks) -> Blocks:
    """The same blocks, with operands of the types that this kernel takes."""
    typed = blocks.copy()
    typed["width"], typed["has_integer"] = kernel.operand_dtype.width, kernel.ends_with_integer
    return typed


def every_input(kernel: Kernel) -> Blocks:
    """All the inputs of a kernel that has several narrow operands, in rising order."""
    lanes = min(BLOCK_LANES, (1 << kernel.input_bits) // kernel.operand_dtype.binades)
    blocks = np.zeros((1 << kernel.input_bits) // lanes, BLOCK)
    blocks["base"], blocks["last"] = np.arange(len(blocks)) * lanes, lanes - 1
    return blocks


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
        part["base"], part["width"] = bases, F32.width
        part["first"] = np.maximum(first - bases, 0)
        part["last"] = np.minimum(last - bases, BLOCK_LANES - 1)
        parts.append(part)
    return np.concatenate(parts)


def search(lanes: int, seed: int) -> Blocks:
    """Seeded lanes for several operands. In half of them, the first operand is moderate in size."""
    rounds = -(-lanes // (2 * BINADES * BLOCK_LANES))
    index = np.arange(min(rounds * 2 * BINADES, lanes))
    turn = index // 2
    binade = np.where(index % 2, turn * 197 % BINADES, _MODERATE[turn % len(_MODERATE)])
    counts = lanes // len(index) + (index < lanes % len(index))
    blocks = np.zeros(len(index), BLOCK)
    blocks["base"] = binade << F32.fraction_width
    blocks["key"] = np.random.PCG64(seed).random_raw(len(index)) >> 32
    blocks["step"] = (2**32 - 1) // counts
    blocks["last"], blocks["width"] = counts - 1, F32.width
    return blocks


def without_first(lanes: int, blocks: Blocks) -> Blocks:
    """The blocks with their first `lanes` lanes removed."""
    counts = sizes(blocks)
    dropped = np.clip(lanes - (counts.cumsum() - counts), 0, counts)
    rest = blocks.copy()
    rest["first"] += dropped.astype(np.uint32)
    return np.compress(dropped < counts, rest)


def sizes(blocks: Blocks) -> NDArray[np.int64]:
    return np.array(blocks["last"] - blocks["first"] + 1, np.int64)


def block_sets(count: int, size: int, seed: int) -> NDArray[np.intp]:
    """Shuffle `count` blocks into rows of `size`. The blocks in a row share their vectors.

    A short last row is filled up from the start of the shuffle.
    """
    shuffled = np.argsort(np.random.PCG64([seed, count]).random_raw(count), kind="stable")
    return np.resize(shuffled, (-(-count // size), size))


def operands(blocks: Blocks, offsets: Bits, arity: int) -> Bits:
    """One row for each operand, at these offsets. Give one block, or one for each offset."""
    if not len(blocks):
        return np.zeros((arity, 0), np.uint32)
    if (in_box := is_box(blocks)).all():
        return _box_operands(blocks, offsets, arity)
    if in_box.any():
        rows = np.empty((arity, len(offsets)), np.uint32)
        for kind in (in_box, ~in_box):
            rows[:, kind] = operands(blocks[kind], offsets[kind], arity)
        return rows
    width, has_integer = int(blocks["width"][0]), bool(blocks["has_integer"][0])
    if not blocks["step"][0]:
        return unpacked(blocks["base"] + offsets, arity, width, has_integer)
    random = mix(offsets * 0x9E3779B9 ^ blocks["key"])
    a = blocks["base"] + (offsets * blocks["step"] + _high_word(random, blocks["step"]) >> 9)
    if has_integer:
        return np.array([a, mix(random + 1) % (2 * MOST_EXPONENT + 1) - MOST_EXPONENT])
    b = _further(mix(random + 1), a)
    rows = np.array([a, b] if arity == 2 else [a, b, _further(mix(random + 2), _product(a, b))])
    return rows >> F32.width - width


def is_box(blocks: Blocks) -> Mask:
    in_box: Mask = blocks["cells"][:, 0] != 0
    return in_box


def _box_operands(blocks: Blocks, offsets: Bits, arity: int) -> Bits:
    random, rows = mix(offsets * 0x9E3779B9 ^ blocks["key"]), []
    for row in range(arity):
        stride = blocks["stride"][:, row]
        start = offsets // blocks["period"][:, row] % blocks["cells"][:, row] * stride
        room = np.minimum(stride, blocks["size"][:, row] - start)
        rows.append(blocks["low"][:, row] + start + _high_word(mix(random + row), room))
    return np.array(rows)


def unpacked(words: Bits, arity: int, width: int, has_integer: bool) -> Bits:
    """The operands whose bits, the first one's highest, make up these words."""
    if arity == 1:
        return words[None]
    shifts = np.arange(arity - 1, -1, -1, dtype=np.uint32)[:, None] * width
    rows: Bits = words >> shifts & (1 << width) - 1
    if has_integer:
        rows[-1] = rows[-1].astype(f"int{width}").astype(np.uint32)
    return rows


def checksum_keys(kernel: Kernel, operand_bits: Bits) -> Bits:
    """What tells a block's lanes apart in its checksum: as many of their operands as fit a word."""
    width = kernel.operand_dtype.width
    keys: Bits = operand_bits[0]
    for row in operand_bits[1 : F32.width // width]:
        keys = keys << width | row & (1 << width) - 1
    return keys


def mix(x: Bits) -> Bits:
    x = (x ^ x >> 16) * 0x85EBCA6B
    x = (x ^ x >> 13) * 0xC2B2AE35
    return x ^ x >> 16


def _high_word(a: Bits, b: Bits) -> Bits:
    return np.array(a.astype(np.uint64) * b >> 32, np.uint32)


def _further(random: Bits, near: Bits) -> Bits:
    """A further operand: any bits, like `near` in size, moderate, or almost equal to +-near."""
    style = mix(random)
    kept = random & (F32.sign | F32.fraction_mask)
    near_field = near >> F32.fraction_width & _TOP_FIELD
    similar = np.clip(near_field + (style >> 27), 16, _TOP_FIELD + 15) - 16
    moderate = _MODERATE_FIELDS.start + (style >> 28)
    rescaled = (kept | exponent << F32.fraction_width for exponent in (similar, moderate))
    chosen: Bits = np.choose(style & 3, [random, *rescaled, near ^ random & (F32.sign | 0xFF)])
    return chosen


def _product(a: Bits, b: Bits) -> Bits:
    """|a * b|, truncated. Its exponent may wrap."""
    mantissa = _high_word(a << 8 | F32.sign, b << 8 | F32.sign)
    carry = mantissa >> 31
    exponent = (
        (a >> F32.fraction_width) + (b >> F32.fraction_width) + carry - (F32.max_exponent + 1)
    )
    product: Bits = (exponent << F32.fraction_width) + (mantissa >> 7 + carry)
    return product
