"""How a kernel is called: the constants that it is compiled with, its arguments and its launch."""

import ast
import functools
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...expressions import Language, parse
from ..ops import OPS
from ..ops.dtypes import DTYPES
from ..ops.key import Key
from ..ops.recipes import Sizes
from .bundle import Bundle, Config

_SETTINGS = {setting.name: setting for op in OPS.values() for setting in op.settings}

BUFFERS = {name for op in OPS.values() for name in op.shapes.operands} | {"scales", "out"}
#: Each of these stands for three strides, in elements: between batches, rows and columns.
STRIDES = {f"{name}_strides": name for name in BUFFERS}
EPS = "eps"

#: A buffer's name, or a number.
Argument = str | np.int32 | np.float32


_WHOLE_NUMBERS = Language(
    "whole numbers and names with + - * // %, comparisons, and, or, not, if, cdiv, min, max",
    operators={
        ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
        ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.USub: operator.neg,
        ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
        ast.Gt: operator.gt, ast.GtE: operator.ge,
        ast.Not: operator.not_, ast.And: all, ast.Or: any, ast.IfExp: bool,
    },
    functions={"cdiv": lambda a, b: -(-a // b), "min": min, "max": max},
    literals={int: int, bool: int},
)  # fmt: skip


@functools.cache
def names_in(text: str) -> set[str]:
    """The variables in an expression. Raises ValueError if it is not whole-number arithmetic."""
    return _WHOLE_NUMBERS.check(parse(text))


def evaluate(text: str, values: Mapping[str, Any]) -> int:
    """Raises ValueError if the expression has no whole value."""
    names_in(text)  # An imported bundle's expressions have not been checked yet.
    try:
        return operator.index(_WHOLE_NUMBERS.evaluate(parse(text), _WholeValues(values)))
    except (ArithmeticError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"cannot work out {text!r}: {error}") from None


class _WholeValues(dict[str, Any]):
    """A parameter may be a word or a float. That is an error only if its value is needed."""

    def __getitem__(self, name: str) -> int:
        return operator.index(super().__getitem__(name))


class Launch(NamedTuple):
    arguments: list[Argument]
    #: Groups, and work-items in each, along three axes.
    grid: tuple[int, ...]
    block: tuple[int, ...]


def constants(key: Key) -> dict[str, int]:
    """What a kernel is compiled with. No size is included, so one build serves every shape."""
    found = {f"OP_{name.upper()}": int(name == key.op_name) for name in OPS}
    found |= {f"DTYPE_{name.upper()}": int(name == key.dtype) for name in DTYPES}
    for name, setting in _SETTINGS.items():
        found |= setting.constants(key.settings.get(name, setting.default))
    return found | {"QUANT_BITS": key.quant_bits, "QUANT_BLOCK": key.block}


#: Every key has the same names, so any key serves to list them.
CONSTANTS = frozenset(constants(Key("", next(iter(OPS)), "f32", "", 1, "none")))
#: The names that a tunable parameter cannot have.
RESERVED_NAMES = {*CONSTANTS, *Sizes._fields, *BUFFERS, *STRIDES, *_SETTINGS, "block"}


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
