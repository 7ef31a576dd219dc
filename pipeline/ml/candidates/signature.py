"""How a kernel is called: the constants that it is compiled with, its arguments and its launch."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ..ops import OPS
from ..ops.dtypes import DTYPES
from ..ops.interface import OUT, Interface
from ..ops.key import Key
from ..ops.sizes import BATCH, Sizes
from ..ops.whole_numbers import evaluate
from .bundle import Bundle, Config

#: A buffer's name, or a number.
Argument = str | np.int32 | np.float32
Kind = Literal["operand", "out", "float", "int"]

#: Every kernel may name these sizes and constants. They have these values if its op lacks them.
_ALWAYS = {"m": 0, "n": 0, "k": 0}
_USUAL_CONSTANTS = {"AXIS": -1, "FORM_TANH": 0}
_STRIDES = "_strides"


class Names(NamedTuple):
    """What a description may name for some ops. One kernel may serve ops with different names."""

    #: Each buffer, with how many axes it has.
    buffers: dict[str, int]
    floats: set[str]
    sizes: set[str]
    constants: set[str]

    @classmethod
    def of(cls, interfaces: Iterable[Interface]) -> "Names":
        """Where the ops disagree on a name, the last one decides."""
        usual = dict.fromkeys(("x", "a", "b", "scales", OUT), 3)
        names = cls(usual, {"eps"}, {BATCH, *_ALWAYS}, set())
        for each in interfaces:
            floats = {s.name for s in each.settings if isinstance(s.default, float)}
            for name in (*floats, *each.dimensions):
                names.buffers.pop(name, None)
            names.floats.difference_update(each.operands, each.dimensions)
            names.buffers.update({name: len(each.axes_of(name)) for name in (*each.operands, OUT)})
            names.floats.update(floats)
            names.sizes.update(each.dimensions)
            names.constants.update(_constants(each, {}, "f32", 0, 0))
        return names

    def strided(self, argument: str) -> str | None:
        """The buffer whose strides the argument stands for, if it does."""
        name = argument.removesuffix(_STRIDES)
        return name if name != argument and name in self.buffers else None

    def is_expression(self, argument: str) -> bool:
        return not (argument in self.buffers or argument in self.floats or self.strided(argument))


class Launch(NamedTuple):
    arguments: list[Argument]
    #: Groups, and work-items in each, along three axes.
    grid: tuple[int, ...]
    block: tuple[int, ...]


def constants(key: Key) -> dict[str, int]:
    """What a kernel is compiled with. No size is included, so one build serves every shape."""
    return _constants(key.interface, key.settings, key.dtype, key.quant_bits, key.block)


def _constants(
    op: Interface, settings: Mapping[str, Any], dtype: str, quant_bits: int, block: int
) -> dict[str, int]:
    found = {f"OP_{name.upper()}": int(name == op.name) for name in (*OPS, op.name)}
    found |= {f"DTYPE_{name.upper()}": int(name == dtype) for name in DTYPES} | _USUAL_CONSTANTS
    for setting in op.settings:
        name, value = setting.name.upper(), settings.get(setting.name, setting.default)
        if isinstance(value, str):
            words = (*setting.choices, value)
            found |= {f"{name}_{word.upper()}": int(word == value) for word in words}
        elif not isinstance(value, float):
            found[f"HAS_{name}" if setting.name in op.operands else name] = int(value)
    return found | {"QUANT_BITS": quant_bits, "QUANT_BLOCK": block}


def variables(key: Key, config: Config, sizes: Sizes) -> dict[str, Any]:
    """The value of each name in an expression. Another op's size or constant is 0."""
    others = dict.fromkeys(_SHIPPED.sizes | _SHIPPED.constants, 0)
    return {**others, **constants(key), **sizes, **config}


_SHIPPED = Names.of(op.interface for op in OPS.values())


def argument_kinds(bundle: Bundle, config: Config, key: Key) -> list[Kind]:
    """The kind of each of the kernel's parameters."""
    kinds: dict[type, Kind] = {str: "operand", np.float32: "float", np.int32: "int"}
    arguments = _arguments(bundle, config, key, None, {})
    return ["out" if str(each) == OUT else kinds[type(each)] for each in arguments]


def launch_of(
    bundle: Bundle, config: Config, key: Key, sizes: Sizes, strides: Mapping[str, tuple[int, ...]]
) -> Launch:
    """Raises ValueError if an expression has no value, or the launch would be empty."""
    known = variables(key, config, sizes)
    grid, block = (
        (*(evaluate(text, known) for text in texts), 1, 1)[:3]
        for texts in (bundle.grid, bundle.block or ["1"])
    )
    if min(*grid, *block) < 1:
        raise ValueError(f"expected a grid and a block of 1 or more; found {grid} and {block}")
    return Launch(_arguments(bundle, config, key, known, strides), grid, block)


@functools.cache
def _names_with(interface_text: str) -> Names:
    """An op's own names, and those of the shipped ops that a kernel for it may serve too."""
    shipped = (op.interface for op in reversed(OPS.values()))
    return Names.of([*shipped, Interface.from_text(interface_text)])


def _arguments(
    bundle: Bundle,
    config: Config,
    key: Key,
    known: Mapping[str, Any] | None,
    strides: Mapping[str, tuple[int, ...]],
) -> list[Argument]:
    names = _names_with(key.interface.text)
    arguments: list[Argument] = []
    for text in bundle.arguments:
        if text in config or names.is_expression(text):
            arguments.append(np.int32(0 if known is None else evaluate(text, known)))
        elif buffer := names.strided(text):
            arguments += map(np.int32, strides.get(buffer, (0,) * names.buffers[buffer]))
        else:
            arguments.append(
                np.float32(key.settings.get(text, 0)) if text in names.floats else text
            )
    return arguments
