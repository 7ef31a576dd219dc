"""A definition of several operands as device code that bounds its exact result in float64.

kernels/opencl/search/spans.cl has the interval arithmetic that this code calls.
"""

import math
from fractions import Fraction

from ..catalogue import Kernel
from ..catalogue.defined import constant_value
from ..catalogue.expression import CONDITIONS, OPERANDS, Step
from ..floats import FloatFormat
from ..oracle.definitions import intervals
from ..oracle.definitions.lowering import lowered
from .sources import marked, read, with_macros

#: The functions for which no API promises any accuracy, or which are not monotonic.
_HOST_ONLY = ("lgamma", "tgamma")
_C_NAMES = {"ln": "log"}
_SHAPES = intervals.MONOTONIC | {"sqrt": intervals.Monotonic(domain=(0, math.inf))}
_INFINITY = "(double)INFINITY"


def host_only_functions(kernel: Kernel) -> list[str]:
    assert kernel.expression
    return [s.function for s in lowered(kernel.expression).steps if s.function in _HOST_ONLY]


def unsettled(dtype: FloatFormat) -> float:
    """What the code gives for a lane that it cannot settle: the midpoint just above 1."""
    return 1 + dtype.epsilon / 2


def exact_function(kernel: Kernel) -> str:
    """The function `exact`, as kernels/opencl/search/float64.cl describes it."""
    assert kernel.expression
    steps, operands = lowered(kernel.expression).steps, OPERANDS[: kernel.arity]
    functions = dict.fromkeys(filter(None, (_definition_of(step.function) for step in steps)))
    lines = [
        *functions,
        f"doubleN exact({', '.join(f'doubleN {name}_all' for name in operands)})",
        "{",
        "union { doubleN all; double each[WIDTH]; } found,",
        ", ".join(f"{name} = {{{name}_all}}" for name in operands) + ";",
        "for (int lane = 0; lane < WIDTH; lane++) {",
        *(
            f"{'int' if step.function in CONDITIONS else 'Span'} step{number} = {_code(step)};"
            for number, step in enumerate(steps)
        ),
        f"found.each[lane] = settled(step{len(steps) - 1});",
        "}",
        "return found.all;",
        "}",
    ]
    macros = {"UNSETTLED": unsettled(kernel.dtype).hex(), "SETTLED_WIDTH": intervals.WIDTH.hex()}
    return with_macros(macros, read("opencl", "search/spans.cl")) + marked(
        "the definition in float64", "\n".join(lines)
    )


def _definition_of(name: str) -> str | None:
    if name in intervals.SLOPES:
        return f"PERIODIC({name}, {intervals.SLOPES[name] * 1.001})"
    if shape := _SHAPES.get(name):
        ends = "low, high" if shape.rises else "high, low"
        domain = ", ".join(map(_literal, shape.domain))
        return f"MONOTONIC({name}, {_C_NAMES.get(name, name)}, {ends}, {domain})"
    return None


def _code(step: Step) -> str:
    if step.function in OPERANDS:
        return f"of_operand({step.function}.each[lane])"
    if (constant := constant_value(step)) is None:
        arguments = ", ".join(f"step{number}" for number in step.arguments)
        arguments = f"span_absf({arguments})" if step.function == "cosh" else arguments
        return f"span_{step.function}({arguments})"
    if step.function == "number" and math.isinf(constant):
        return "UNBOUNDED"
    low = high = constant
    if step.function == "pi" or (step.function == "number" and Fraction(constant) != step.number):
        low, high = max(math.nextafter(constant, 0), 0.0), math.nextafter(constant, math.inf)
    return f"span({_literal(low)}, {_literal(high)})"


def _literal(value: float) -> str:
    if math.isfinite(value):
        return float(value).hex()
    return "(double)NAN" if math.isnan(value) else _INFINITY if value > 0 else f"-{_INFINITY}"
