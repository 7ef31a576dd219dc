"""A tolerance profile, as it applies to one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....catalogue import Catalogue, Kernel
from ....lanes import Provenance
from ...error_limit import ErrorLimit
from . import rules_ids
from .clauses import Clause
from .formulas import kernels_in


@dataclass(frozen=True)
class Profile:
    name: str
    version: int
    #: The document that the profile restates.
    source: str
    #: By kernel. A kernel that is not here is unjudged.
    clauses: Mapping[str, tuple[Clause, ...]]
    #: The fields of the run's provenance that the profile was loaded for.
    variant: Provenance
    #: Why a kernel has no clause, if the profile says.
    reason: str | None = None
    #: If there is a limit, it judges every float kernel, and there are no clauses.
    limit: ErrorLimit | None = None
    _rules_ids: dict[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for kernel in self.clauses:
            if kernel in rules_ids.reachable(self._inherits_from(kernel), self._inherits_from):
                raise ValueError(f"{kernel} inherits its accuracy from itself")

    @property
    def catalogue(self) -> Catalogue:
        """What the names in `clauses` mean."""
        return self.variant.catalogue

    def require_loaded_for(self, kernel: Kernel) -> None:
        """Clauses are found by name, so another format's or function's would pass unnoticed."""
        if self._meaning(kernel.name) != kernel.meaning:
            raise ValueError(f"{self.name} was not loaded for {kernel.name} {kernel.meaning}")

    def rules_id(self, kernel: str) -> str:
        """An id that changes with anything that can change this kernel's verdict."""
        if not rules_ids.has_current_versions(self._rules_ids.get(kernel, "")):
            self._rules_ids[kernel] = self._new_rules_id(kernel)
        return self._rules_ids[kernel]

    def _new_rules_id(self, kernel: str) -> str:
        bounded = rules_ids.reachable([kernel], self._inherits_from)
        rules = {name: [c.settings for c in self.clauses.get(name, ())] for name in bounded}
        if self.limit:
            rules[kernel] = [{"limit": str(self.limit)}]
        # An `either` expression is correctly rounded, so its kernels' own clauses do not matter.
        either = kernels_in(term for c in self.clauses.get(kernel, ()) for term in c.either)
        own = dict(self.variant.definitions)
        used = {rules_ids.USERS_KERNEL if name in own else name for name in (*bounded, *either)}
        return rules_ids.rules_id([kernel, rules, *self._meaning(kernel)], used)

    def _meaning(self, name: str) -> tuple[str, ...]:
        kernel = self.catalogue.get(name)
        return kernel.meaning if kernel else ()

    def columns_for(self, kernel: str) -> dict[str, str]:
        """The columns that are stored beside a kernel's verdict."""
        return {"profile": self.name, "profile_id": self.rules_id(kernel)}

    def may_reject_reference(self, kernel: str) -> bool:
        """If this is false, a lane that has the reference's bits is never a violation."""
        if self.limit:
            return self.limit.may_reject_reference
        return any(clause.may_reject_reference for clause in self.clauses.get(kernel, ()))

    def has_segments(self, kernel: Kernel) -> bool:
        """Whether a device's judge can apply these rules to a kernel that has a table.

        A segment allows the reference, and whatever any one of its distances allows.
        """
        limit = self.limit
        return not limit or (
            kernel.is_float and len(limit.stated) == 1 and not limit.may_reject_reference
        )

    def _inherits_from(self, kernel: str) -> set[str]:
        return kernels_in(term for c in self.clauses.get(kernel, ()) for term in c.inherited)

    def __str__(self) -> str:
        if self.limit:
            return f"{self.name} ({self.source})"
        return f"{self.name}, version {self.version} ({self.source})"
