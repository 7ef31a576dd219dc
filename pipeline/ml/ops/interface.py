"""`Interface`: an op's operands, dimensions, settings and limits, as plain data.

It is all that is needed to spell a key, look it up and call a kernel. A certificate for a user's op
stores it, so none of those steps runs the op's definition.
"""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct

from ...floats import F32
from ...floats.mode import default_mode
from ...toml_files import TomlTable
from .sizes import BATCH
from .whole_numbers import evaluate, holds, names_in, separated

OUT = "out"

_ID_DIGITS = 12
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_WORD = re.compile("[a-z][a-z0-9_]*")


class Limit(TomlTable, frozen=True):
    """An element passes within `ulp` steps, or within `factor` times its op's error bound."""

    ulp: Annotated[int, Meta(ge=0, le=2**32)]
    factor: Annotated[float, Meta(ge=0)] = 0.0
    #: Whether the sign of a zero must be right too.
    bits: bool = False
    #: Whether the size and the bias of the errors over many elements are limited too.
    statistics: bool = True

    def __post_init__(self) -> None:
        if self.factor == math.inf:
            raise ValueError("expected a finite factor; found inf")
        if self.bits and (self.ulp or self.factor):
            raise ValueError("expected `bits = true` only where `ulp` and `factor` are 0")


class Operand(Struct, frozen=True, forbid_unknown_fields=True):
    #: The length of each axis, as a dimension or an expression: `batch, m, 2 * n`.
    axes: str
    #: A `float` has the key's dtype.
    type: Literal["float", "int32", "bool"] = "float"
    #: The least and the greatest value that it may hold. Either may be an expression of the sizes.
    low: float | str | None = None
    high: float | str | None = None

    def limits(self, sizes: Mapping[str, int]) -> tuple[float, float]:
        low, high = (
            evaluate(end, sizes) if isinstance(end, str) else end for end in (self.low, self.high)
        )
        return -math.inf if low is None else low, math.inf if high is None else high


class Setting(Struct, frozen=True, forbid_unknown_fields=True):
    """A choice that is part of a key, such as `eps` in `rms_norm(eps=1e-6)`.

    A setting that has an operand's name says whether the op takes that operand.
    """

    name: str
    default: bool | int | float | str
    #: The value of each spelling that is allowed. If empty, any value of the default's type is.
    choices: dict[str, int | str] = {}
    least: float | None = None
    most: float | None = None
    #: The allowed values in words, if the type and the choices do not say enough.
    allowed: str | None = None

    @default_mode()
    def parse(self, text: str) -> Any:
        """Raises ValueError if the value is not allowed. A float is rounded to float32."""
        try:
            value = self._value(text)
        except (KeyError, ValueError):
            kinds = {bool: "true or false", int: "a whole number", float: "a number", str: "a word"}
            allowed = self.allowed or " or ".join(self.choices) or kinds[type(self.default)]
            raise ValueError(f"expected {self.name} to be {allowed}; found {text!r}") from None
        return value

    def _value(self, text: str) -> Any:
        if self.choices or isinstance(self.default, bool):
            return (self.choices or _TRUTHS)[text]
        if isinstance(self.default, str):
            return require_word(text, "a word")
        number, widest = type(self.default)(text), F32.largest
        if isinstance(number, int):
            widest = 2**31 - 1
        if not (self.least or -widest) <= number <= (self.most or widest):
            raise ValueError(text)
        return number if isinstance(number, int) else float(np.float32(number))


EPS = Setting("eps", 1e-5, least=F32.smallest_normal, most=1.0, allowed="a number from 2^-126 to 1")
#: An op with this setting is declared for rows. With `axis=-2`, its arrays are transposed on the
#: way in and on the way out.
AXIS = Setting(
    "axis", -1, {"-1": -1, "1": -1, "-2": -2, "0": -2},
    allowed="-1 or 1 (along a row), or -2 or 0 (down a column)",
)  # fmt: skip


