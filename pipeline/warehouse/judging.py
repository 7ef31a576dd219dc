"""A stored run's verdicts under a profile. No device is needed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import oracle
from ..catalogue import CATALOGUE
from ..floats.bits import Mask
from ..oracle import Sample
from ..records import Lanes
from ..verdicts import SCHEMA, Profile, Tally, Verdict, binades, fitting_names, judge, load_profile
from . import references, sweep_facts
from .run import Run

# Most lanes have the reference's bits, and of those it need only be asked whether anything is
# promised. That is the same for every run with the same inputs, so it is kept, a bit a lane.
_promises: dict[tuple[str, int, str], NDArray[np.uint8]] = {}
_MOST_PROMISES = 2048  # Each is of one block at most: 32 MiB in all.


def verdicts(run: Run, profile: Profile, kernels: Collection[str] | None = None) -> list[Verdict]:
    """A row for each of the run's kernels, or for those named, in the run's order."""
    names = [name for name in run.arities if kernels is None or name in kernels]
    return _verdicts(run, [profile], names)[0]


def usual_verdicts(run: Run) -> pa.Table:
    """The run's rows of the `verdicts` table."""
    names = fitting_names(run.provenance)
    profiles = [load_profile(name, run.provenance) for name in names]
    rows = [row for row in _stored(run) if row["profile"] not in names]
    for profile, its_rows in zip(profiles, _verdicts(run, profiles, [*run.arities]), strict=True):
        rows += [row | profile.columns for row in its_rows]
    return pa.Table.from_pylist(rows, sweep_facts.VERDICTS)


def _verdicts(run: Run, profiles: Sequence[Profile], names: list[str]) -> list[list[Verdict]]:
    if run.sweep:
        found = [_of_sweep(run, profile, names) for profile in profiles]
    else:
        found = _of_sample(run, profiles, names)
    for profile, rows in zip(profiles, found, strict=True):
        for row in rows:
            if row["kernel"] not in CATALOGUE:
                row["note"] = "an unknown kernel, which has no reference"
            elif row["kernel"] not in profile.clauses:
                row["note"] = "not in the profile"
    return found


def _of_sample(run: Run, profiles: Sequence[Profile], names: list[str]) -> list[list[Verdict]]:
    found = [{name: Tally(name) for name in names} for _ in profiles]
    for number, sample in enumerate(references.samples(run)):
        if sample.kernel.name in names:
            is_right = sample.is_right
            others = sample[~is_right]
            for profile, tallies in zip(profiles, found, strict=True):
                tally = tallies[sample.kernel.name]
                unjudged = _promises_nothing(profile, sample, run.input_set, number) & is_right
                tally.add_unseen(len(sample) - len(others), int(np.count_nonzero(unjudged)))
                if len(others):
                    tally.add(judge(profile, others))
    for (name, _), lanes in run.kernels.items():
        for tallies in found if name in names and name not in CATALOGUE else ():
            tallies[name].add_unseen(lanes, unjudged=lanes)
    return [[tally.row("sample") for tally in tallies.values()] for tallies in found]


def _promises_nothing(profile: Profile, sample: Sample, input_set: str, number: int) -> Mask:
    key = input_set, number, profile.profile_id
    if (packed := _promises.get(key)) is None:
        packed = np.packbits(judge(profile, replace(sample, out_bits=sample.right.bits)).unjudged)
        if len(_promises) >= _MOST_PROMISES:
            _promises.clear()
        _promises[key] = packed
    return np.unpackbits(packed, count=len(sample)).view(bool)


def _of_sweep(run: Run, profile: Profile, names: list[str]) -> list[Verdict]:
    if stored := [row for row in _stored(run) if row["profile_id"] == profile.profile_id]:
        return [{n: row[n] for n in SCHEMA.names} for row in stored if row["kernel"] in names]
    statistics, lanes = sweep_facts.read(run, "sweep_stats"), Lanes.concat(list(run.batches()))
    rows = []
    for name in names:
        whole, *parts = statistics.filter(pc.equal(statistics["kernel"], name)).to_pylist()
        its_lanes = lanes.only([name])
        kept = Sample.of(CATALOGUE[name], its_lanes.operand_bits, its_lanes.out_bits)
        tally, unproven = binades.from_statistics(profile, parts, kept)
        left = kept[binades.lie_in(kept, unproven)]
        tally.add(judge(profile, left))
        unseen = sum(unproven.values()) - len(left)
        tally.add_unseen(unseen, unjudged=unseen)
        note = f"{unseen:,} lanes were not kept, and need `sweep --profile`"
        rows.append(tally.row("partial", note) if unseen else tally.row(whole["coverage"]))
    return rows


def _stored(run: Run) -> list[Verdict]:
    """What a sweep found while it had its device, unless an older oracle found it."""
    is_current = run.sweep and run.sweep.oracle_version == oracle.VERSION
    if not (is_current and "sweep_verdicts" in run.files):
        return []
    return list(sweep_facts.read(run, "sweep_verdicts").to_pylist())
