"""`Op`: the one declaration of an ML op. It adds a reference and cases to an `Interface`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...floats import F32, Doubles, FloatFormat, Mask
from .interface import Interface
from .recipes import Recipe, rows_of_unlike_sizes
from .sizes import Sizes

if TYPE_CHECKING:
    from .spelling import ChosenOp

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
    #: Whether the statistics of the errors will be judged, so that typical errors are needed.
    is_random: bool = False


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
    #: The root mean square of the error that roundings to 16 bits add, in units of 2^-23. Unlike
    #: `typical`, it excuses no bias.
    noise: Doubles | None = None
    #: Where the reference does not determine the result, so that the element is not judged.
    is_undefined: Mask | bool = False


@dataclass(frozen=True, eq=False)
class Op:
    interface: Interface
    _: KW_ONLY
    #: Raise it when this op's reference, bounds or cases change, or a gate does. The op's older
    #: certificates then miss, and those of other ops stay valid.
    version: int
    #: Other spellings of the name, each with the text that it stands for.
    aliases: Mapping[str, str] = field(default_factory=dict)
    #: `estimate(context, **operands, **settings)`. It always works along the last axis, and is
    #: given neither `AXIS` nor the settings that stand for optional operands.
    estimate: Callable[..., Estimate]
    #: Recomputes the elements whose rounding the estimate leaves open. An op whose estimate has
    #: no uncertainty needs none.
    precise: Precise | None = None
    #: The share of the error bound that every limit allows, because an estimate that is never
    #: recomputed may itself be so far off.
    least_factor: float = 0.0
    #: The directed cases for a key's sizes. Random cases are added for every op.
    recipes: Callable[[Sizes], Iterable[Recipe]]
    #: Sizes that cost less than the given ones, for cases that need not run at the key's own.
    cheaper: Callable[[Sizes], Sizes] = lambda sizes: sizes
    #: Whether the outputs along a line may share one sum, and so share its error.
    reduces_lines: bool = False
    #: Makes the recipe for the test of batch invariance, from a name and sizes.
    rows_to_regroup: Callable[[str, Sizes], Recipe] = partial(Recipe, make=rows_of_unlike_sizes)  # noqa: RUF009
    #: The declaration for keys that take an optional operand, if that is another one.
    with_optional_operands: "Op | None" = None
    #: For a user's op: its reference and its cases, whose variables are part of its identity.
    functions: tuple[Callable[..., Any], ...] = ()

    @property
    def name(self) -> str:
        return self.interface.name

    def __call__(self, **settings: object) -> "ChosenOp":
        """Choose other settings than the defaults, for a key's `op`."""
        from .spelling import ChosenOp  # That module needs the shipped ops, which need this one.

        stated = ",".join(f"{name}={value}" for name, value in settings.items())
        return ChosenOp.of(self.interface, f"{self.name}({stated})", self)

    def __repr__(self) -> str:
        return f"<Op {self.interface.label}>"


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
