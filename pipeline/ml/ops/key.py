"""The six parts that name a computation, each with one spelling."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...exceptions import InputError
from ...floats import format_named
from ...floats.mode import default_mode

#: Each op's settings, with their defaults.
OPS: Mapping[str, Mapping[str, Any]] = {
    "matmul": {},
    "softmax": {"axis": -1},
    "layer_norm": {"axis": -1, "eps": 1e-5},
    "rms_norm": {"axis": -1, "eps": 1e-5},
    "silu": {},
    "gelu": {"form": "erf"},
    "add": {},
    "concat": {"axis": -1},
}
QUANTS: Mapping[str, Mapping[str, Any]] = {"none": {}, "int8": {"block": 32}, "int4": {"block": 32}}

#: In any one array. The cases and their references are held in memory.
MOST_ELEMENTS = 2**26

Shape = str | Sequence[int]

_CALL = re.compile(r"(\w+)(?:\((.*)\)|:(.*))?")
_ALIASES = {
    "layernorm": "layer_norm",
    "rmsnorm": "rms_norm",
    "gelu_erf": "gelu(form=erf)",
    "gelu_tanh": "gelu(form=tanh)",
}


class Sizes(NamedTuple):
    """An operand has `m` rows and `n` columns, except as `operand_shapes` says."""

    batch: int
    m: int
    n: int
    #: The length of matmul's sums, or of concat's second operand. Otherwise 0.
    k: int = 0

    def __str__(self) -> str:
        return "x".join(str(size) for size in self[1:] if size) + f" batch {self.batch}"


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
        """From any spelling."""
        word = str(backend).strip().lower()
        if not re.fullmatch(r"[a-z]\w*", word, re.ASCII):
            raise InputError(
                f"expected a backend such as opencl, cuda, webgpu or numpy; found {backend!r}. "
                f"--device chooses among its devices."
            )
        name, stated = parse_call(op, OPS, "op")
        settings = {**OPS[name], **stated}
        scheme, of_scheme = parse_call(quant or "none", QUANTS, "quant")
        if scheme != "none" and name != "matmul":
            raise InputError(f"only matmul has quantised weights; found {scheme} for {name}")
        if isinstance(batch, bool) or not isinstance(batch, int | np.integer) or batch < 1:
            raise InputError(f"expected a batch of 1 or more; found {batch!r}")
        return cls(
            word, _spelt(name, settings), format_named(dtype).name, _shape(shape, name, settings),
            int(batch), _spelt(scheme, {**QUANTS[scheme], **of_scheme}),
        )  # fmt: skip

    @property
    def op_name(self) -> str:
        return self.op.partition("(")[0]

    @property
    def settings(self) -> dict[str, Any]:
        """The op's. `eps` is the float32 that a kernel is given."""
        return parse_call(self.op, OPS, "op")[1]

    @property
    def quant_name(self) -> str:
        return self.quant.partition("(")[0]

    @property
    def quant_bits(self) -> int:
        return {"none": 0, "int8": 8, "int4": 4}[self.quant_name]

    @property
    def block(self) -> int:
        """How many weights along k share a scale. 0 if they are not quantised."""
        return int(parse_call(self.quant, QUANTS, "quant")[1].get("block", 0))

    @property
    def sizes(self) -> Sizes:
        sizes = Sizes(self.batch, *map(int, self.shape.split("x")))
        if self.op_name == "concat" and not sizes.k:
            return sizes._replace(k=sizes[1:3][self.settings["axis"]])
        return sizes

    def operand_shapes(self, sizes: Sizes) -> dict[str, tuple[int, int, int]]:
        """Before any quantising."""
        batch, m, n, k = sizes
        match self.op_name:
            case "matmul":
                return {"a": (batch, m, k), "b": (batch, k, n)}
            case "add":
                return {"a": (batch, m, n), "b": (batch, m, n)}
            case "concat":
                b = (batch, m, k) if self.settings["axis"] == -1 else (batch, k, n)
                return {"a": (batch, m, n), "b": b}
        return {"x": (batch, m, n)}

    def out_shape(self, sizes: Sizes) -> tuple[int, int, int]:
        batch, m, n, k = sizes
        if self.op_name != "concat":
            return batch, m, n
        return (batch, m, n + k) if self.settings["axis"] == -1 else (batch, m + k, n)

    def __str__(self) -> str:
        return " ".join(self[:4]) + f" batch {self.batch} quant {self.quant}"


