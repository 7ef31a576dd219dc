"""A tolerance profile, as it applies to one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from .formulas import Formula, Term


@dataclass(frozen=True)
class Rules:
    """What a specification says of all its kernels. The defaults are the strictest."""

    #: What "correctly rounded" admits. The nearest float always passes.
    rounding: Literal["nearest", "nearest or toward zero", "either neighbour"] = "nearest"
    #: Whether subnormal operands and results may be taken for zero.
    flushing: Literal["forbidden", "allowed"] = "forbidden"
    #: Whether NaNs, infinities and the results of C's Annex F must be right.
    specials: Literal["required", "undefined"] = "required"
    zero_sign: Literal["required", "free"] = "required"
    #: Whether an infinity must have 2^128 in range, or passes once the range passes FLT_MAX.
    overflow: Literal["2^128", "FLT_MAX"] = "2^128"
    #: Whether an inherited range is widened to be symmetric about the exact value.
    inheritance: Literal["as evaluated", "symmetric"] = "as evaluated"


@dataclass(frozen=True)
class Clause:
    """What is promised for some of a kernel's operands. Of several bounds, the loosest counts."""

    rules: Rules
    #: None for every operand that no earlier clause has taken.
    where: Formula | None = None
    #: By kind: `ulp`, `steps`, `abs`, `abs_below` or `relative`. With no bound at all, the result
    #: must be correctly rounded.
    limits: Mapping[str, Formula] = field(default_factory=dict)
    inherited: Term | None = None
    #: Other results that pass, each computed with correct rounding at every step.
    either: tuple[Term, ...] = ()
    #: Whether a conversion to float16 may go to either neighbour.
    any_direction: bool = False
    #: `unjudged` if nothing is promised; `observed` if whatever comes passes.
    outcome: Literal["judged", "unjudged", "observed"] = "judged"


@dataclass(frozen=True)
class Profile:
    name: str
    version: int
    #: The document that it restates.
    source: str
    #: Names all that its verdicts depend on.
    profile_id: str
    clauses: Mapping[str, tuple[Clause, ...]]

    @property
    def columns(self) -> dict[str, str]:
        """What is stored beside its verdicts."""
        return {"profile": self.name, "profile_id": self.profile_id}

    def __str__(self) -> str:
        return f"{self.name}, version {self.version} ({self.source})"
