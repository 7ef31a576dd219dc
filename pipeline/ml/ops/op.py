"""`Op`: the one declaration of an ML op.

A declaration always treats the last axis as the op's axis. For a key with `axis=-2`, the arrays
are transposed on the way in and on the way out.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ...floats import F32
from ...floats.mode import default_mode
from .estimate import Estimate, Precise
from .recipes import Recipe, Sizes, rows_of_unlike_sizes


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


@dataclass(frozen=True)
class Limit:
    """An element passes within `ulp` steps, or within `factor` times its op's error bound."""

    ulp: int
    factor: float = 0.0
    #: Whether the sign of a zero must be right too.
    bits: bool = False
    #: Whether the size and the bias of the errors over many elements are limited too.
    statistics: bool = True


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
