"""A stored run's verdicts under a profile. No device is needed."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from .. import oracle
from ..catalogue import CATALOGUE, Kernel
from ..records import Lanes
from ..verdicts import SCHEMA, Profile, Tally, Verdict, binades, default_name, judge, load_profile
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


def usual_verdicts(run: Run) -> pa.Table:
    """The run's rows of the `verdicts` table."""
    names = dict.fromkeys(filter(None, ["exact", default_name(run.provenance)]))
    rows = [row for row in _stored(run) if row["profile"] not in names]
    for profile in (load_profile(name, run.provenance) for name in names):
        rows += [row | profile.columns for row in verdicts(run, profile)]
    return pa.Table.from_pylist(rows, sweep_facts.VERDICTS)


def _stored(run: Run) -> list[Verdict]:
    """What a sweep found while it had its device, unless an older oracle found it."""
    is_usable = (
        "sweep_verdicts" in run.files and run.sweep and run.sweep.oracle_version == oracle.VERSION
    )
    return list(sweep_facts.read(run, "sweep_verdicts").to_pylist()) if is_usable else []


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
    if stored := [row for row in _stored(run) if row["profile_id"] == profile.profile_id]:
        return [{n: row[n] for n in SCHEMA.names} for row in stored if row["kernel"] in names]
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
