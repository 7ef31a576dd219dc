"""A definition's mathematics, as a list of steps, and the parser that makes those from text.

The text has Python's syntax, but it is only ever parsed. Each number stands for its exact value.
"""

import ast
import copy
import difflib
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Self, TypeVar

from .. import expressions
from ..floats.text import HEX_FLOAT, hex_value

Value = TypeVar("Value")

OPERANDS = ("x", "y", "z")
CONSTANTS = ("pi", "inf", "nan")
#: These take one number, and give a condition.
PREDICATES = ("isnan", "isinf", "signbit")
#: The steps that give conditions. All others give numbers.
CONDITIONS = ("lt", "le", "eq", "and", "or", "not", *PREDICATES)

MOST_CHARACTERS = 2000
MOST_STEPS = 200

_KERNEL_OF = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "divf", ast.Pow: "powf"}
_DECIMAL = re.compile(r"[\d_.]+(e[+-]?\d{1,4})?", re.IGNORECASE)
_HEX_FLOAT = re.compile(rf"\b{HEX_FLOAT.pattern}\b", re.IGNORECASE)


class Step(NamedTuple):
    #: An operand, a constant, a condition, `number`, `neg`, `if`, or the name of a shipped kernel.
    #: The arguments of `if` are a condition, the result if it holds, and the result if not.
    function: str
    #: The positions of earlier steps.
    arguments: tuple[int, ...] = ()
    number: Fraction = Fraction(0)


class Function(NamedTuple):
    """What a name means when it is called: a kernel that is one step, or another expression."""

    name: str
    arity: int
    expression: "Expression | None" = None


@dataclass(frozen=True)
class Expression:
    #: With the spacing and the brackets made regular, and with any helper written out.
    text: str
    #: The last step gives the result. No two are equal.
    steps: tuple[Step, ...] = field(hash=False, repr=False)

    @classmethod
    def parse(
        cls,
        text: str,
        functions: Mapping[str, Function],
        helper: Callable[[str], "Expression | None"] = lambda name: None,
    ) -> Self:
        """`helper` finds the user's other definitions, by name. Raises ValueError."""
        try:
            tree = _written_out(_tree(text), helper)
            steps = StepList()
            result = _Parser(functions, steps).number(tree)
            return cls(ast.unparse(tree), steps.leading_to(result))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    @classmethod
    def of_function(cls, name: str) -> Self:
        return cls(f"{name}(x)", (Step("x"), Step(name, (0,))))

    @property
    def arity(self) -> int:
        """1 if it uses only x, 2 if it uses y, and 3 if it uses z."""
        used = [step.function for step in self.steps if step.function in OPERANDS]
        return max((OPERANDS.index(name) + 1 for name in used), default=0)

    def fold(self, operands: Sequence[Value], apply: Callable[[Step, list[Value]], Value]) -> Value:
        """Compute every step in turn, both sides of an `if` too, and return the last."""
        values: list[Value] = []
        for step in self.steps:
            if step.function in OPERANDS:
                values.append(operands[OPERANDS.index(step.function)])
            else:
                values.append(apply(step, [values[position] for position in step.arguments]))
        return values[-1]


