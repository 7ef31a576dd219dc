"""The two kinds of expression in a profile.

A `Formula` is a limit or a `where`, and is computed in float64. A `Term` is an `inherited` or
`either` expression, in which every step is a kernel of the run's format.
"""

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from .... import catalogue
from ....catalogue import Catalogue, Kernel
from ....expressions import Language, parse
from ....floats import Doubles

OPERANDS = "xyz"
CONSTANTS = {"pi": math.pi, "inf": math.inf}

_MAX_LENGTH = 200  # This keeps the recursion shallow.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "floor": np.floor, "trunc": np.trunc, "isnan": np.isnan, "log2": np.log2,
    "log10": np.log10,
}  # fmt: skip
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.Mod: np.mod, ast.USub: np.negative, ast.Not: np.logical_not,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
# These are monotonic in each operand, also after rounding. For a quotient the divisor must keep
# its sign.
_MONOTONIC = (np.add, np.subtract, np.multiply, np.divide, np.negative, np.floor, np.trunc)
# These are monotonic for a positive first operand, but libm may be a few float64 steps off.
_FROM_LIBM = (np.log2, np.log10, np.power)
_LIBM_ERROR = 2.0**-48
_KERNEL_OF = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "divf"}

#: Intervals: the lowest and the highest values, as numbers or as arrays. Both are NaN where nothing
#: is known, which includes wherever the value itself may be a NaN.
Span = tuple[Any, Any]


@dataclass(frozen=True)
class Formula:
    """A number or a condition in the operands x, y and z, worked out in float64."""

    text: str
    tree: ast.expr

    @classmethod
    def parse(cls, text: object, arity: int) -> Self:
        """Raises ValueError."""
        tree = parse(str(text), _MAX_LENGTH)
        _ON_ARRAYS.check(tree, [*OPERANDS[:arity], *CONSTANTS])
        return cls(str(text), tree)

    def __call__(self, operands: Doubles) -> Any:
        return np.broadcast_to(_value(_ON_ARRAYS, self.tree, operands), operands.shape[1:])

    def span(self, operands: Sequence[Span]) -> Span:
        """Bounds on the value over intervals of operands. A condition's bounds are 0 or 1."""
        with np.errstate(all="ignore"):
            return _as_span(_value(_ON_SPANS, self.tree, operands))

    @property
    def constant(self) -> float | None:
        return _constant(self.tree)


@dataclass(frozen=True)
class Call:
    """A step of a computation: a kernel and its arguments."""

    kernel: Kernel
    arguments: tuple["Term", ...]


#: An operand's position, a constant, or a step.
Term = int | float | Call

_FLOAT32 = Catalogue()


def parse_term(text: object, arity: int, steps: Catalogue = _FLOAT32) -> Term:
    """Parse an expression of shipped kernels and + - * /. Raises ValueError."""

    def term(node: ast.expr) -> Term:
        if (constant := _constant(node)) is not None:
            return constant
        match node:
            case ast.Name(name) if name in tuple(OPERANDS[:arity]):
                return OPERANDS.index(name)
            case ast.UnaryOp(ast.USub(), operand):
                return Call(steps.named("mul"), (-1.0, term(operand)))
            case ast.BinOp(left, sign, right) if type(sign) in _KERNEL_OF:
                return Call(steps.named(_KERNEL_OF[type(sign)]), (term(left), term(right)))
            case ast.Call(ast.Name(name), given, []):
                kernel = steps.find(name)
                if kernel and _is_step(kernel) and len(given) == kernel.arity:
                    return Call(kernel, tuple(map(term, given)))
        raise ValueError(
            f"expected float kernels that are shipped for {steps.dtype.name}, and + - * /; "
            f"found {ast.unparse(node)!r}"
        )

    return term(parse(str(text), _MAX_LENGTH))


def _is_step(kernel: Kernel) -> bool:
    """A step's range is found from its ends, which says nothing of a user's function."""
    has_one_type = kernel.operand_dtype == kernel.dtype and not kernel.ends_with_integer
    return kernel.is_float and has_one_type and not kernel.is_users


def kernels_in(terms: Iterable[Term]) -> set[str]:
    calls = [term for term in terms if isinstance(term, Call)]
    return {call.kernel.name for call in calls}.union(*(kernels_in(c.arguments) for c in calls))


def kernels_possibly_in(text: str) -> set[str]:
    """A superset of the kernels in an expression, which is much faster to find than by parsing."""
    called = filter(None, map(catalogue.find, re.findall(r"(\w+)\s*\(", text)))
    return {kernel.name for kernel in called}.union(_KERNEL_OF.values())


