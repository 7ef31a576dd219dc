"""Kernels that are declared by a definition: the shipped activations, and users' own."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import arithmetic, conversions, exponential, powers, trigonometry
from .expression import Expression, Function, Step
from .kernel import AS_DEFINED, Code, Kernel, Kind

#: The kernels that are written in Python, each with its own oracle.
BUILT_IN = {
    kernel.name: kernel
    for family in (arithmetic, powers, trigonometry, exponential, conversions)
    for kernel in family.KERNELS
}

#: Each may use those before it. They have the limits at -inf, where the formula gives inf * 0.
#: Devices and ML ops compute them as they are written, so none may cancel.
_ACTIVATIONS = {
    "sigmoid": "1 / (1 + exp(-x))",
    "silu": "-0 if x == -inf else x / (1 + exp(-x))",
    "gelu": "-0 if x == -inf else 0.5 * x * erfc(-x / sqrt(2))",
    "gelu_tanh": "-0 if x == -inf else x * sigmoid(2 * sqrt(2 / pi) * (x + 0.044715 * x * x * x))",
    "softplus": "max(x, 0) + log1p(exp(-abs(x)))",
}
_ALIASES = {"sigmoid": ("expit", "logistic"), "silu": ("swish",)}
# Where exp(x) overflows or underflows, and where the activations reach their limits.
_THRESHOLDS = (5.5, 10.0, 14.0, 17.0, 20.0, 87.33655, 88.72284, 103.97208, 108.0)

_ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "neg": operator.neg, "if": np.where, "lt": operator.lt, "le": operator.le, "eq": operator.eq,
    "and": operator.and_, "or": operator.or_, "not": operator.invert,
    "isnan": np.isnan, "isinf": np.isinf, "signbit": lambda a: np.signbit(a) & ~np.isnan(a),
}  # fmt: skip
_CONSTANTS = {"pi": np.pi, "inf": np.inf, "nan": np.nan}
#: Every format overflows well before this, and float64 does not.
_HUGE = 10**300


def constant_value(step: Step) -> float | None:
    """The float64 nearest to a step that is a number or a constant."""
    if step.function == "number":
        return float(step.number) if step.number < _HUGE else np.inf
    return _CONSTANTS.get(step.function)


def _as_written(expression: Expression, *operands: NDArray[Any]) -> NDArray[Any]:
    """Compute each step with NumPy, and round it to the type of the operands."""

    def apply(step: Step, arguments: list[NDArray[Any]]) -> NDArray[Any]:
        if (constant := constant_value(step)) is not None:
            return np.full(operands[0].shape, constant).astype(operands[0].dtype)
        if step.function in _ON_ARRAYS:
            return np.asarray(_ON_ARRAYS[step.function](*arguments))
        kernel = BUILT_IN[step.function]
        if kernel.code.numpy_in_float64:
            arguments = [argument.astype(np.float64) for argument in arguments]
        result: NDArray[Any] = (kernel.code.numpy or kernel.evaluate)(*arguments)
        return result.astype(operands[0].dtype)

    return expression.fold(operands, apply)


def _kernel(name: str, expression: Expression, **fields: Any) -> Kernel:
    evaluate = functools.partial(_as_written, expression)
    return Kernel(
        name, expression.arity, Kind.APPROXIMATE, expression.text, evaluate, Code(AS_DEFINED),
        expression=expression, thresholds=_THRESHOLDS, **fields,
    )  # fmt: skip


#: What a definition may call, by every name that it has.
FUNCTIONS = {
    name: Function(kernel.name, kernel.arity)
    for kernel in BUILT_IN.values()
    if kernel.is_float and kernel.operands == "float"
    for name in (kernel.name, *kernel.aliases)
}


def _activation(name: str, text: str) -> Kernel:
    expression, aliases = Expression.parse(text, FUNCTIONS), _ALIASES.get(name, ())
    FUNCTIONS.update(dict.fromkeys((name, *aliases), Function(name, 1, expression)))
    return _kernel(name, expression, aliases=aliases, is_default=False)


# An integer operand has no meaning in a definition, so `ldexp` is written out there.
FUNCTIONS |= dict.fromkeys(
    ("ldexp", "scalbn"), Function("ldexp", 2, Expression.parse("x * exp2(y)", FUNCTIONS))
)
ACTIVATIONS = {name: _activation(name, text) for name, text in _ACTIVATIONS.items()}


@functools.cache  # Kernels are compared by identity, so each must be made only once.
def users_kernel(name: str, text: str) -> Kernel:
    """The float32 kernel for a definition that calls only shipped kernels. Raises ValueError."""
    expression = Expression.parse(text, FUNCTIONS)
    if not expression.arity:
        raise ValueError("expected it to use the operand x; found a constant")
    return _kernel(name, expression, is_users=True)
