"""What a sweep was asked to do: its checked options, and a plan for each kernel."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from .. import oracle
from ..backends import Variant
from ..backends.sweep_protocol import has_table
from ..catalogue import Kernel
from ..exceptions import InputError, require_between
from ..warehouse.run import SweepSettings
from ..wording import counted
from .domain import Ranges, ranges_text
from .plan import Plan, is_searched

if TYPE_CHECKING:
    from ..analysis.check import Profile

log = logging.getLogger(__name__)

SEARCHES = ("adaptive", "fresh", "random")
DEFAULT_SEARCH_LANES = 1 << 28
MOST_SEARCH_LANES = 1 << 36  # This keeps a binade's total distance within 63 bits.


@dataclass(frozen=True)
class Request:
    kernels: list[Kernel]
    variant: Variant
    settings: SweepSettings
    blocks_per_vector: int
    #: A kernel has no plan if none of its inputs has a reference.
    plans: dict[Kernel, Plan]
    #: For each kernel, how many inputs are left out because they have no reference.
    without_reference: dict[str, int]
    #: Whether an adaptive search starts from the worst lanes in the warehouse too.
    uses_stored_lanes: bool = True

    @classmethod
    def of(
        cls,
        kernels: list[Kernel],
        variant: Variant,
        ranges: Ranges,
        order: str,
        lanes: int | None,
        seed: int,
        search: str | None = None,
    ) -> Self:
        variant.check_kernels(kernels)
        if order not in ("mixed", "adjacent"):
            raise InputError(f"expected the order mixed or adjacent; found {order!r}")
        lanes = _search_lanes(kernels, lanes)
        if search not in (None, *SEARCHES):
            raise InputError(f"expected the search adaptive, fresh or random; found {search!r}")
        if search and lanes is None:
            raise InputError("--search is for kernels that have over 2^32 inputs")
        require_between("--seed", seed, 0)
        if variant.width <= 1:
            order = "adjacent"
        blocks_per_vector = variant.width if order == "mixed" else 1

        every_plan = [
            Plan.of(k, ranges, lanes or 0, blocks_per_vector, seed, is_adaptive=search != "random")
            for k in kernels
        ]
        if skipped := {plan.kernel.name: plan.skipped for plan in every_plan if plan.skipped}:
            log.warning("left out, with no reference: %s", counted(skipped))
        plans = {p.kernel: p for p in every_plan if p.lanes or _has_sampled_lanes(p)}
        if not plans:
            raise InputError("nothing to sweep: no input in the range has a reference")
        if not any(plan.coverage == "search" for plan in plans.values()):
            lanes = None
        is_adaptive = any(plan.adaptive_lanes for plan in plans.values())
        settings = SweepSettings(
            ranges_text(ranges, kernels), order, seed, lanes, oracle.VERSION, is_adaptive
        )
        return cls(kernels, variant, settings, blocks_per_vector, plans, skipped, search != "fresh")

    def under(self, profile: Profile) -> Self:
        """The same sweep, with each kernel that has a table judged by a profile."""
        unary = {
            k: replace(plan, profile=profile)
            for k, plan in self.plans.items()
            if has_table(k) and profile.has_segments(k)
        }
        return replace(self, plans=self.plans | unary)


def _has_sampled_lanes(plan: Plan) -> bool:
    return plan.has_sample and (not plan.ranges or plan.sample_operands().size > 0)


def _search_lanes(kernels: list[Kernel], lanes: int | None) -> int | None:
    """The size of each search, or None if every kernel is swept exhaustively."""
    searched = any(map(is_searched, kernels))
    if lanes is None:
        return DEFAULT_SEARCH_LANES if searched else None
    if not searched:
        raise InputError(
            "--lanes is the size of a search, for kernels that have over 2^32 inputs. "
            "To sweep fewer inputs of a unary kernel, give --range."
        )
    require_between("--lanes", lanes, 1, MOST_SEARCH_LANES)
    return lanes
