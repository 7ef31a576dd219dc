"""The declaration of a routine: its parameters, its reference, and what it must meet."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from ...arrays.metrics import Equation, Exact, Expected, Metric
from ...exceptions import InputError
from .operands import Matrix, Operand, Triangular
from .scalars import Choice, Real, Scalar, Scalars, Size

#: Stored with each suite. Raise this number when a reference or a metric changes.
VERSION = 2

#: The name of the output that a routine returns.
RESULT = "result"


@dataclass(frozen=True)
class Routine:
    name: str
    #: In the order of a call. Leave out strides and leading dimensions: each operand adds its own.
    parameters: Sequence[Scalar | Operand] = field(repr=False)
    #: Takes any of the parameters by name. Operands come whole, in float64, with 0 for what must
    #: not be read. Returns an array, `Exact` or `Equation`; for several outputs, a dict of them.
    reference: Callable[..., Any] = field(repr=False)
    metric: Metric
    #: A run passes if the metric is at most this for every element.
    threshold: float
    _: KW_ONLY
    returns: Literal["real", "index"] | None = field(default=None, repr=False)
    #: Whether these scalars make a call return at once, with nothing written.
    is_idle: Callable[[Scalars], bool] = field(default=lambda scalars: False, repr=False)
    #: Whether a term with a zero factor may be skipped, as in the reference BLAS. If so, 0 times
    #: NaN or infinity may count as NaN or as 0.
    skips_zeros: bool = field(default=False, repr=False)
    #: How many ulp the result may be off when its sums are exact. Only a square root needs any.
    ulp_when_exact: int = field(default=0, repr=False)
    #: The routine's own directed cases: for each name, the text that `--case` would take.
    directed: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if mistake := self._first_mistake():
            raise self.declaration_error(mistake)

    def _first_mistake(self) -> str | None:
        if not isinstance(self.metric, Metric):
            return f"expected a Metric; found {self.metric!r}"
        if not (isinstance(self.threshold, int | float) and 0 <= self.threshold < math.inf):
            return f"expected a finite threshold, 0 or more; found {self.threshold!r}"
        if self.returns not in ("real", "index", None):
            return f"expected `returns` to be real or index; found {self.returns!r}"
        if not self.outputs:
            return "expected an operand whose role is out or inout, or a return value"
        names = [parameter.name for parameter in self._with_implied]
        if len({*names, RESULT}) <= len(names):
            return f"expected distinct names, none `{RESULT}`; found {names}"
        if unknown := set(self._reference_parameters) - set(names):
            return f"its reference takes {min(unknown)}, which is not among {names}"
        simplest: dict[str, Any] = {}
        try:
            for scalar in self.scalars:
                simplest[scalar.name] = scalar.simplest(simplest)
            for operand in self.operands:
                operand.stored(simplest)
                operand.is_read(simplest)
        except KeyError as name:
            return f"an operand needs the scalar {name}, which is not declared"
        return None

    def declaration_error(self, what: str) -> InputError:
        return InputError(f"the routine {self.name}: {what}")

    @cached_property
    def operands(self) -> list[Operand]:
        return [parameter for parameter in self.parameters if isinstance(parameter, Operand)]

    @cached_property
    def scalars(self) -> list[Scalar]:
        """The declared scalars, and then the implied ones, which may depend on them."""
        declared = [p for p in self.parameters if not isinstance(p, Operand)]
        implied = [scalar for operand in self.operands for scalar in operand.implied_scalars]
        return [*declared, *implied]

    @cached_property
    def sizes(self) -> list[Size]:
        return [scalar for scalar in self.scalars if isinstance(scalar, Size)]

    @cached_property
    def real_names(self) -> list[str]:
        return [scalar.name for scalar in self.scalars if isinstance(scalar, Real)]

    @cached_property
    def multiplier_names(self) -> list[str]:
        """The scalars that keep an operand from being read when they are 0, such as alpha."""
        return list(dict.fromkeys(operand.times for operand in self.operands if operand.times))

    @cached_property
    def has_matrix(self) -> bool:
        return any(isinstance(operand, Matrix) for operand in self.operands)

    @cached_property
    def system_name(self) -> str:
        """The name of the matrix that the routine solves a system with. Empty if there is none."""
        return next((o.name for o in self.operands if isinstance(o, Triangular) and o.solvable), "")

    @cached_property
    def signature(self) -> list[Scalar | Operand]:
        """A call's arguments, in order."""
        return [p for p in self._with_implied if not isinstance(p, Choice) or p.passed]

    @cached_property
    def outputs(self) -> list[str]:
        written = [operand.name for operand in self.operands if operand.role != "in"]
        return written + [RESULT] * bool(self.returns)

    def unread(self, scalars: Scalars) -> list[Operand]:
        """The operands that a call must not read, because their multiplier is 0."""
        return [o for o in self.operands if o.times and not o.is_read(scalars)]

    def expected(self, arguments: Mapping[str, Any]) -> dict[str, Expected]:
        """Call the reference, and give its answer for each output."""
        answer = self.reference(**{name: arguments[name] for name in self._reference_parameters})
        if not isinstance(answer, Mapping):
            answer = {self.outputs[0]: answer}
        if set(answer) != set(self.outputs) or any(value is None for value in answer.values()):
            raise self.declaration_error(
                f"expected its reference to return {' and '.join(self.outputs)}"
            )
        return {
            name: value if isinstance(value, Exact | Equation) else Exact(value)
            for name, value in answer.items()
        }

    @cached_property
    def _with_implied(self) -> list[Scalar | Operand]:
        return [
            each
            for parameter in self.parameters
            for each in (parameter, *getattr(parameter, "implied_scalars", ()))
        ]

    @cached_property
    def _reference_parameters(self) -> list[str]:
        taken = inspect.signature(self.reference).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
            return [parameter.name for parameter in self._with_implied]
        return list(taken)
