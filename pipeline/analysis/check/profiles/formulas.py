"""The two kinds of expression in a profile.

A `Formula` is a limit or a `where`, and is computed in float64. A `Term` is an `inherited` or
`either` expression, in which every step is a float32 kernel.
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
from ....catalogue import CATALOGUE, Kernel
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
# These are monotonic in each operand, as long as that operand keeps its sign.
_MONOTONIC = (
    np.add, np.subtract, np.multiply, np.divide, np.negative, np.abs, np.floor, np.trunc, np.log2,
    np.log10, operator.lt, operator.le, operator.gt, operator.ge,
)  # fmt: skip
_LOGICAL = (np.logical_not, np.logical_and, np.logical_or)
_KERNEL_OF = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "divf"}

#: An interval: the lowest and the highest value. Both are NaN if nothing is known.
Span = tuple[float, float]
UNKNOWN: Span = (math.nan, math.nan)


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
    """A step of a float32 computation: a kernel and its arguments."""

    kernel: Kernel
    arguments: tuple["Term", ...]


#: An operand's position, a constant, or a step.
Term = int | float | Call


def parse_term(text: object, arity: int) -> Term:
    """Parse an expression of catalogue kernels and + - * /. Raises ValueError."""

    def term(node: ast.expr) -> Term:
        if (constant := _constant(node)) is not None:
            return constant
        match node:
            case ast.Name(name) if name in tuple(OPERANDS[:arity]):
                return OPERANDS.index(name)
            case ast.UnaryOp(ast.USub(), operand):
                return Call(CATALOGUE["mul"], (-1.0, term(operand)))
            case ast.BinOp(left, sign, right) if type(sign) in _KERNEL_OF:
                return Call(CATALOGUE[_KERNEL_OF[type(sign)]], (term(left), term(right)))
            case ast.Call(ast.Name(name), given, []):
                kernel = catalogue.find(name)
                if kernel and kernel.is_float and len(given) == kernel.arity:
                    return Call(kernel, tuple(map(term, given)))
        raise ValueError(f"expected float kernels and + - * /; found {ast.unparse(node)!r}")

    return term(parse(str(text), _MAX_LENGTH))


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
    return value if isinstance(value, tuple) else (float(value), float(value))


def _over_spans(function: Callable[..., Any], *arguments: Any) -> Span:
    """Interval arithmetic: evaluate at the corners where that is sound, or else give up."""
    spans = [_as_span(argument) for argument in arguments]
    if function in _LOGICAL:
        ends = [
            {0, 1} if not (low > 0 or high < 0 or low == high) else {low} for low, high in spans
        ]
    elif all(low == high for low, high in spans):
        ends = [{low} for low, _ in spans]
    elif function in _MONOTONIC and all(low > 0 or high < 0 or low == high for low, high in spans):
        ends = [set(span) for span in spans]
    elif _cannot_hold(function, spans):
        return 0, 0
    else:
        return UNKNOWN
    values = [function(*np.array(corner, float)) for corner in itertools.product(*ends)]
    return float(np.min(values)), float(np.max(values))


def _cannot_hold(test: Callable[..., Any], spans: list[Span]) -> bool:
    if test is operator.eq:
        return spans[0][1] < spans[1][0] or spans[1][1] < spans[0][0]
    return test is np.isnan and not math.isnan(spans[0][0])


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
