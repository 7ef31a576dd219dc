"""Whole-number expressions: an array's axes, a constraint on sizes, or a kernel's launch."""

import ast
import functools
import operator
from collections.abc import Mapping
from typing import Any

from ...expressions import Language, parse

_WHOLE_NUMBERS = Language(
    "whole numbers and names with + - * // %, comparisons, and, or, not, if, cdiv, min, max",
    operators={
        ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
        ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.USub: operator.neg,
        ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
        ast.Gt: operator.gt, ast.GtE: operator.ge,
        ast.Not: operator.not_, ast.And: all, ast.Or: any, ast.IfExp: bool,
    },
    functions={"cdiv": lambda a, b: -(-a // b), "min": min, "max": max},
    literals={int: int, bool: int},
)  # fmt: skip


@functools.cache
def names_in(text: str) -> set[str]:
    """The variables in an expression. Raises ValueError if it is not whole-number arithmetic."""
    return _WHOLE_NUMBERS.check(parse(text))


@functools.cache
def separated(text: str) -> tuple[str, ...]:
    """The expressions in a list such as `batch, m, 2 * n`. Raises ValueError if it is not one."""
    try:
        tree = parse(text)
    except ValueError:
        raise ValueError(f"expected names with commas between them; found {text!r}") from None
    return tuple(map(ast.unparse, tree.elts if isinstance(tree, ast.Tuple) else [tree]))


def evaluate(text: str, values: Mapping[str, Any]) -> int:
    """Raises ValueError if the expression has no whole value."""
    names_in(text)  # An imported cache's expressions have not been checked yet.
    try:
        return operator.index(_WHOLE_NUMBERS.evaluate(parse(text), _WholeValues(values)))
    except (ArithmeticError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"cannot work out {text!r}: {error}") from None


def holds(text: str, values: Mapping[str, Any]) -> bool:
    """Whether a constraint is true. One that cannot be evaluated is not."""
    try:
        return bool(evaluate(text, values))
    except ValueError:
        return False


class _WholeValues(dict[str, Any]):
    """A parameter may be a word or a float. That is an error only if its value is needed."""

    def __getitem__(self, name: str) -> int:
        return operator.index(super().__getitem__(name))
