"""`Key`: the six parts that name a computation, each in its one canonical spelling."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...exceptions import InputError
from ...floats.mode import default_mode
from . import OPS
from .dtypes import op_format
from .op import Op, Setting
from .recipes import Sizes

Shape = str | Sequence[int]

_CALL = re.compile(r"(\w+)(?:\((.*)\)|:(.*))?")
_BLOCK = Setting(
    "block",
    32,
    "a count from 1 to 2^20",
    lambda text: int(text) if 1 <= int(text) <= 2**20 else None,
)


class Quant(NamedTuple):
    """A way to store weights."""

    bits: int
    settings: tuple[Setting, ...] = (_BLOCK,)


QUANTS = {"none": Quant(0, ()), "int8": Quant(8), "int4": Quant(4)}


class Key(NamedTuple):
    backend: str
    op: str
    dtype: str
    shape: str
    batch: int
    quant: str

    @classmethod
    def of(
        cls, backend: str, op: str, dtype: object, shape: Shape, batch: int, quant: str | None
    ) -> Self:
        """Make a key from any spelling of its parts."""
        word = str(backend).strip().lower()
        if not re.fullmatch(r"[a-z]\w*", word, re.ASCII):
            raise InputError(
                f"expected a backend such as opencl, cuda, webgpu or numpy; found {backend!r}. "
                f"Use --device to choose one of a backend's devices."
            )
        name, settings = parse_op(op)
        scheme, scheme_settings = parse_quant(quant or "none")
        if scheme != "none" and not OPS[name].takes_quantised_weights:
            able = " and ".join(n for n, each in OPS.items() if each.takes_quantised_weights)
            raise InputError(f"only {able} can have quantised weights; found {scheme} for {name}")
        if isinstance(batch, bool) or not isinstance(batch, int | np.integer) or batch < 1:
            raise InputError(f"expected a batch of 1 or more; found {batch!r}")
        return cls(
            word, _spelling(name, OPS[name].settings, settings), op_format(dtype).name,
            _shape_spelling(shape, OPS[name], settings.get("axis", -1)), int(batch),
            _spelling(scheme, QUANTS[scheme].settings, scheme_settings),
        )  # fmt: skip

    @property
    def op_name(self) -> str:
        return self.op.partition("(")[0]

    @property
    def declaration(self) -> Op:
        """Raises InputError if the op is unknown, as one that a later ulpmap stored may be."""
        return OPS.get(self.op_name) or OPS[parse_op(self.op)[0]]

    @property
    def settings(self) -> dict[str, Any]:
        """The op's settings. `eps` is the float32 value that a kernel is given."""
        return dict(_settings_of(self.op))

    @property
    def axis(self) -> int:
        return int(_settings_of(self.op).get("axis", -1))

    @property
    def quant_name(self) -> str:
        return self.quant.partition("(")[0]

    @property
    def quant_bits(self) -> int:
        return QUANTS[self.quant_name].bits

    @property
    def block(self) -> int:
        """How many weights along k share a scale. It is 0 if the weights are not quantised."""
        return int(parse_quant(self.quant)[1].get("block", 0))

    @property
    def sizes(self) -> Sizes:
        sizes = Sizes(self.batch, *map(int, self.shape.split("x")))
        if self.declaration.shapes.k_defaults_to_n and not sizes.k:
            return sizes._replace(k=self.with_axis_last(sizes).n)
        return sizes

    def with_axis_last(self, sizes: Sizes) -> Sizes:
        """Convert between the key's sizes and the declaration's, in either direction."""
        return sizes._replace(m=sizes.n, n=sizes.m) if self.axis == -2 else sizes

    def operand_shapes(self, sizes: Sizes) -> dict[str, tuple[int, int, int]]:
        """The shapes before any weights are quantised."""
        shapes = self.declaration.shapes.of_operands(self.with_axis_last(sizes))
        return {name: self._oriented(*shape) for name, shape in shapes.items()}

    def out_shape(self, sizes: Sizes) -> tuple[int, int, int]:
        rows, columns = self.declaration.shapes.output(self.with_axis_last(sizes))
        return self._oriented(sizes.batch, rows, columns)

    def _oriented(self, batch: int, rows: int, columns: int) -> tuple[int, int, int]:
        return (batch, columns, rows) if self.axis == -2 else (batch, rows, columns)

    def __str__(self) -> str:
        return " ".join(self[:4]) + f" batch {self.batch} quant {self.quant}"


def parse_op(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the stated settings of `name`, `name(a=1,b=2)` or `name:a=1,b=2`."""
    aliases = {alias: meaning for op in OPS.values() for alias, meaning in op.aliases.items()}
    return _parse_call(text, "op", OPS, aliases)


@functools.lru_cache(maxsize=1024)
def _settings_of(op: str) -> Mapping[str, Any]:
    return parse_op(op)[1]


def parse_quant(text: str) -> tuple[str, dict[str, Any]]:
    return _parse_call(text, "quant", QUANTS, {})


def _parse_call(
    text: str, part: str, known: Mapping[str, Op | Quant], aliases: Mapping[str, str]
) -> tuple[str, dict[str, Any]]:
    squeezed = "".join(str(text).lower().split())
    match = _CALL.fullmatch(re.sub(r"^\w+", lambda word: aliases.get(word[0], word[0]), squeezed))
    if not match or match[1] not in known:
        raise InputError(f"expected the {part} to be one of {', '.join(known)}; found {text!r}")
    settings, stated = {each.name: each for each in known[match[1]].settings}, {}
    for item in filter(None, (match[2] or match[3] or "").split(",")):
        name, _, value = item.partition("=")
        if name not in settings or name in stated:
            example = _spelling(match[1], known[match[1]].settings, {})
            raise InputError(f"expected settings as in {example}, each once; found {text!r}")
        try:
            stated[name] = settings[name].parse(value)
        except ValueError:
            stated[name] = None
        if stated[name] is None:
            raise InputError(f"expected {name} to be {settings[name].allowed}; found {value!r}")
    return match[1], stated


@default_mode()
def _spelling(name: str, settings: Sequence[Setting], stated: Mapping[str, Any]) -> str:
    """The name, with every setting in alphabetical order."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return np.format_float_scientific(np.float32(value), trim="-", exp_digits=1)
        return str(value)

    values = {each.name: stated.get(each.name, each.default) for each in settings}
    listed = ",".join(f"{setting}={text(value)}" for setting, value in sorted(values.items()))
    return f"{name}({listed})" if listed else name


def _shape_spelling(shape: Shape, op: Op, axis: int) -> str:
    text = "x".join(map(str, shape)) if isinstance(shape, tuple | list) else str(shape)
    words = [word.strip() for word in re.split("[xX,\N{MULTIPLICATION SIGN}]", text)]
    sizes = [int(word) if re.fullmatch("[0-9]{1,10}", word) else 0 for word in words]
    has_k, may_omit_k = "k" in "".join(op.shapes.operands.values()), op.shapes.k_defaults_to_n
    if not all(sizes) or not (3 if has_k and not may_omit_k else 1) <= len(sizes) <= 2 + has_k:
        raise InputError(
            f"expected the shape of {op.name} as {op.shapes.usage}, with each size 1 or more; "
            f"found {shape!r}"
        )
    sizes = [1, *sizes] if len(sizes) == 1 else sizes
    if may_omit_k and sizes[2:] == [sizes[:2][axis]]:
        del sizes[2]
    return "x".join(map(str, sizes))
