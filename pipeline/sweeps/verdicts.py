"""The host's part in a unary kernel's verdict, which comes from the same pass as its statistics.

The device counts every verdict that the profile's proven limits decide. The host judges the lanes
that it defers, and all lanes if the device has no judge.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..backends.sweep_protocol import VERDICT_COUNTS, Records, Role
from ..backends.verdict_protocol import Status
from ..floats import Bits
from ..oracle import Sample
from ..oracle.reference import CHUNK_LANES
from .plan import Plan

if TYPE_CHECKING:
    from ..analysis.check import Tally, Verdict
    from ..analysis.check.segments.limits import SegmentLimits

_MOST_THREADS = 8

#: The name of each role in a `Tally`.
ROLES = {Role.VIOLATION: "worst", Role.BADLY_WRONG: "badly_wrong"}

#: A lane that the host has judged, and that a verdict may show. Its size is its steps outside the
#: allowed range, or its error if it is badly wrong. An incomparable lane has an infinite size.
WITNESS = np.dtype(
    [
        ("size", np.float64),
        *((name, np.uint32) for name in ("role", "input", "output", "reference", "low", "high")),
    ]
)


def limits_for(plan: Plan) -> SegmentLimits | None:
    if plan.profile is None:
        return None
    from ..analysis.check.segments.limits import segment_limits

    limits = segment_limits(plan.profile, plan.kernel, plan.binades.tolist())
    # The oracle checks the host's libm when it first meets a kernel, so have that done now.
    judged(plan, np.stack([plan.specs["base"] + plan.specs["last"]] * 2, axis=1)[::256])
    return limits


def judged(plan: Plan, *groups: Bits) -> list[Tally]:
    """The verdicts of each group of lanes. A group has a row for each operand and its output.

    The groups are judged together, because each call of `judge` has a high fixed cost.
    """
    from ..analysis.check import Tally, judge

    profile, kernel, lanes = plan.profile, plan.kernel, np.concatenate(groups)
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    assert profile

    def of_chunk(start: int) -> list[Tally]:
        chunk, parts = slice(start, start + CHUNK_LANES), [Tally(kernel.name) for _ in groups]
        operands, outputs = np.ascontiguousarray(lanes[chunk].T)
        found = judge(profile, Sample.of(kernel, operands[None], outputs))
        for number, part in enumerate(parts):
            if (is_own := owners[chunk] == number).any():
                part.add(found.spread_over(found.sample[is_own], np.flatnonzero(is_own)))
        return parts

    # The oracle starts no threads of its own for a chunk of this size.
    starts, tallies = range(0, len(lanes), CHUNK_LANES), [Tally(kernel.name) for _ in groups]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for parts in (pool.map if len(starts) > 1 else map)(of_chunk, starts):
            for tally, part in zip(tallies, parts, strict=True):
                tally.merge(part)
    return tallies


def screened(limits: SegmentLimits, sample: Sample) -> tuple[NDArray[np.int64], Bits]:
    """The VERDICT_COUNTS of the lanes whose verdicts are plain, and the other lanes."""
    statuses = limits.plain_statuses(sample)
    is_observation = (statuses == Status.JUDGED) & ~sample.is_right
    counts = {
        "unjudged": np.count_nonzero(statuses == Status.UNJUDGED),
        "observations": np.count_nonzero(is_observation) * limits.counts_observations,
    }
    others = np.flatnonzero(statuses == Status.UNDECIDED)
    lanes = np.stack([sample.operand_bits[0, others], sample.out_bits[others]], axis=1)
    return np.array([counts.get(name, 0) for name in VERDICT_COUNTS], np.int64), lanes


def witnesses_of(tally: Tally) -> Records:
    rows = []
    for role, name in ROLES.items():
        if name in tally.witnesses:
            (negated_size, operand), columns = tally.witnesses[name]
            shown = f"{name}_output", f"{name}_reference", "allowed_low", "allowed_high"
            rows.append((-negated_size, role, operand, *(columns.get(key, 0) for key in shown)))
    return np.array(rows, WITNESS)


def best_witnesses(witnesses: Records) -> Records:
    """The largest of each role. Of equal ones, that with the lowest input."""
    ranked = witnesses[np.lexsort([witnesses["input"], -witnesses["size"]])]
    return ranked[np.unique(ranked["role"], return_index=True)[1]]


def row_of(plan: Plan, lanes: int, counts: NDArray[np.int64], witnesses: Records) -> Verdict:
    """A finished sweep's verdict, from its VERDICT_COUNTS."""
    from ..analysis.check import Tally, with_note

    assert plan.profile
    tally = Tally(plan.kernel.name)
    tally.counts.update(dict(zip(VERDICT_COUNTS, counts.tolist(), strict=True)), lanes=lanes)
    for size, role, operand, output, reference, low, high in witnesses.tolist():
        name = ROLES[role]
        columns: dict[str, Any] = {"inputs": [operand], "output": output, "reference": reference}
        columns = {f"{name}_{key}": value for key, value in columns.items()}
        allowed = {"allowed_low": low, "allowed_high": high} if role == Role.VIOLATION else {}
        tally.consider(name, (-size, operand), columns | allowed)
    return with_note(plan.profile, tally.row(plan.coverage))
