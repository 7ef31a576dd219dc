"""Expressions that users write in profiles and in candidates' descriptions.

They have Python's syntax, but are never given to `eval`. A `Language` lists the operators and the
functions that are allowed, and says what each one computes. Everything else is refused.
"""

import ast
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Language:
    #: What may be written, in words that follow "expected" in an error message.
    summary: str
    #: By node type, such as `ast.Add`. `ast.And` and `ast.Or` are given one iterator over their
    #: operands, so they can stop early. `ast.IfExp` is given the test's value, to say if it holds.
    operators: Mapping[type[ast.AST], Callable[..., Any]]
    functions: Mapping[str, Callable[..., Any]]
    #: The types of literal that are allowed, each with the function that gives its value.
    literals: Mapping[type, Callable[[Any], Any]]
    #: How many arguments every function takes. None allows any number.
    arity: int | None = None

    def check(self, tree: ast.expr, names: Collection[str] | None = None) -> set[str]:
        """Return the names of the variables that the expression uses.

        Raises ValueError if any part is not in the language, even a part that would never be
        evaluated. If `names` is given, any other variable is refused too.
        """
        used, pending = set(), [tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name) and (names is None or node.id in names):
                used.add(node.id)
            else:
                pending += reversed(self._operands(node))
        return used

    def evaluate(self, tree: ast.expr, variables: Mapping[str, Any]) -> Any:
        """Compute the value of an expression that `check` has accepted."""
        operators = self.operators

        def value(node: ast.expr) -> Any:
            match node:
                case ast.Name(name):
                    return variables[name]
                case ast.Constant(literal):
                    return self.literals[type(literal)](literal)
                case ast.UnaryOp(sign, operand):
                    return operators[type(sign)](value(operand))
                case ast.BinOp(left, sign, right):
                    return operators[type(sign)](value(left), value(right))
                case ast.BoolOp(word, parts):
                    return operators[type(word)](map(value, parts))
                case ast.Compare():
                    return operators[ast.And](comparisons(node))
                case ast.IfExp(test, body, otherwise):
                    return value(body if operators[ast.IfExp](value(test)) else otherwise)
                case ast.Call(ast.Name(name), arguments):
                    return self.functions[name](*map(value, arguments))
            raise self._refusal(node)

        def comparisons(chain: ast.Compare) -> Iterator[Any]:
            right = value(chain.left)
            for sign, operand in zip(chain.ops, chain.comparators, strict=True):
                left, right = right, value(operand)
                yield operators[type(sign)](left, right)

        return value(tree)

    def _operands(self, node: ast.expr) -> list[ast.expr]:
        """The node's subexpressions. Raises ValueError if the node itself is not allowed."""
        match node:
            case ast.Constant(literal) if type(literal) in self.literals:
                return []
            case ast.UnaryOp() | ast.BinOp() | ast.BoolOp():
                signs: list[ast.AST] = [node.op]
            case ast.Compare():
                signs = [*node.ops]
            case ast.IfExp():
                signs = [node]
            case ast.Call(ast.Name(name), arguments, []) if name in self.functions:
                if self.arity not in (None, len(arguments)):
                    raise self._refusal(node)
                return arguments
            case _:
                raise self._refusal(node)
        if not all(type(sign) in self.operators for sign in signs):
            raise self._refusal(node)
        return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]

    def _refusal(self, node: ast.expr) -> ValueError:
        try:
            found = repr(ast.unparse(node))
        except RecursionError:
            found = "an expression that is nested too deeply"
        return ValueError(f"expected {self.summary}; found {found}")


@functools.cache
def parse(text: str, max_length: int | None = None) -> ast.expr:
    """Return the syntax tree. Raises ValueError if the text is too long, or is no expression."""
    if max_length is not None and len(text) > max_length:
        raise ValueError(f"expected an expression of at most {max_length} characters")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"expected an expression; found {text!r}") from None
