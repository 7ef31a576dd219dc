"""The whole-number arithmetic of a description. It is read as Python, and never run as Python."""

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "cdiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
}
_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.USub: operator.neg,
    ast.Not: operator.not_, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_NODES = (
    ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp, ast.Name, ast.Load, ast.And, ast.Or,
    *_OPERATORS,
)  # fmt: skip


def names_in(text: str) -> set[str]:
    """Raises ValueError if it is no expression."""
    found = {node.id for node in ast.walk(_parsed(text)) if isinstance(node, ast.Name)}
    return found - _FUNCTIONS.keys()


def evaluate(text: str, values: Mapping[str, Any]) -> int:
    """Raises ValueError if it has no whole value."""
    try:
        return operator.index(_value(_parsed(text), values))
    except (ArithmeticError, TypeError, KeyError) as error:
        raise ValueError(f"cannot work out {text!r}: {error}") from None


@functools.cache
def _parsed(text: str) -> ast.expr:
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        raise ValueError(
            f"expected whole numbers and names with + - * // %, comparisons, and, or, not, if, "
            f"{', '.join(_FUNCTIONS)}; found {text!r}"
        )
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int)
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS
    return isinstance(node, _NODES)


def _value(node: ast.expr, values: Mapping[str, Any]) -> Any:
    def of(child: ast.expr) -> Any:
        return _value(child, values)

    match node:
        case ast.Name(name):
            return operator.index(values[name])
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](of(operand))
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](of(left), of(right))
        case ast.Compare(left, ops, rights):
            links = zip(ops, [left, *rights], rights, strict=False)
            return all(_OPERATORS[type(op)](of(a), of(b)) for op, a, b in links)
        case ast.BoolOp(op, parts):
            return (all if isinstance(op, ast.And) else any)(map(of, parts))
        case ast.IfExp(test, body, otherwise):
            return of(body if of(test) else otherwise)
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*map(of, arguments))
    return ast.literal_eval(node)