def _constant(node: ast.expr) -> float | None:
    if any(isinstance(n, ast.Name) and n.id in tuple(OPERANDS) for n in ast.walk(node)):
        return None
    _ON_ARRAYS.check(node, CONSTANTS)
    with np.errstate(all="ignore"):
        return float(_value(_ON_ARRAYS, node, ()))


def _as_span(value: Any) -> Span:
    return value if isinstance(value, tuple) else (value, value)


def _over_spans(function: Callable[..., Any], *arguments: Any) -> Any:
    """Interval arithmetic on the float64 values that `_over_arrays` would give."""
    if not any(isinstance(argument, tuple) for argument in arguments):
        return _over_arrays(function, *arguments)
    spans = [np.asarray(_as_span(argument), np.float64) for argument in arguments]
    if (truth := _truth_over(function, spans)) is not None:
        return tuple(np.asarray(end, np.float64) for end in truth)
    low, high, is_valid = _number_over(function, spans)
    is_valid = is_valid & (low <= high)
    return np.where(is_valid, low, np.nan), np.where(is_valid, high, np.nan)


def _truth_over(function: Callable[..., Any], spans: list[Doubles]) -> tuple[Any, Any] | None:
    """Whether a condition must hold, and whether it may. None if the function is no condition."""
    (low, high), (other_low, other_high) = spans[0], spans[-1]
    is_unknown = np.isnan(low) | np.isnan(other_low)
    if function is np.isnan:
        return np.zeros_like(is_unknown), is_unknown
    if function in _ORDERINGS:
        extremes = function(low, other_high), function(high, other_low)
        return extremes[0] & extremes[1], extremes[0] | extremes[1] | is_unknown
    if function in (operator.eq, operator.ne):
        equal = (low == other_high) & (high == other_low)
        apart = (high < other_low) | (other_high < low)
        return (equal, ~apart) if function is operator.eq else (apart, ~equal)
    must = [(least > 0) | (most < 0) for least, most in spans]
    may = [(least != 0) | (most != 0) for least, most in spans]
    if function is np.logical_not:
        return ~may[0], ~must[0]
    if function in (np.logical_and, np.logical_or):
        return function(*must), function(*may)
    return None


def _number_over(function: Callable[..., Any], spans: list[Doubles]) -> tuple[Any, Any, Any]:
    """The lowest and the highest value, and where those two bounds are valid."""
    (low, high), (other_low, other_high) = spans[0], spans[-1]
    if function is np.abs:
        return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high), True
    if function is np.mod:
        is_valid = (other_low == other_high) & (other_low > 0) & np.isfinite(high - low + other_low)
        first, last = np.mod(low, other_low), np.mod(high, other_low)
        in_one_period = (low >= 0) & (high - low < other_low) & (first <= last)
        return np.where(in_one_period, first, 0), np.where(in_one_period, last, other_low), is_valid
    corners = [function(*corner) for corner in itertools.product(*spans)]
    least, most = reduce(np.minimum, corners), reduce(np.maximum, corners)
    if function in _FROM_LIBM:
        is_whole_power = (function is np.power) & (other_low == other_high) & (other_low % 1 == 0)
        is_valid = (low > 0) | (is_whole_power & (high < 0))
        return least - np.abs(least) * _LIBM_ERROR, most + np.abs(most) * _LIBM_ERROR, is_valid
    is_valid = np.bool_(function in _MONOTONIC)
    if function is np.divide:
        is_valid = (other_low > 0) | (other_high < 0)
    elif function is np.multiply:  # Zero times an infinity is a NaN, and need not be at a corner.
        is_valid = np.isfinite(low) & np.isfinite(high) & np.isfinite(other_high - other_low)
    return least, most, is_valid


def _over_arrays(function: Callable[..., Any], *arguments: Any) -> Doubles:
    """A condition gives 0 or 1, so that it can be used in arithmetic."""
    return np.asarray(function(*arguments), np.float64)


def _value(language: Language, tree: ast.expr, operands: Any) -> Any:
    return language.evaluate(tree, CONSTANTS | dict(zip(OPERANDS, operands, strict=False)))


def _language(apply: Callable[..., Any]) -> Language:
    """The language of formulas, with each operator and function called through `apply`."""
    operators: dict[type[ast.AST], Callable[..., Any]] = {
        **{sign: partial(apply, function) for sign, function in _OPERATORS.items()},
        ast.And: partial(reduce, partial(apply, np.logical_and)),
        ast.Or: partial(reduce, partial(apply, np.logical_or)),
    }
    return Language(
        f"numbers, operands, arithmetic, comparisons and {', '.join(_FUNCTIONS)}",
        operators,
        {name: partial(apply, function) for name, function in _FUNCTIONS.items()},
        literals={int: np.float64, float: np.float64},
        arity=1,
    )


_ON_ARRAYS, _ON_SPANS = _language(_over_arrays), _language(_over_spans)
