"""A stored run's verdicts under a profile. No device is needed."""

from collections.abc import Collection

import pyarrow.compute as pc

from .. import oracle
from ..catalogue import CATALOGUE, Kernel
from ..records import Lanes
from ..verdicts import SCHEMA, Profile, Tally, Verdict, binades, judge
from . import sweep_facts
from .run import Run


def verdicts(run: Run, profile: Profile, kernels: Collection[str] | None = None) -> list[Verdict]:
    """A row for each of the run's kernels, or for those named, in the run's order."""
    names = [name for name in run.arities if kernels is None or name in kernels]
    rows = _of_sweep(run, profile, names) if run.sweep else _of_sample(run, profile, names)
    for row in rows:
        if row["kernel"] not in CATALOGUE:
            row["note"] = "an unknown kernel, which has no reference"
        elif row["kernel"] not in profile.clauses:
            row["note"] = "not in the profile"
    return rows


def _of_sample(run: Run, profile: Profile, names: list[str]) -> list[Verdict]:
    tallies = {name: Tally(name) for name in names}
    for lanes in run.batches():
        for (name, _), where in lanes.by_kernel():
            if name in tallies and name in CATALOGUE:
                _add(tallies[name], profile, CATALOGUE[name], lanes[where])
            elif name in tallies:
                tallies[name].leave_unjudged(len(lanes[where]))
    return [tally.row("sample") for tally in tallies.values()]


def _of_sweep(run: Run, profile: Profile, names: list[str]) -> list[Verdict]:
    assert run.sweep
    if "sweep_verdicts" in run.files and run.sweep.oracle_version == oracle.VERSION:
        stored = sweep_facts.read(run, "sweep_verdicts")
        stored = stored.filter(pc.equal(stored["profile_id"], profile.profile_id))
        if len(stored):
            return [
                row for row in stored.select(SCHEMA.names).to_pylist() if row["kernel"] in names
            ]
    statistics, kept = sweep_facts.read(run, "sweep_stats"), Lanes.concat(list(run.batches()))
    rows = []
    for kernel in (CATALOGUE[name] for name in names):
        whole, *parts = statistics.filter(pc.equal(statistics["kernel"], kernel.name)).to_pylist()
        its_lanes = kept.only([kernel.name])
        tally, unproven = binades.from_statistics(profile, kernel, parts, its_lanes)
        left = its_lanes[binades.lie_in(its_lanes, unproven)]
        _add(tally, profile, kernel, left)
        unseen = sum(unproven.values()) - len(left)
        tally.leave_unjudged(unseen)
        note = f"{unseen:,} lanes were not kept, and need `sweep --profile`"
        rows.append(tally.row("partial", note) if unseen else tally.row(whole["coverage"]))
    return rows


def _add(tally: Tally, profile: Profile, kernel: Kernel, lanes: Lanes) -> None:
    tally.add(kernel, judge(profile, kernel, lanes.operand_bits, lanes.out_bits))
