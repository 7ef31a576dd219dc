"""Rewriting a definition so that it uses only the primitive functions that the oracle has."""

import functools
from fractions import Fraction

from ...catalogue.defined import FUNCTIONS
from ...catalogue.expression import Expression, Function, Step, StepList

_SIGNED_ZERO = "(-0 if signbit(x) else 0)"
_HALF_TURN = "(-pi if signbit(x) else pi)"

#: Each kernel that is not a primitive, with the results of the catalogue at its special values.
_REWRITES = {
    "double": "x * 2",
    "ftz": "x / 2",
    "sub": "x + -y",
    "fmaf": "x * y + z",
    "rcp": "1 / x",
    "rcprelaxed": "1 / x",
    "divrelaxed": "x / y",
    "sqrtrelaxed": "sqrt(x)",
    "rsq": "1 / sqrt(x)",
    "exp2": "2 ** x",
    "exp10": "10 ** x",
    "hypot": "inf if isinf(x) or isinf(y) else sqrt(x * x + y * y)",
    "ceil": "-floor(-x)",
    "trunc": "ceil(x) if x < 0 else floor(x)",
    "roundaway": "x if x == 0 else signf(x) * floor(abs(x) + 0.5) if not isnan(x) else nan",
    "roundeven": "2 * roundaway(x / 2) if not isinf(x) and fract(x) == 0.5 else roundaway(x)",
    "round": "roundeven(x)",
    "fract": "nan if isinf(x) else x - floor(x)",
    "signf": "1 if x > 0 else -1 if x < 0 else 0",
    "minf": "y if y < x else x",
    "maxf": "y if y > x else x",
    "fmin": "y if isnan(x) or y < x or y == x and signbit(y) else x",
    "fmax": "-fmin(-x, -y)",
    "fmod": "nan if isinf(x) or y == 0 or isnan(y) else x if isinf(y) or x == 0 "
    "else signf(x) * (abs(x) - abs(y) * floor(abs(x / y)))",
    "frexpmant": "x if x == 0 else x / 2 ** (floor(log2(abs(x))) + 1)",
    "half": "x if x == 0 or isinf(x) else x * inf if abs(x) >= 65520 else "
    "roundeven(x / 2 ** (max(floor(log2(abs(x))), -14) - 10))"
    " * 2 ** (max(floor(log2(abs(x))), -14) - 10)",
    "tan": "sin(x) / cos(x)",
    "tanpi": "sinpi(x) / cospi(x)",
    "atanh": "x * inf if abs(x) == 1 else PRIMITIVE(x)",
    "atan2": f"nan if isnan(x) or isnan(y) "
    f"else ({_HALF_TURN} if signbit(y) else {_SIGNED_ZERO}) if x == 0 or isinf(y) and abs(x) < inf "
    f"else {_HALF_TURN} * (0.75 if y < 0 else 0.25) if isinf(y) "
    f"else {_HALF_TURN} / 2 if y == 0 else atan(x / y) if y > 0 else atan(x / y) + {_HALF_TURN}",
    # The two primitives take positive operands only.
    "lgamma": "inf if isinf(x) else PRIMITIVE(x) if x > 0 else inf if x == floor(x) "
    "else ln(pi / abs(sinpi(x))) - PRIMITIVE(1 - x)",
    "tgamma": "inf if x == inf else PRIMITIVE(x) if x > 0 else 1 / x if x == 0 "
    "else nan if x == floor(x) else pi / (sinpi(x) * PRIMITIVE(1 - x))",
}
#: Sums that cancel, in forms that do not, so that float64 can settle them. Each key is the constant
#: in the sum, whether the function is negated, and the function. Adding 0 makes a zero positive.
_SUMS = {
    (1, False, "erf"): "erfc(-x)",
    (1, True, "erf"): "erfc(x)",
    (1, False, "tanh"): "2 / (1 + exp(-2 * x))",
    (1, True, "tanh"): "2 / (1 + exp(2 * x))",
    (1, True, "cos"): "2 * sin(x / 2) ** 2",
    (-1, False, "exp"): "expm1(x) + 0",
    (1, True, "exp"): "0 - expm1(x)",
}
_PRIMITIVE = "PRIMITIVE"
_MOST_MULTIPLIED_POWER = 64


@functools.lru_cache(maxsize=256)
def lowered(expression: Expression) -> Expression:
    steps = _Lowering()
    result = expression.fold([steps.add(name) for name in "xyz"], steps.apply)
    return Expression(expression.text, steps.leading_to(result))


@functools.cache
def _parsed(text: str) -> Expression:
    return Expression.parse(text, FUNCTIONS | {_PRIMITIVE: Function(_PRIMITIVE, 1)})


class _Lowering(StepList):
    def apply(self, step: Step, arguments: list[int]) -> int:
        name = step.function
        # sin(pi x) is exactly 0 at whole numbers, which no precision could show.
        if name in ("sin", "cos", "tan") and (turns := self._over_pi(arguments[0])) is not None:
            return self.apply(Step(f"{name}pi"), [turns])
        if name == "powf" and (power := self._small_whole(arguments[1])):
            product = self._power(arguments[0], abs(power))
            return product if power > 0 else self.add("divf", self._one(), product)
        if name in ("add", "ln") and (stable := self._without_cancelling(name, arguments)):
            text, operand = stable
            return _parsed(text).fold([operand], self.apply)
        if name not in _REWRITES:
            return self.add(name, *arguments, number=step.number)

        def inner(step: Step, taken: list[int]) -> int:
            return (
                self.add(name, *taken) if step.function == _PRIMITIVE else self.apply(step, taken)
            )

        return _parsed(_REWRITES[name]).fold(arguments, inner)

    def _without_cancelling(self, name: str, arguments: list[int]) -> tuple[str, int] | None:
        """Another form of a sum with 1 or -1, or of the logarithm of one, and its operand."""
        if name == "ln" and self[arguments[0]].function != "add":
            return None
        terms = self[arguments[0]].arguments if name == "ln" else arguments
        for constant, other in (terms, terms[::-1]):
            if name == "ln" and self._small_whole(constant) == 1:
                return "log1p(x) + 0", other
            is_negated = self[other].function == "neg"
            called = self[self[other].arguments[0] if is_negated else other]
            form = _SUMS.get((self._small_whole(constant), is_negated, called.function))
            if name == "add" and form:
                return form, called.arguments[0]
        return None

    def _one(self) -> int:
        return self.add("number", number=Fraction(1))

    def _small_whole(self, position: int) -> int:
        """The step's value if it is a small whole number, and else 0."""
        function, arguments, number = self[position]
        if function == "neg":
            return -self._small_whole(arguments[0])
        return int(number) if number.denominator == 1 and number <= _MOST_MULTIPLIED_POWER else 0

    def _power(self, base: int, power: int) -> int:
        if power == 1:
            return base
        root = self._power(base, power // 2)
        square = self.add("mul", root, root)
        return self.add("mul", square, base) if power % 2 else square

    def _over_pi(self, position: int) -> int | None:
        """The step divided by pi, if that is one of its factors."""
        function, arguments, _ = self[position]
        if function == "pi":
            return self._one()
        factors = {"mul": (0, 1), "divf": (0,), "neg": (0,)}.get(function, ())
        for place in factors:
            if (rest := self._over_pi(arguments[place])) is not None:
                return self.add(function, *arguments[:place], rest, *arguments[place + 1 :])
        return None