class StepList:
    """Steps that are being put together. Adding a step again gives the position of the first."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._positions: dict[Step, int] = {}

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, position: int) -> Step:
        return self._steps[position]

    def add(self, function: str, *arguments: int, number: Fraction = Fraction(0)) -> int:
        step = Step(function, arguments, number)
        if step not in self._positions:
            self._positions[step] = len(self)
            self._steps.append(step)
        return self._positions[step]

    def leading_to(self, result: int) -> tuple[Step, ...]:
        """The steps that `result` needs, renumbered, with itself as the last."""
        steps, needed = self._steps, {result}
        for position in range(result, -1, -1):
            needed.update(steps[position].arguments if position in needed else ())
        places = {old: new for new, old in enumerate(sorted(needed))}
        return tuple(
            steps[old]._replace(arguments=tuple(places[each] for each in steps[old].arguments))
            for old in places
        )


class _Parser:
    def __init__(self, functions: Mapping[str, Function], steps: StepList) -> None:
        self._functions, self._steps = functions, steps

    def number(self, node: ast.expr) -> int:
        match node:
            case ast.Name("e"):
                return self._add("exp", self._whole(1))
            case ast.Name(name) if name in (*OPERANDS, *CONSTANTS):
                return self._add(name)
            case ast.Name(digits) if _DECIMAL.fullmatch(digits):
                return self._add("number", number=Fraction(digits))
            case ast.Name(name):
                raise ValueError(f"expected x, y, z, pi, e, inf or nan; found {name!r}")
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.number(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return self._add("neg", self.number(operand))
            case ast.BinOp(ast.Name("e"), ast.Pow(), power):
                return self._add("exp", self.number(power))
            case ast.BinOp(left, sign, right) if type(sign) in _KERNEL_OF:
                return self._add(_KERNEL_OF[type(sign)], self.number(left), self.number(right))
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError("expected ** for a power; found ^")
            case ast.IfExp(test, yes, no) | ast.Call(ast.Name("where"), [test, yes, no], []):
                return self._add("if", self.condition(test), self.number(yes), self.number(no))
            case ast.Call(ast.Name(name), arguments, []) if name not in PREDICATES:
                return self._call(name, arguments)
            case ast.Call(ast.Attribute(attr=name) as called) | (
                ast.Attribute(attr=name) as called
            ):
                raise ValueError(f"expected a plain name, such as {name}; found {_shown(called)}")
            case (
                ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Call(ast.Name(), _, [])
            ):
                return self._add("if", self.condition(node), self._whole(1), self._whole(0))
        raise ValueError(
            f"expected numbers, operands, + - * / **, functions or conditions; found {_shown(node)}"
        )

    def condition(self, node: ast.expr) -> int:
        match node:
            case ast.Compare(left, signs, others):
                pairs = itertools.pairwise(map(self.number, (left, *others)))
                tests = [self._compare(s, *pair) for s, pair in zip(signs, pairs, strict=True)]
                return self._joined("and", tests)
            case ast.BoolOp(word, parts):
                joiner = "and" if isinstance(word, ast.And) else "or"
                return self._joined(joiner, [self.condition(part) for part in parts])
            case ast.UnaryOp(ast.Not(), operand):
                return self._add("not", self.condition(operand))
            case ast.Call(ast.Name(name), [operand], []) if name in PREDICATES:
                return self._add(name, self.number(operand))
        raise ValueError(f"expected a condition, such as x < 0 or isnan(x); found {_shown(node)}")

    def _compare(self, sign: ast.cmpop, left: int, right: int) -> int:
        match sign:
            case ast.Lt() | ast.LtE():
                return self._add("lt" if isinstance(sign, ast.Lt) else "le", left, right)
            case ast.Gt() | ast.GtE():
                return self._add("lt" if isinstance(sign, ast.Gt) else "le", right, left)
            case ast.Eq():
                return self._add("eq", left, right)
            case ast.NotEq():
                return self._add("not", self._add("eq", left, right))
        raise ValueError("expected one of the comparisons < <= > >= == !=")

    def _joined(self, word: str, conditions: list[int]) -> int:
        joined, *others = conditions
        for other in others:
            joined = self._add(word, joined, other)
        return joined

    def _call(self, name: str, arguments: list[ast.expr]) -> int:
        if (function := self._functions.get(name)) is None:
            near = difflib.get_close_matches(name.lower(), self._functions, n=3)
            hint = f": did you mean {' or '.join(near)}?" if near else ""
            raise ValueError(f"a definition has no function {name!r}{hint}")
        _require_arity(name, function.arity, arguments)
        given = [self.number(argument) for argument in arguments]
        if function.expression is None:
            return self._add(function.name, *given)
        return function.expression.fold(
            given, lambda step, taken: self._add(step.function, *taken, number=step.number)
        )

    def _whole(self, number: int) -> int:
        return self._add("number", number=Fraction(number))

    def _add(self, function: str, *arguments: int, number: Fraction = Fraction(0)) -> int:
        position = self._steps.add(function, *arguments, number=number)
        if len(self._steps) > MOST_STEPS:
            raise ValueError(f"expected at most {MOST_STEPS} steps; found more")
        return position


def _tree(text: str) -> ast.expr:
    """The syntax tree, with each number as a name that is its digits, so that none is rounded."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"expected at most {MOST_CHARACTERS} characters; found {len(text):,}")
    line = _HEX_FLOAT.sub(_as_product, " ".join(text.split()))
    if odd := re.search(r"[^ -~]|#", line):
        raise ValueError(f"expected letters, digits and operators in ASCII; found {odd[0]!r}")

    class Numbers(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            digits = line[node.col_offset : node.end_col_offset]
            if not _DECIMAL.fullmatch(digits) or not digits.strip("."):
                raise ValueError(f"expected a decimal or a hex float; found {digits!r}")
            return ast.Name(digits)

    # `parse` keeps its trees, so this changes a copy.
    tree: ast.expr = Numbers().visit(copy.deepcopy(expressions.parse(line)))
    return tree


def _as_product(hex_float: re.Match[str]) -> str:
    value = hex_value(hex_float)
    twos = (value.numerator & -value.numerator).bit_length() - 1 if value else 0
    return f"({value.numerator >> twos} * 2 ** {twos + 1 - value.denominator.bit_length()})"


def _written_out(tree: ast.expr, helper: Callable[[str], Expression | None]) -> ast.expr:
    """The tree with each call of a helper replaced by that helper's own expression."""

    class Helpers(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            self.generic_visit(node)
            name = node.func.id if isinstance(node.func, ast.Name) else ""
            if node.keywords or (found := helper(name)) is None:
                return node
            _require_arity(name, found.arity, node.args)
            given = dict(zip(OPERANDS, node.args, strict=False))

            class Operands(ast.NodeTransformer):
                def visit_Name(self, node: ast.Name) -> ast.expr:
                    return given.get(node.id, node)

            return _short(Operands().visit(_tree(found.text)))

    return _short(Helpers().visit(tree))


def _short(tree: ast.expr) -> ast.expr:
    if len(ast.unparse(tree)) > MOST_CHARACTERS:
        raise ValueError(f"written out, it has more than {MOST_CHARACTERS} characters")
    return tree


def _require_arity(name: str, arity: int, arguments: list[ast.expr]) -> None:
    if len(arguments) != arity:
        raise ValueError(f"{name} takes {arity} operand(s); found {len(arguments)}")


def _shown(node: ast.expr) -> str:
    return repr(ast.unparse(node))
