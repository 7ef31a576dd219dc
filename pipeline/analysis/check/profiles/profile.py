"""A tolerance profile, as it applies to one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...lanes import Provenance
from . import rules_ids
from .formulas import Formula, Term, kernels_in


@dataclass(frozen=True)
class Rules:
    """What a specification says of all its kernels. The defaults are the strictest."""

    #: What "correctly rounded" admits. The nearest float always passes.
    rounding: Literal["nearest", "nearest or toward zero", "either neighbour"] = "nearest"
    #: Whether subnormal operands and results may be taken for zero. `as declared` becomes one of
    #: the other two when the profile is loaded for a run.
    flushing: Literal["forbidden", "allowed", "as declared"] = "forbidden"
    #: Whether a conversion to or from float16 may take a float16 subnormal for zero.
    half_flushing: Literal["forbidden", "allowed"] = "forbidden"
    #: Whether lanes with a NaN or an infinity are judged, and `prescribed` results are enforced.
    specials: Literal["required", "undefined"] = "required"
    #: Whose list of results, such as cos(0) = 1, must be met exactly.
    prescribed: Literal["Annex F", "OpenCL", "CUDA", "none"] = "Annex F"
    #: Whether a signalling NaN operand must give the result that a quiet one gives.
    signalling_nans: Literal["as quiet", "optional"] = "as quiet"
    zero_sign: Literal["required", "free"] = "required"
    #: An infinity passes if the range reaches 2^128; or once the range passes FLT_MAX; or a lane
    #: whose range passes FLT_MAX is unjudged.
    overflow: Literal["2^128", "FLT_MAX", "undefined"] = "2^128"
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
    #: Equivalent expressions. Whatever any of them could give is allowed.
    inherited: tuple[Term, ...] = ()
    #: Other results that pass, each computed with correct rounding at every step.
    either: tuple[Term, ...] = ()
    #: How a conversion to float16 rounds.
    half_rounding: Literal["nearest", "toward zero", "either neighbour"] = "nearest"
    #: Where `packunorm` and `packsnorm` send a tie. None requires the reference's bits.
    ties: Literal["even", "either", "up"] | None = None
    #: The integer that a conversion to int32 must give, in place of the reference's.
    result: int | None = None
    #: `unjudged` if nothing is promised; `observed` if whatever comes passes.
    outcome: Literal["judged", "unjudged", "observed"] = "judged"
    #: Why nothing is promised, for the verdict's note.
    reason: str | None = None
    #: The clause as it was written, with the rules that apply to it, for `Profile.rules_id`.
    definition: Mapping[str, Any] = field(default_factory=dict)

    @property
    def may_reject_reference(self) -> bool:
        """Whether the specification defines some results differently from the catalogue."""
        return self.result is not None or self.ties == "up" or self.half_rounding == "toward zero"


@dataclass(frozen=True)
class Profile:
    name: str
    version: int
    #: The document that it restates.
    source: str
    #: Changes with anything that its verdicts depend on.
    profile_id: str
    clauses: Mapping[str, tuple[Clause, ...]]
    #: The fields of the run's provenance that it was loaded for.
    variant: Provenance
    #: Why a kernel has no clause, if the profile says.
    reason: str | None = None

    @property
    def columns(self) -> dict[str, str]:
        """What is stored beside its verdicts."""
        return {"profile": self.name, "profile_id": self.profile_id}

    def rules_id(self, kernel: str) -> str:
        """Changes with anything that can change this kernel's verdict, and with nothing else."""
        bounded = rules_ids.dependencies(kernel, lambda name: self._kernels_in(name, "inherited"))
        # An `either` expression is correctly rounded, so its kernels' own clauses do not matter.
        used = {*bounded, *self._kernels_in(kernel, "either")}
        rules = {name: [c.definition for c in self.clauses.get(name, ())] for name in bounded}
        return rules_ids.rules_id([kernel, rules], used)

    def columns_for(self, kernel: str) -> dict[str, str]:
        """The columns that are stored beside a kernel's verdict."""
        return {"profile": self.name, "profile_id": self.rules_id(kernel)}

    def _kernels_in(self, kernel: str, key: Literal["inherited", "either"]) -> set[str]:
        terms = (term for clause in self.clauses.get(kernel, ()) for term in getattr(clause, key))
        return set[str]().union(*map(kernels_in, terms))

    def may_reject_reference(self, kernel: str) -> bool:
        """If not, a lane that has the reference's bits is never a violation."""
        return any(clause.may_reject_reference for clause in self.clauses.get(kernel, ()))

    def __str__(self) -> str:
        return f"{self.name}, version {self.version} ({self.source})"
