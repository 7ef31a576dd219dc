"""How a kernel is called: the constants that it is compiled with, its arguments and its launch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...floats import FORMATS
from ..ops.key import OPS, Key, Sizes
from .bundle import Bundle, Config
from .expressions import evaluate

BUFFERS = ("x", "a", "b", "scales", "out")
#: Each stands for three arguments, in elements: between batches, rows and columns.
STRIDES = {f"{name}_strides": name for name in BUFFERS}
EPS = "eps"

#: A buffer's name, or a number.
Argument = str | np.int32 | np.float32


class Launch(NamedTuple):
    arguments: list[Argument]
    #: Groups, and work-items in each, along three axes.
    grid: tuple[int, ...]
    block: tuple[int, ...]


def constants(key: Key) -> dict[str, int]:
    """No size is among them, so that one build serves every shape."""
    return {
        **{f"OP_{name.upper()}": int(name == key.op_name) for name in OPS},
        **{f"DTYPE_{name.upper()}": int(name == key.dtype) for name in FORMATS},
        "AXIS": key.settings.get("axis", -1),
        "FORM_TANH": int(key.settings.get("form") == "tanh"),
        "QUANT_BITS": key.quant_bits,
        "QUANT_BLOCK": key.block,
    }


CONSTANTS = frozenset(constants(Key("", "add", "f32", "1x1", 1, "none")))


def launch_of(
    bundle: Bundle, config: Config, key: Key, sizes: Sizes, strides: Mapping[str, tuple[int, ...]]
) -> Launch:
    """Raises ValueError if an expression has no value, or the launch would be empty."""
    known = {**constants(key), **sizes._asdict(), **config}
    arguments: list[Argument] = []
    for text in bundle.arguments:
        if text in BUFFERS:
            arguments.append(text)
        elif text in STRIDES:
            arguments += map(np.int32, strides.get(STRIDES[text], (0, 0, 0)))
        elif text == EPS:
            arguments.append(np.float32(key.settings.get(EPS, 0)))
        else:
            arguments.append(np.int32(evaluate(text, known)))
    grid, block = (
        (*(evaluate(text, known) for text in texts), 1, 1)[:3]
        for texts in (bundle.grid, bundle.block or ["1"])
    )
    if min(*grid, *block) < 1:
        raise ValueError(f"expected a grid and a block of 1 or more; found {grid} and {block}")
    return Launch(arguments, grid, block)
