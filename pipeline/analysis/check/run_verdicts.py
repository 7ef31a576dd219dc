"""A stored run's verdicts under a profile. No device is needed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ... import oracle
from ...catalogue import CATALOGUE
from ...floats import Mask
from ...lanes import Lanes
from ...oracle import Sample
from ...warehouse import references, sweep_facts
from ...warehouse.run import Run
from . import (
    OLDER_RULES,
    SCHEMA,
    SHIPPED,
    Profile,
    Tally,
    Verdict,
    binades,
    fitting_names,
    is_by_current_rules,
    judge,
    load_profile,
    rules_ids,
    unjudged_note,
)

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
    stored = _stored(run)
    swept_with = [row["profile"] for row in stored if row["profile"] in SHIPPED]
    names = dict.fromkeys([*fitting_names(run.provenance), *swept_with])
    profiles = [load_profile(name, run.provenance) for name in names]
    # A user's own profile cannot be applied again here, because only its verdicts are stored.
    rows = [
        row if _is_current(run, row) else _marked_as_older(row)
        for row in stored
        if row["profile"] not in names
    ]
    for profile, its_rows in zip(profiles, _verdicts(run, profiles, [*run.arities]), strict=True):
        rows += [row | profile.columns_for(row["kernel"]) for row in its_rows]
    return pa.Table.from_pylist(rows, sweep_facts.VERDICTS)


def _verdicts(run: Run, profiles: Sequence[Profile], names: list[str]) -> list[list[Verdict]]:
    if run.sweep:
        found = [_of_sweep(run, profile, names) for profile in profiles]
    else:
        found = _of_sample(run, profiles, names)
    for profile, rows in zip(profiles, found, strict=True):
        for row in rows:
            if not row["judged"] and not row["note"]:
                row["note"] = unjudged_note(profile, row["kernel"])
    return found


def _of_sample(run: Run, profiles: Sequence[Profile], names: list[str]) -> list[list[Verdict]]:
    found = [{name: Tally(name) for name in names} for _ in profiles]
    for number, sample in enumerate(references.samples(run)):
        if sample.kernel.name in names:
            is_right = sample.is_right
            others = sample[~is_right]
            for profile, tallies in zip(profiles, found, strict=True):
                tally = tallies[sample.kernel.name]
                if profile.may_reject_reference(sample.kernel.name):
                    tally.add(judge(profile, sample))
                    continue
                unjudged = _promises_nothing(profile, sample, run.input_set, number) & is_right
                tally.add_unseen(len(sample) - len(others), int(np.count_nonzero(unjudged)))
                if len(others):
                    tally.add(judge(profile, others))
    for (name, _), lanes in run.kernels.items():
        for tallies in found if name in names and name not in CATALOGUE else ():
            tallies[name].add_unseen(lanes, unjudged=lanes)
    return [[tally.row("sample") for tally in tallies.values()] for tallies in found]


def _promises_nothing(profile: Profile, sample: Sample, input_set: str, number: int) -> Mask:
    key = input_set, number, profile.rules_id(sample.kernel.name)
    if (packed := _promises.get(key)) is None:
        packed = np.packbits(judge(profile, replace(sample, out_bits=sample.right.bits)).unjudged)
        if len(_promises) >= _MOST_PROMISES:
            _promises.clear()
        _promises[key] = packed
    return np.unpackbits(packed, count=len(sample)).view(bool)


def _of_sweep(run: Run, profile: Profile, names: list[str]) -> list[Verdict]:
    current, older = {}, {}
    for stored in _stored(run):
        row = {column: stored[column] for column in SCHEMA.names}
        ids = profile.rules_id(row["kernel"]), profile.profile_id
        if _is_current(run, stored) and stored["profile_id"] in ids:
            # The note on an unjudged kernel names profiles, so it is written afresh.
            is_unjudged = row["verdict"] == "unjudged"
            current[row["kernel"]] = row | {"note": None} if is_unjudged else row
        elif stored["profile"] == profile.name:
            older[row["kernel"]] = row
    if current.keys() >= set(names):
        return [current[name] for name in names]
    statistics, lanes = sweep_facts.read(run, "sweep_stats"), Lanes.concat(list(run.batches()))
    return [
        current.get(name)
        or _reconciled(_from_stored_facts(run, profile, name, statistics, lanes), older.get(name))
        for name in names
    ]


def _from_stored_facts(
    run: Run, profile: Profile, name: str, statistics: pa.Table, lanes: Lanes
) -> Verdict:
    """What a sweep's statistics and kept lanes prove of one kernel."""
    whole, *parts = statistics.filter(pc.equal(statistics["kernel"], name)).to_pylist()
    its_lanes = lanes.only([name])
    kept = Sample.of(CATALOGUE[name], its_lanes.operand_bits, its_lanes.out_bits)
    if _has_current_oracle(run):
        tally, unproven = binades.from_statistics(profile, parts, kept)
        left, unproven_lanes = kept[binades.lie_in(kept, unproven)], sum(unproven.values())
    else:  # The statistics were measured against other references, so they prove nothing.
        tally, left, unproven_lanes = Tally(name), kept, whole["lanes"]
    tally.add(judge(profile, left))
    unseen = unproven_lanes - len(left)
    tally.add_unseen(unseen, unjudged=unseen)
    note = f"{unseen:,} lanes were not kept, and need `sweep --profile`"
    return tally.row("partial", note) if unseen else tally.row(whole["coverage"])


def _reconciled(today: Verdict, older: Verdict | None) -> Verdict:
    """Today's verdict if the stored facts settle it; otherwise the one that the sweep stored."""
    if older is None:
        return today
    # A failure with no violation is a device that gave other bits when it was run again.
    if older["verdict"] == "fail" and not older["violations"]:
        return today | {"verdict": "fail", "note": older["note"]}
    if today["coverage"] == "partial" and today["verdict"] != "fail":
        return _marked_as_older(older)
    if not today["judged"]:  # Its note will say why, which matters more.
        return today
    history = f"judged again from what is stored; under older rules it was {older['verdict']}"
    return today | {"note": "; ".join(filter(None, [today["note"], history]))}


def _marked_as_older(row: Verdict) -> Verdict:
    """Its coverage becomes `partial`, so that no gate takes an old pass for a pass today."""
    note = f"{OLDER_RULES}: run `sweep --profile` again for today's verdict"
    return row | {"coverage": "partial", "note": "; ".join(filter(None, [note, row["note"]]))}


def _stored(run: Run) -> list[Verdict]:
    """What a sweep found while it had its device, with the columns `profile` and `profile_id`."""
    if "sweep_verdicts" not in run.files:
        return []
    return list(sweep_facts.read(run, "sweep_verdicts").to_pylist())


def _is_current(run: Run, stored: Verdict) -> bool:
    stored_id = stored["profile_id"]
    is_current = rules_ids.has_current_versions if ":" in stored_id else is_by_current_rules
    return _has_current_oracle(run) and is_current(stored_id)


def _has_current_oracle(run: Run) -> bool:
    return run.sweep is not None and run.sweep.oracle_version == oracle.VERSION