def parse_call(
    text: str, known: Mapping[str, Mapping[str, Any]], what: str
) -> tuple[str, dict[str, Any]]:
    """The name and the stated settings of `name`, `name(a=1,b=2)` or `name:a=1,b=2`."""
    squeezed = "".join(str(text).lower().split())
    match = _CALL.fullmatch(re.sub(r"^\w+", lambda word: _ALIASES.get(word[0], word[0]), squeezed))
    if not match or match[1] not in known:
        raise InputError(f"expected the {what} to be one of {', '.join(known)}; found {text!r}")
    name, stated = match[1], {}
    for item in filter(None, (match[2] or match[3] or "").split(",")):
        setting, _, value = item.partition("=")
        if setting not in known[name] or setting in stated:
            example = _spelt(name, known[name])
            raise InputError(f"expected settings as in {example}, each once; found {text!r}")
        expected, read = _SETTINGS[setting]
        try:
            stated[setting] = read(value)
        except (KeyError, ValueError):
            raise InputError(f"expected {setting} to be {expected}; found {value!r}") from None
    return name, stated


@default_mode()
def _eps(text: str) -> float:
    if not 2.0**-126 <= float(text) <= 1:
        raise ValueError
    return float(np.float32(text))


def _block(text: str) -> int:
    if not 1 <= int(text) <= 2**20:
        raise ValueError
    return int(text)


_SETTINGS: Mapping[str, tuple[str, Callable[[str], Any]]] = {
    "axis": (
        "-1 or 1 (along a row), or -2 or 0 (down a column)",
        {"-1": -1, "1": -1, "-2": -2, "0": -2}.__getitem__,
    ),
    "eps": ("a number from 2^-126 to 1", _eps),
    "form": ("erf or tanh", {"erf": "erf", "tanh": "tanh"}.__getitem__),
    "block": ("a count from 1 to 2^20", _block),
}


@default_mode()
def _spelt(name: str, settings: Mapping[str, Any]) -> str:
    def text(value: object) -> str:
        if isinstance(value, float):
            return np.format_float_scientific(np.float32(value), trim="-", exp_digits=1)
        return str(value)

    listed = ",".join(f"{setting}={text(value)}" for setting, value in sorted(settings.items()))
    return f"{name}({listed})" if listed else name


def _shape(shape: Shape, op: str, settings: Mapping[str, Any]) -> str:
    text = "x".join(map(str, shape)) if isinstance(shape, tuple | list) else str(shape)
    words = [word.strip() for word in re.split("[xX,\N{MULTIPLICATION SIGN}]", text)]
    sizes = [int(word) if re.fullmatch("[0-9]{1,10}", word) else 0 for word in words]
    form, counts = {
        "matmul": ("MxNxK, for MxK times KxN", (3,)),
        "concat": ("ROWSxCOLUMNS, then xLENGTH if the second operand's differs", (1, 2, 3)),
    }.get(op, ("ROWSxCOLUMNS, with any further dimensions in the batch", (1, 2)))
    if len(sizes) not in counts or not all(sizes):
        raise InputError(f"expected the shape of {op} as {form}, each 1 or more; found {shape!r}")
    sizes = [1, *sizes] if len(sizes) == 1 else sizes
    if op == "concat" and sizes[2:] == [sizes[:2][settings["axis"]]]:
        del sizes[2]
    return "x".join(map(str, sizes))
