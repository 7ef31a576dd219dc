"""The declaration of a routine: its parameters, its reference, and what it must meet."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from ...arrays.metrics import Equation, Exact, Expected, Metric
from ...exceptions import InputError
from .operands import Operand
from .scalars import Choice, Scalar, Scalars

#: Raise it when a reference or a metric changes. It is stored with each result.
VERSION = 2

#: The name of the output that a routine returns.
RESULT = "result"


@dataclass(frozen=True)
class Routine:
    name: str
    #: In the order of a call. An operand's stride or leading dimension is implied.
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
    #: How many ulp it may be off when its sums are exact. Only a square root needs any.
    steps_when_exact: int = field(default=0, repr=False)
    #: Cases of its own that are always run, as text, by name.
    directed: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.metric, Metric):
            raise self.mistake(f"expected a Metric; found {self.metric!r}")
        if not (isinstance(self.threshold, int | float) and 0 <= self.threshold < math.inf):
            raise self.mistake(f"expected a finite threshold, 0 or more; found {self.threshold!r}")
        if self.returns not in ("real", "index", None):
            raise self.mistake(f"expected it to return real or index; found {self.returns!r}")
        if not self.outputs:
            raise self.mistake("expected an operand whose role is out or inout, or a return value")
        names = [parameter.name for parameter in self._all]
        if len({*names, RESULT}) <= len(names):
            raise self.mistake(f"expected distinct names, none `{RESULT}`; found {names}")
        if unknown := set(self._asked_for) - set(names):
            raise self.mistake(f"its reference takes {min(unknown)}, which is not among {names}")
        simplest: dict[str, Any] = {}
        try:
            for scalar in self.scalars:
                simplest[scalar.name] = scalar.simplest(simplest)
            for operand in self.operands:
                operand.held(simplest)
                operand.is_read(simplest)
        except KeyError as name:
            raise self.mistake(f"an operand needs the scalar {name}, which it lacks") from None

    def mistake(self, what: str) -> InputError:
        return InputError(f"the routine {self.name}: {what}")

    @cached_property
    def operands(self) -> list[Operand]:
        return [parameter for parameter in self.parameters if isinstance(parameter, Operand)]

    @cached_property
    def scalars(self) -> list[Scalar]:
        """Each after those that it depends on."""
        declared = [p for p in self.parameters if not isinstance(p, Operand)]
        return [*declared, *(scalar for operand in self.operands for scalar in operand.followers)]

    @cached_property
    def signature(self) -> list[Scalar | Operand]:
        """A call's arguments, in order."""
        return [p for p in self._all if not isinstance(p, Choice) or p.passed]

    @cached_property
    def outputs(self) -> list[str]:
        written = [operand.name for operand in self.operands if operand.role != "in"]
        return written + [RESULT] * bool(self.returns)

    def expected(self, arguments: Mapping[str, Any]) -> dict[str, Expected]:
        """What the reference says of each output."""
        said = self.reference(**{name: arguments[name] for name in self._asked_for})
        if not isinstance(said, Mapping):
            said = {self.outputs[0]: said}
        if set(said) != set(self.outputs) or any(value is None for value in said.values()):
            raise self.mistake(f"expected its reference to return {' and '.join(self.outputs)}")
        return {
            name: value if isinstance(value, Exact | Equation) else Exact(value)
            for name, value in said.items()
        }

    @cached_property
    def _all(self) -> list[Scalar | Operand]:
        return [
            each
            for parameter in self.parameters
            for each in (parameter, *getattr(parameter, "followers", ()))
        ]

    @cached_property
    def _asked_for(self) -> list[str]:
        taken = inspect.signature(self.reference).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
            return [parameter.name for parameter in self._all]
        return list(taken)
