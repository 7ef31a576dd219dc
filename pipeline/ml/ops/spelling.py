"""Reading the op, the quantisation and the shape of a key from text, and writing them again."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...exceptions import InputError
from ...floats.mode import default_mode
from . import OPS
from .interface import Interface, Setting
from .op import Op

#: Text such as `7x93`, `1..2048x4096` or `m=7,n=93`, or the sizes one by one.
Shape = str | Sequence[int | str]

_CALL = re.compile(r"(\w+(?:@\w+)?)(?:\((.*)\)|:(.*))?")
_LENGTHS = re.compile(r"([0-9]{1,10})(?:\.\.([0-9]{1,10}))?")
#: Every directed case is run at each corner of the ranges.
_MOST_RANGES = 3
_BLOCK = Setting("block", 32, least=1, most=2**20, allowed="a count from 1 to 2^20")


class Quant(NamedTuple):
    """A way to store weights."""

    bits: int
    settings: tuple[Setting, ...] = (_BLOCK,)


QUANTS = {"none": Quant(0, ()), "int8": Quant(8), "int4": Quant(4)}


class ChosenOp(NamedTuple):
    interface: Interface
    #: The settings that were stated.
    stated: Mapping[str, Any]
    #: A user's op, if its definition has been run.
    op: Op | None = None

    @classmethod
    def of(cls, interface: Interface, text: str, op: Op | None = None) -> "ChosenOp":
        """Take the settings from a call such as `name(a=1)`, whatever name that has."""
        return cls(interface, parse_settings(text, interface.name, interface.settings), op)

    @property
    def spelling(self) -> str:
        """An optional operand is left out of the spelling unless the key takes it."""
        absent = {name for name in self.interface.optional_operands if not self.stated.get(name)}
        listed = [each for each in self.interface.settings if each.name not in absent]
        return call_spelling(self.interface.label, listed, self.stated)


def name_in(text: object) -> str | None:
    """The name in `name`, `name(a=1,b=2)` or `name:a=1,b=2`, or None if the text is no call."""
    match = _CALL.fullmatch(_squeezed(text))
    return match and match[1]


def parse_op(text: str) -> ChosenOp:
    """Read the name and the settings of a shipped op."""
    name = _known_name(text, "op", OPS, ". An op of your own is named as FILE.py:NAME")
    return ChosenOp.of(OPS[name].interface, text)


def parse_quant(text: str) -> tuple[str, dict[str, Any]]:
    name = _known_name(text, "quant", QUANTS)
    return name, parse_settings(text, name, QUANTS[name].settings)


def _known_name(text: str, part: str, known: Collection[str], advice: str = "") -> str:
    if (name := name_in(text)) is None or name not in known:
        raise InputError(
            f"expected the {part} to be one of {', '.join(known)}; found {text!r}{advice}"
        )
    return name


def _squeezed(text: object) -> str:
    """In lower case, with no spaces, and with an alias replaced by what it stands for."""
    aliases = {alias: meaning for op in OPS.values() for alias, meaning in op.aliases.items()}
    squeezed = "".join(str(text).lower().split())
    return re.sub(r"^\w+", lambda word: aliases.get(word[0], word[0]), squeezed)


def parse_settings(text: str, name: str, settings: Sequence[Setting]) -> dict[str, Any]:
    """The settings that a call states."""
    match, by_name = _CALL.fullmatch(_squeezed(text)), {each.name: each for each in settings}
    stated = {}
    for item in filter(None, (match[2] or match[3] or "").split(",")) if match else ["?"]:
        setting, _, value = item.partition("=")
        if setting not in by_name or setting in stated:
            example = call_spelling(name, settings, {})
            raise InputError(f"expected settings as in {example}, each once; found {text!r}")
        try:
            stated[setting] = by_name[setting].parse(value)
        except ValueError as error:
            raise InputError(str(error)) from None
    return stated


@default_mode()
def call_spelling(name: str, settings: Sequence[Setting], stated: Mapping[str, Any]) -> str:
    """The name, with every setting in alphabetical order."""

    def text(value: object) -> str:
        if not isinstance(value, float):
            return str(value).lower()
        if 1 < abs(value) < 1e9:
            return np.format_float_positional(np.float32(value), trim="-")
        return np.format_float_scientific(np.float32(value), trim="-", exp_digits=1)

    values = {each.name: stated.get(each.name, each.default) for each in settings}
    listed = ",".join(f"{setting}={text(value)}" for setting, value in sorted(values.items()))
    return f"{name}({listed})" if listed else name


def shape_ranges(spelling: str) -> list[range]:
    """The lengths that each size of a shape may have. A size that is misspelt has none."""
    matches = (_LENGTHS.fullmatch(word) for word in spelling.split("x"))
    return [range(int(m[1]), int(m[2] or m[1]) + 1) if m else range(0) for m in matches]


def shape_spelling(shape: Shape, interface: Interface, axis: int) -> str:
    text = ",".join(map(str, shape)) if isinstance(shape, tuple | list) else str(shape)
    dimensions, default = interface.dimensions, interface.last_defaults_to
    ranges = shape_ranges("x".join(_words("".join(text.lower().split()), dimensions)))
    fewest = len(dimensions) - (default is not None)
    if len(ranges) == 1 and fewest == 2:
        ranges.insert(0, range(1, 2))
    if not fewest <= len(ranges) <= len(dimensions) or not all(r and r[0] for r in ranges):
        usage = interface.usage or "x".join(name.upper() for name in dimensions)
        raise InputError(
            f"expected the shape of {interface.name} as {usage}, with each size 1 or more, "
            f"or a range such as 1..2048; found {text!r}"
        )
    if default and len(ranges) > fewest and len(ranges[-1]) == 1 and ranges[-1] == ranges[:2][axis]:
        del ranges[-1]
    if sum(len(lengths) > 1 for lengths in ranges) > _MOST_RANGES:
        raise InputError(f"expected at most {_MOST_RANGES} ranges in a shape; found {text!r}")
    operand_axes = {axis for name in interface.operands for axis in interface.axes_of(name)}
    for name, lengths in zip(dimensions, ranges, strict=False):
        if len(lengths) > 1 and name not in operand_axes:
            raise InputError(f"{name} cannot be a range, since it is not an axis of any operand")
    return "x".join(f"{r[0]}..{r[-1]}" if len(r) > 1 else str(r[0]) for r in ranges)


def _words(text: str, dimensions: Sequence[str]) -> list[str]:
    """The text of each size, in the order of the dimensions."""
    if "=" not in text:
        return re.split("[x,\N{MULTIPLICATION SIGN}]", text)
    named = [item.partition("=")[::2] for item in text.split(",")]
    if sorted(name for name, _ in named) != sorted(dimensions):
        raise InputError(f"expected one size for each of {', '.join(dimensions)}; found {text!r}")
    return [dict(named)[name] for name in dimensions]
