"""`Op`: the one declaration of an ML op, and the parts that it is made from.

A declaration always treats the last axis as the op's axis. For a key with `axis=-2`, the arrays
are transposed on the way in and on the way out.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from ...floats import F32, Doubles, FloatFormat, Mask
from ...floats.mode import default_mode
from ...toml_files import TomlTable
from .recipes import Recipe, Sizes, rows_of_unlike_sizes

#: What flushing one subnormal to zero can cost, in the units of `Estimate.bound`.
FLUSH_ERROR = F32.smallest_normal / F32.epsilon

#: Takes an mpmath context, one batch's operands, a row, some columns of the output, and the op's
#: settings as keywords. Returns those elements, each through `round_to_odd`.
Precise = Callable[..., Sequence[float] | Doubles]


@dataclass(frozen=True)
class Context:
    """What an error bound depends on, besides the operands."""

    dtype: FloatFormat
    is_quantised: bool = False
    #: Whether the operands are small whole numbers, chosen so that float32 sums them exactly.
    is_exact: bool = False


@dataclass(frozen=True)
class Estimate:
    """An op's result in float64, with its error bounds. docs/reference/ml.md states each bound."""

    value: Doubles
    #: How far `value` may be from the exact result.
    uncertainty: Doubles | float
    #: The worst error of careful float32 arithmetic, in units of 2^-23.
    bound: Doubles | float
    #: The root mean square of that error on random operands. If None, `bound` is used.
    typical: Doubles | float | None = None
    #: Where the op has no agreed value, so that a NaN is as right as the reference.
    may_be_nan: Mask | bool = False
    #: Where float32 arithmetic overflows in an intermediate, or turns an infinity into a NaN.
    may_overflow: Mask | bool = False
    #: The lines of a softmax that are all -inf.
    is_masked: Mask | bool = False


@dataclass(frozen=True)
class Setting:
    """A choice that is part of a key, such as `eps` in `rms_norm(eps=1e-6)`."""

    name: str
    default: Any
    #: The allowed values, in words for an error message.
    allowed: str
    #: Turns text into the value. If that is not allowed, it returns None or raises ValueError.
    parse: Callable[[str], Any]
    #: Turns the value into the constants that kernels are compiled with.
    constants: Callable[[Any], Mapping[str, int]] = lambda value: {}


@default_mode()
def _parse_eps(text: str) -> float | None:
    return float(np.float32(text)) if F32.smallest_normal <= float(text) <= 1 else None


EPS = Setting("eps", 1e-5, "a number from 2^-126 to 1", _parse_eps)
AXIS = Setting(
    "axis", -1, "-1 or 1 (along a row), or -2 or 0 (down a column)",
    {"-1": -1, "1": -1, "-2": -2, "0": -2}.get, constants=lambda axis: {"AXIS": axis},
)  # fmt: skip


@dataclass(frozen=True)
class Shapes:
    """How the shapes of an op's arrays follow from a key's sizes. The batch always comes first."""

    #: For each operand, in order, the sizes of its rows and columns: "mk" means m by k.
    operands: Mapping[str, str]
    #: How to write the shape, for an error message.
    usage: str = "ROWSxCOLUMNS, with any further dimensions in the batch"
    output: Callable[[Sizes], tuple[int, int]] = lambda sizes: (sizes.m, sizes.n)
    k_defaults_to_n: bool = False

    def of_operands(self, sizes: Sizes) -> dict[str, tuple[int, int, int]]:
        return {
            name: (sizes.batch, getattr(sizes, axes[0]), getattr(sizes, axes[1]))
            for name, axes in self.operands.items()
        }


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


@dataclass(frozen=True)
class Op:
    name: str
    _: KW_ONLY
    #: Raise it when this op's reference, bounds or cases change, or a gate does. The op's older
    #: certificates then miss, and those of other ops stay valid.
    version: int
    settings: tuple[Setting, ...] = ()
    #: Other spellings of the name, each with the text that it stands for.
    aliases: Mapping[str, str] = field(default_factory=dict)
    shapes: Shapes = field(default_factory=lambda: Shapes({"x": "mn"}))
    #: `estimate(context, *operands, **settings)`, where the settings leave out the axis. It must
    #: be written in a form that neither cancels nor overflows.
    estimate: Callable[..., Estimate]
    #: Recomputes the elements whose rounding the estimate leaves open. An op whose estimate has
    #: no uncertainty needs none.
    precise: Precise | None = None
    #: The directed cases for a key's sizes. Random cases are added for every op.
    recipes: Callable[[Sizes], Iterable[Recipe]]
    #: The op's limits in the two shipped tolerance matrices.
    strict: Limit
    practical: Limit
    #: Whether the outputs along a line share one sum, and so share its error.
    reduces_lines: bool = False
    #: Whether the operand `b`, of k by n, may be quantised.
    takes_quantised_weights: bool = False
    #: Makes the recipe for the test of batch invariance, from a name and sizes.
    rows_to_regroup: Callable[[str, Sizes], Recipe] = partial(Recipe, make=rows_of_unlike_sizes)  # noqa: RUF009


def any_along(mask: Mask, axis: int) -> Mask:
    return np.asarray(mask.any(axis, keepdims=True))


def by_element(for_line: Callable[..., Callable[[Any], Any]]) -> Precise:
    """Make the precise result of an op that has one operand.

    `for_line(mp, line, **settings)` computes the line's sums once, and returns the function that
    takes an element of that line to its output.
    """

    def precise(
        mp: Any, operands: Sequence[Doubles], row: int, columns: Sequence[int], **settings: Any
    ) -> Doubles:
        line = operands[0][row]
        function = for_line(mp, line, **settings)
        inputs, which = np.unique(line[columns], return_inverse=True)
        results = (function(mp.mpf(x)) for x in inputs.tolist())
        return np.array([round_to_odd(float(y), y - float(y)) for y in results])[which]

    return precise


def round_to_odd(nearest: float, rest: Any) -> float:
    """Return a float64 that rounds to any narrower format just as `nearest + rest` does."""
    if rest == 0 or np.float64(nearest).view(np.uint64) & 1:
        return nearest
    return math.nextafter(nearest, math.inf if rest > 0 else -math.inf)
