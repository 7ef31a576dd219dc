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
from ..floats.text import Range
from ..warehouse.run import SweepSettings
from ..wording import counted
from .plan import Plan, is_searched

if TYPE_CHECKING:
    from ..analysis.check import Profile

log = logging.getLogger(__name__)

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

    @classmethod
    def of(
        cls,
        kernels: list[Kernel],
        variant: Variant,
        within: Range | None,
        order: str,
        lanes: int | None,
        seed: int,
    ) -> Self:
        variant.check_kernels(kernels)
        if order not in ("mixed", "adjacent"):
            raise InputError(f"expected the order mixed or adjacent; found {order!r}")
        lanes = _search_lanes(kernels, within, lanes)
        require_between("--seed", seed, 0)
        if variant.width <= 1:
            order = "adjacent"
        blocks_per_vector = variant.width if order == "mixed" else 1

        every_plan = [Plan.of(k, within, lanes or 0, blocks_per_vector, seed) for k in kernels]
        if skipped := {plan.kernel.name: plan.skipped for plan in every_plan if plan.skipped}:
            log.warning("left out, with no reference: %s", counted(skipped))
        plans = {p.kernel: p for p in every_plan if p.lanes or _has_sampled_lanes(p)}
        if not plans:
            raise InputError("nothing to sweep: no input in the range has a reference")
        settings = SweepSettings(
            str(within) if within else None, order, seed, lanes, oracle.VERSION
        )
        return cls(kernels, variant, settings, blocks_per_vector, plans, skipped)

    def under(self, profile: Profile) -> Self:
        """The same sweep, with each kernel that has a table judged by a profile."""
        unary = {
            k: replace(plan, profile=profile) for k, plan in self.plans.items() if has_table(k)
        }
        return replace(self, plans=self.plans | unary)


def _has_sampled_lanes(plan: Plan) -> bool:
    return plan.has_sample and (plan.within is None or plan.sample_operands().size > 0)


def _search_lanes(kernels: list[Kernel], within: Range | None, lanes: int | None) -> int | None:
    """The size of each search, or None if every kernel is swept exhaustively."""
    if within and (several := ", ".join(kernel.name for kernel in kernels if kernel.arity > 1)):
        raise InputError(f"--range is for kernels of one operand, and not for {several}")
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
