"""Whether a unary kernel is monotonic on each side of zero: declared, or shown by its formula."""

from typing import NamedTuple

from .defined import constant_value
from .expression import Step
from .kernel import Kernel

_RISING = (
    "double", "ftz", "floor", "ceil", "trunc", "roundeven", "round", "roundaway", "signf", "half",
    "cbrt", "asin", "atan", "exp", "exp2", "exp10", "expm1", "log1p", "sinh", "tanh", "asinh",
    "atanh", "erf", "sigmoid", "softplus", "cast", "cast_sat",
)  # fmt: skip
#: For negative operands and for positive ones: 1 if the function never falls, -1 if it never rises,
#: and 0 if neither is known. Operands outside a function's domain do not count.
_DECLARED = {
    **dict.fromkeys(_RISING, (1, 1)),
    **dict.fromkeys(("sqrt", "sqrtrelaxed", "ln", "log2", "log10", "acosh"), (0, 1)),
    **dict.fromkeys(("silu", "gelu", "gelu_tanh"), (0, 1)),
    **dict.fromkeys(("acos", "erfc", "rcp", "rcprelaxed"), (-1, -1)),
    **dict.fromkeys(("absf", "cosh"), (-1, 1)),
    "rsq": (0, -1),
}
_POSITIVE = ("exp", "exp2", "exp10", "cosh", "erfc", "absf", "sqrt", "rsq")
_KEEP_THE_SIGN = (
    "double", "ftz", "cbrt", "atan", "expm1", "log1p", "sinh", "tanh", "asinh", "erf", "rcp",
)  # fmt: skip
#: These have a pole or the edge of their domain at a place that a sign does not locate.
_BOUNDED = ("asin", "acos", "atanh", "acosh", "log1p")


def directions(kernel: Kernel) -> tuple[int, int]:
    """1, -1 or 0, as in `_DECLARED`."""
    if kernel.arity > 1:
        return 0, 0
    if not (kernel.is_users and kernel.expression):
        return _DECLARED.get(kernel.name, (0, 0))
    negative, positive = (kernel.expression.fold([_Shape(1, sign)], _shape) for sign in (-1, 1))
    return negative.direction or 0, positive.direction or 0


class _Shape(NamedTuple):
    """What is known of a step, for operands of one sign. None means that nothing is."""

    #: 1, -1, or 0 for a constant.
    direction: int | None = None
    #: 1 if it is never negative, and -1 if it is never positive.
    sign: int | None = None

    def times(self, factor: int | None) -> "_Shape":
        return _Shape(*(_product(each, factor) for each in self))


def _shape(step: Step, arguments: list[_Shape]) -> _Shape:
    name = step.function
    if constant_value(step) is not None:
        return _Shape(0, 1) if name in ("number", "pi") else _Shape()
    a, b = arguments[0], arguments[-1]
    if name == "neg":
        return a.times(-1)
    if name in ("add", "sub", "minf", "maxf", "fmin", "fmax"):
        b = b.times(-1) if name == "sub" else b
        return _Shape(_agreed(a.direction, b.direction), a.sign if a.sign == b.sign else None)
    if name in ("mul", "divf"):
        b = _function("rcp", b) if name == "divf" else b
        terms = _product(a.direction, b.sign), _product(b.direction, a.sign)
        return _Shape(_agreed(*terms), _product(a.sign, b.sign))
    if name == "powf" and a.sign == 1 and b.direction == 0:
        return _Shape(_product(a.direction, b.sign), 1)
    return _function(name, a) if name in _DECLARED else _Shape()


def _function(name: str, a: _Shape) -> _Shape:
    negative, positive = _DECLARED[name]
    anywhere = positive if negative == positive and not name.startswith("rcp") else 0
    slope = {-1: negative, 1: positive, None: anywhere}[a.sign] or None
    if name in _BOUNDED and (name, a.sign) != ("log1p", 1):
        return _Shape()
    sign = 1 if name in _POSITIVE else a.sign if name in _KEEP_THE_SIGN else None
    return _Shape(_product(a.direction, slope), sign)


def _product(a: int | None, b: int | None) -> int | None:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def _agreed(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None or a * b < 0 else a or b
