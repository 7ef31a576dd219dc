import ast
import operator

import pytest

from ulpmap.expressions import Language, parse

OPERATORS = {ast.FloorDiv: operator.floordiv, ast.Lt: operator.lt, ast.And: all, ast.IfExp: bool}
SMALL = Language("a small language", OPERATORS, {"abs": abs}, {int: int}, arity=1)


@pytest.mark.parametrize(
    ("text", "value"),
    [("abs(n) // 2", 3), ("0 and 1 // 0", False), ("1 < n < 1 // 0", False), ("n if n else q", -7)],
)
def test_only_what_is_needed_is_evaluated(text, value):
    assert SMALL.check(parse(text)) <= {"n", "q"}
    assert SMALL.evaluate(parse(text), {"n": -7}) == value


@pytest.mark.parametrize(
    "part",
    ["n + 1", "n > 1", "n or 1", "1.5", "True", "'a'", "n.real", "open(n)", "abs(n, n)", "abs(x=n)",
     "abs", "other", "[n]"],
)  # fmt: skip
def test_anything_else_is_refused_even_where_it_would_not_be_evaluated(part):
    with pytest.raises(ValueError, match="expected a small language; found") as refusal:
        SMALL.check(parse(f"0 and ({part})"), ["n"])
    assert str(refusal.value).endswith(repr(part))


@pytest.mark.parametrize("text", ["", "n =", "(" * 500, "1" * 21])
def test_text_that_is_no_expression_or_too_long_is_refused(text):
    with pytest.raises(ValueError, match="expected an expression"):
        parse(text, 20)
