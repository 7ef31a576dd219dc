"""`Key`: the six parts that name a computation, each in its one canonical spelling."""

import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...exceptions import InputError
from . import OPS
from .dtypes import op_format
from .interface import AXIS, OUT, Interface
from .op import Op
from .ranges import ends
from .sizes import BATCH, Sizes
from .spelling import (
    QUANTS,
    ChosenOp,
    Shape,
    call_spelling,
    parse_op,
    parse_quant,
    parse_settings,
    shape_ranges,
    shape_spelling,
)


class KeyParts(NamedTuple):
    """A key as it is stored."""

    backend: str
    op: str
    dtype: str
    shape: str
    batch: int
    quant: str

    @property
    def op_name(self) -> str:
        """The name alone, without the settings or the hash of a user's definition."""
        return self.op.partition("(")[0].partition("@")[0]

    @property
    def is_range(self) -> bool:
        return ".." in self.shape

    @property
    def without_sizes(self) -> tuple[str, ...]:
        """The parts that a kernel is built for."""
        return self.backend, self.op, self.dtype, self.quant

    def __str__(self) -> str:
        return " ".join(self[:4]) + f" batch {self.batch} quant {self.quant}"


class Key(KeyParts):
    """A key that knows its op. Only the six parts are compared."""

    @classmethod
    def of(
        cls,
        backend: str,
        op: str | ChosenOp,
        dtype: object,
        shape: Shape,
        batch: int,
        quant: str | None,
    ) -> Self:
        """Make a key from any spelling of its parts. Text for `op` must name a shipped op."""
        word = str(backend).strip().lower()
        if not re.fullmatch(r"[a-z]\w*", word, re.ASCII):
            raise InputError(
                f"expected a backend such as opencl, cuda, webgpu or numpy; found {backend!r}. "
                f"Use --device to choose one of a backend's devices."
            )
        chosen = op if isinstance(op, ChosenOp) else parse_op(op)
        interface = chosen.interface
        scheme, scheme_settings = parse_quant(quant or "none")
        if scheme != "none" and not interface.takes_quantised_weights:
            raise InputError(
                f"only matmul can have quantised weights; found {scheme} for {interface.name}"
            )
        if isinstance(batch, bool) or not isinstance(batch, int | np.integer) or batch < 1:
            raise InputError(f"expected a batch of 1 or more; found {batch!r}")
        axis = chosen.stated.get("axis", -1) if AXIS in interface.settings else -1
        key = cls(
            word, chosen.spelling, op_format(dtype).name, shape_spelling(shape, interface, axis),
            int(batch), call_spelling(scheme, QUANTS[scheme].settings, scheme_settings),
        ).knowing(interface, chosen.op)  # fmt: skip
        if not key.is_range and (broken := key.broken_constraint(key.sizes)):
            named = ", ".join(f"{name}={length}" for name, length in key.sizes.items())
            why = "" if interface.has_batch or batch == 1 else ". No operand has the axis `batch`"
            raise InputError(f"{key.op} needs {broken}; found {named}{why}")
        if key.is_range and not ends(key, lambda sizes: not key.broken_constraint(sizes)):
            broken = key.broken_constraint(key.sizes)
            raise InputError(f"{key.op} needs {broken}; found no such sizes in {key.shape}")
        return key

    def respelt(self) -> Self:
        """The key as it reads back from its parts."""
        return self.of(self.backend, ChosenOp.of(self.interface, self.op), *self[2:])

    def knowing(self, interface: Interface, op: Op | None = None) -> Self:
        """Give the key of a user's op its interface, and the op itself if that has been loaded."""
        if interface.is_users:
            vars(self).update({"interface": interface} | ({"_op": op} if op else {}))
        return self

    def but(self, **parts: Any) -> Self:
        """A key for the same op. The new parts must be spelt canonically."""
        return self._replace(**parts).knowing(self.interface, vars(self).get("_op"))

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs the interface, and never the op's code."""
        return {"interface": self.interface}

    @cached_property
    def interface(self) -> Interface:
        """Raises InputError if the op is unknown, as one that a later ulpmap stored may be."""
        return parse_op(self.op).interface

    @property
    def declaration(self) -> Op:
        op: Op = vars(self).get("_op") or OPS[self.interface.name]
        has_optional = any(self.settings[name] for name in op.interface.optional_operands)
        return op.with_optional_operands or op if has_optional else op

    @cached_property
    def settings(self) -> Mapping[str, Any]:
        """Every setting of the op. A float is the float32 value that a kernel is given."""
        defaults = {each.name: each.default for each in self.interface.settings}
        return defaults | parse_settings(self.op, self.interface.name, self.interface.settings)

    @cached_property
    def axis(self) -> int:
        return int(self.settings["axis"]) if AXIS in self.interface.settings else -1

    @cached_property
    def operands(self) -> list[str]:
        """The operands that this key's settings call for, before any weights are quantised."""
        return [name for name in self.interface.operands if self.settings.get(name, True)]

    @property
    def quant_name(self) -> str:
        return self.quant.partition("(")[0]

    @property
    def quant_bits(self) -> int:
        return QUANTS[self.quant_name].bits

    @cached_property
    def block(self) -> int:
        """How many weights along k share a scale. It is 0 if the weights are not quantised."""
        return int(parse_quant(self.quant)[1].get("block", 0))

    @cached_property
    def ranges(self) -> dict[str, range]:
        """The lengths that each dimension may have. In a plain key, each has one."""
        stated = dict(zip(self.interface.dimensions, shape_ranges(self.shape), strict=False))
        tied = {last: stated[other] for last, other in self._tied_dimensions}
        return {BATCH: range(self.batch, self.batch + 1), **stated, **tied}

    @cached_property
    def _tied_dimensions(self) -> list[tuple[str, str]]:
        """A dimension that the shape leaves out, with the one whose length it has."""
        dimensions, other = self.interface.dimensions, self.interface.last_defaults_to
        if other is None or self.shape.count("x") + 1 == len(dimensions):
            return []
        return [(dimensions[-1], self._turned(other))]

    @cached_property
    def sizes(self) -> Sizes:
        """For a range, these are its upper ends."""
        return Sizes(**{name: lengths[-1] for name, lengths in self.ranges.items()})

    def contains(self, sizes: Sizes) -> bool:
        is_inside = all(sizes[name] in lengths for name, lengths in self.ranges.items())
        return is_inside and all(sizes[a] == sizes[b] for a, b in self._tied_dimensions)

    def covers(self, other: "Key") -> bool:
        """Whether every call that the other key names is one that this key names."""
        if self._replace(shape=other.shape) != other:
            return False
        ends = (Sizes(**{n: each[end] for n, each in other.ranges.items()}) for end in (0, -1))
        is_as_tied = not other.is_range or self._tied_dimensions in ([], other._tied_dimensions)
        return is_as_tied and all(map(self.contains, ends))

    def broken_constraint(self, sizes: Sizes) -> str | None:
        return self.interface.broken_constraint(sizes, self.settings)

    def with_axis_last(self, sizes: Sizes) -> Sizes:
        """Convert between the key's sizes and the declaration's, in either direction."""
        return sizes.but(m=sizes.n, n=sizes.m) if self.axis == -2 else sizes

    @property
    def independent(self) -> list[str]:
        return [self._turned(name) for name in self.interface.independent]

    def axes_of(self, array: str) -> tuple[str, ...]:
        """An array's axes in the key's terms. A quantised `b` and its `scales` have the same."""
        declared = self.interface.axes_of("b" if self.quant_bits and array == "scales" else array)
        return self._oriented(tuple(map(self._turned, declared)))

    def operand_shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]]:
        """The shapes before any weights are quantised."""
        return {name: self._shape_of(name, sizes) for name in self.operands}

    def out_shape(self, sizes: Sizes) -> tuple[int, ...]:
        return self._shape_of(OUT, sizes)

    def largest_array(self, sizes: Sizes) -> int:
        """How many elements the largest operand or the output has."""
        return max(math.prod(self._shape_of(name, sizes)) for name in (*self.operands, OUT))

    def _shape_of(self, array: str, sizes: Sizes) -> tuple[int, ...]:
        return self._oriented(self.interface.shape_of(array, self.with_axis_last(sizes)))

    def _turned(self, dimension: str) -> str:
        return {"m": "n", "n": "m"}.get(dimension, dimension) if self.axis == -2 else dimension

    def _oriented(self, axes: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*axes[:-2], *axes[-2:][::-1]) if self.axis == -2 else axes