class Interface(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    name: str
    #: In the order of a key's shape, and without the batch.
    dimensions: tuple[str, ...]
    #: In the order of a call.
    operands: dict[str, Operand]
    #: The output's axes.
    out: str
    settings: tuple[Setting, ...] = ()
    #: Expressions of the sizes and the settings that must hold.
    constraints: tuple[str, ...] = ()
    #: Along these dimensions, each slice of the output depends only on that slice of the operands.
    independent: tuple[str, ...] = ()
    #: The op's limits in the two shipped tolerance matrices.
    strict: Limit = Limit(1)
    practical: Limit = Limit(1, factor=1.0)
    #: How to write the shape, if the dimensions' names do not say enough.
    usage: str | None = None
    #: If a shape may leave out the last dimension: the dimension whose length it then has.
    last_defaults_to: str | None = None
    #: Whether the operand `b`, of k by n, may be quantised.
    takes_quantised_weights: bool = False
    #: For a user's op: hashes of its source, if a file holds that, and of the values that it uses.
    source_id: str | None = None
    values_id: str | None = None

    def __post_init__(self) -> None:
        sizes, settings = {BATCH, *self.dimensions}, {each.name for each in self.settings}
        for name in (self.name, *self.dimensions, *self.operands, *settings):
            require_word(name, "a name in lower case")
        arrays = {*self.operands, OUT}
        if shared := sizes & (arrays | settings) | {OUT} & {*self.operands, *settings}:
            raise ValueError(f"expected {min(shared)} to name one thing; found that it names two")
        axes = {name: self.axes_of(name) for name in arrays}
        ends = (end for each in self.operands.values() for end in (each.low, each.high))
        for text in (*sum(axes.values(), ()), *(end for end in ends if isinstance(end, str))):
            _require_known(text, sizes)
        for text in self.constraints:
            _require_known(text, sizes | settings)
        for name in self.independent:
            uses = ([axis for axis in each if name in names_in(axis)] for each in axes.values())
            if name not in axes[OUT] or any(found not in ([], [name]) for found in uses):
                raise ValueError(
                    f"expected the independent dimension {name} to be an axis of the output, "
                    f"at most one axis of each array, and in no expression"
                )

    @classmethod
    def from_text(cls, text: str) -> Self:
        return msgspec.convert(json.loads(text), cls)

    @cached_property
    def text(self) -> str:
        return json.dumps(msgspec.to_builtins(self))

    @property
    def is_users(self) -> bool:
        return self.values_id is not None

    @cached_property
    def label(self) -> str:
        """The op's name in a key. That of a user's op ends in a hash of its whole definition."""
        if not self.is_users:
            return self.name
        return f"{self.name}@{hashlib.sha256(self.text.encode()).hexdigest()[:_ID_DIGITS]}"

    @cached_property
    def has_batch(self) -> bool:
        return any(BATCH in names_in(axis) for n in self.operands for axis in self.axes_of(n))

    @cached_property
    def optional_operands(self) -> list[str]:
        return [each.name for each in self.settings if each.name in self.operands]

    def axes_of(self, array: str) -> tuple[str, ...]:
        """The expression for each axis of an operand, or of `out`."""
        return separated(self.out if array == OUT else self.operands[array].axes)

    def shape_of(self, array: str, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(sizes.get(axis) or evaluate(axis, sizes) for axis in self.axes_of(array))

    def broken_constraint(
        self, sizes: Mapping[str, int], settings: Mapping[str, Any]
    ) -> str | None:
        """The first condition of the op that these sizes do not meet."""
        axes = (axis for name in (*self.operands, OUT) for axis in self.axes_of(name))
        conditions = [*self.constraints, *(f"{axis} > 0" for axis in axes if axis not in sizes)]
        conditions += ["batch == 1"] * (not self.has_batch)
        return next((text for text in conditions if not holds(text, {**settings, **sizes})), None)


def row_interface(name: str, **differences: Any) -> Interface:
    """The interface of an op that takes each row of `x` to a row of the same length."""
    usual: dict[str, Any] = {
        "dimensions": ("m", "n"),
        "operands": {"x": Operand("batch, m, n")},
        "out": "batch, m, n",
        "independent": (BATCH, "m"),
        "usage": "ROWSxCOLUMNS, with any further dimensions in the batch",
    }
    return Interface(name=name, **usual | differences)


def require_word(text: str, what: str) -> str:
    if not _WORD.fullmatch(text):
        raise ValueError(f"expected {what}, of letters, digits and underscores; found {text!r}")
    return text


def _require_known(text: str, names: set[str]) -> None:
    if unknown := names_in(text) - names:
        raise ValueError(f"{text!r} names {min(unknown)}; expected {', '.join(sorted(names))}")
