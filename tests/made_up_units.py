"""Seeded hardware units for `model` to recover, written without any of its code.

Each gives the significand of 1 / x for every fraction of a binade, and states its true size.
"""

import ctypes
import subprocess
from typing import NamedTuple

import numpy as np

from made_up_runs import store
from ulpmap.lanes import Lanes

ONE = 0x3F800000
WARNINGS = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Wmissing-prototypes -Werror"
CALLER = """
void call_all(const uint32_t *inputs, uint32_t *outputs, uint32_t count);
void call_all(const uint32_t *inputs, uint32_t *outputs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) outputs[i] = FUNCTION(inputs[i]);
}
"""


class Unit(NamedTuple):
    values: np.ndarray
    true_bytes: int


def bytes_of(*columns):
    return sum(int(column.max()).bit_length() * len(column) for column in columns) // 8


def table(seed, index_bits=23):
    """2,048 entries of 12 bits, each up to 2 out, so that no curve explains them."""
    entries = np.rint(2**13 / (1 + (np.arange(2048) + 0.5) / 2048)).astype(np.int64) - 4096
    entries = np.clip(entries + np.random.default_rng(seed).integers(-2, 3, 2048), 0, 4095)
    return Unit(np.repeat(entries + 4096 << 11, 1 << index_bits - 11), bytes_of(entries))


def lines(seed, index_bits=23):
    """32 lines on the index's leading 15 bits, with a rounded product."""
    random, ends = np.random.default_rng(seed), 2**24 / (1 + np.arange(33) / 32)
    start = ends[:-1].astype(np.int64) - random.integers(1, 2000, 32)
    fall = (-np.diff(ends) / 512).astype(np.int64) - random.integers(4, 8, 32)
    values = start[:, None] - (fall[:, None] * np.arange(1024) + 1) // 2
    return Unit(np.repeat(values.ravel(), 1 << index_bits - 15), bytes_of(start, fall))


def folded_square(x, bits, lowest_column):
    """Adds up single partial products, as the gates would."""
    pairs = [(i, j) for i in range(bits) for j in range(i + 1)]
    columns = {(i, j): i + j + (i != j) for i, j in pairs}
    return sum((x >> i & x >> j & 1) << c for (i, j), c in columns.items() if c >= lowest_column)


#: Sums with 4 guard bits, from c0, c1, c2, x and the width of x.
ARITHMETIC = {
    "exact": lambda c0, c1, c2, x, n: (
        (c0 << 2 * n) - (c1 * x << n + 4) + (c2 * x * x << 4) >> 2 * n
    ),
    "cut products": lambda c0, c1, c2, x, n: c0 - (c1 * x >> n - 4) + (c2 * (x * x >> n) >> n - 4),
    "short square": lambda c0, c1, c2, x, n: (
        c0 - (c1 * x >> n - 4) + (c2 * (x >> n - 10) ** 2 >> 16)
    ),
    "omitted columns": lambda c0, c1, c2, x, n: (
        (c0 << 2 * n) - (c1 * x << n + 4) + (c2 * folded_square(x, n, 2 * n - 14) << 4) >> 2 * n
    ),
    "horner": lambda c0, c1, c2, x, n: c0 - ((c1 - (c2 * x >> n)) * x >> n - 4),
}


def quadratics(seed, index_bits=23, arithmetic="cut products"):
    """64 quadratics through three points each, with every coefficient a little out."""
    random, x_bits = np.random.default_rng(seed), index_bits - 6
    first, middle, last = (2**24 / (1 + (np.arange(64) + at) / 64) for at in (0, 0.5, 1))
    curve = 2 * (first - 2 * middle + last)
    exact = first * 16 - 64, first + curve - last - 8, curve
    columns = [np.rint(each).astype(np.int64) + random.integers(-3, 4, 64) for each in exact]
    sums = ARITHMETIC[arithmetic](*(c[:, None] for c in columns), np.arange(1 << x_bits), x_bits)
    return Unit((sums >> 4).ravel(), bytes_of(*columns))


def reciprocal_bits(unit):
    """A unit's outputs as the float32 results for the inputs from 1 to 2."""
    return ONE - (2 << 23) + unit.values


def store_outputs(kernel, inputs, outputs, **stated):
    return store(
        Lanes.of(kernel, inputs.astype(np.uint32)[None], outputs.astype(np.uint32)), **stated
    )


def built(source, function, folder):
    """Compile C with every warning as an error, and so that undefined behaviour traps."""
    path = folder / f"built-{len(list(folder.glob('built-*')))}.c"
    path.write_text(source + CALLER.replace("FUNCTION", function))
    options = [
        *WARNINGS.split(),
        "-O2",
        "-fsanitize=undefined",
        "-fsanitize-undefined-trap-on-error",
    ]
    subprocess.run(["cc", *options, "-shared", "-fPIC", path, "-o", f"{path}.so"], check=True)
    call_all = ctypes.CDLL(f"{path}.so").call_all

    def call(inputs):
        inputs = np.ascontiguousarray(inputs, np.uint32)
        outputs = np.empty_like(inputs)
        call_all(inputs.ctypes, outputs.ctypes, len(inputs))
        return outputs.astype(np.int64)

    return call
