"""A stored run's verdicts under a profile. No device is needed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...catalogue import CATALOGUE
from ...floats import Mask
from ...lanes import Lanes
from ...oracle import Sample
from ...warehouse import Run, references, sweep_facts
from ..completeness import OLDER_RULES, UNKNOWN_KERNEL
from . import SCHEMA, SHIPPED, Profile, Tally, Verdict, binades, judge, load_profile, rules_ids
from .outputs.unjudged_notes import unjudged_note
from .profiles.selection import fitting_names

# Most lanes have the reference's bits, so the only question is whether they are judged at all.
# The answer is the same for every run with the same inputs, so it is cached, at one bit a lane.
_unjudged_masks: dict[tuple[str, int, str], NDArray[np.uint8]] = {}
_MOST_MASKS = 2048  # Each covers at most one block, which makes 32 MiB in all.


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
        row if _has_current_versions(run, row) else _marked_as_older(row)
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
    known = run.known_kernels
    for profile, rows in zip(profiles, found, strict=True):
        for row in rows:
            if row["kernel"] not in known:
                row["note"] = UNKNOWN_KERNEL
            elif not row["judged"] and not row["note"]:
                row["note"] = unjudged_note(profile, row["kernel"])
    return found


def _of_sample(run: Run, profiles: Sequence[Profile], names: list[str]) -> list[list[Verdict]]:
    found = [{name: Tally(name) for name in names} for _ in profiles]
    for block, sample in enumerate(references.samples(run)):
        if sample.kernel.name in names:
            is_right = sample.is_right
            others = sample[~is_right]
            for profile, tallies in zip(profiles, found, strict=True):
                tally = tallies[sample.kernel.name]
                if profile.may_reject_reference(sample.kernel.name):
                    tally.add(judge(profile, sample))
                    continue
                unjudged = _unjudged_if_right(profile, sample, run.input_set, block) & is_right
                tally.add_unseen(len(sample) - len(others), int(np.count_nonzero(unjudged)))
                if len(others):
                    tally.add(judge(profile, others))
    unknown = set(names) - run.known_kernels.keys()
    for (name, _), lanes in run.kernels.items():
        for tallies in found if name in unknown else ():
            tallies[name].add_unseen(lanes, unjudged=lanes)
    return [[tally.row("sample") for tally in tallies.values()] for tallies in found]


def _unjudged_if_right(profile: Profile, sample: Sample, input_set: str, block: int) -> Mask:
    """The lanes that would be unjudged if every output were the reference."""
    key = input_set, block, profile.rules_id(sample.kernel.name)
    if (packed := _unjudged_masks.get(key)) is None:
        packed = np.packbits(judge(profile, replace(sample, out_bits=sample.right.bits)).unjudged)
        if len(_unjudged_masks) >= _MOST_MASKS:
            _unjudged_masks.clear()
        _unjudged_masks[key] = packed
    return np.unpackbits(packed, count=len(sample)).view(bool)


def _of_sweep(run: Run, profile: Profile, names: list[str]) -> list[Verdict]:
    """Reuse each stored verdict whose rules are unchanged, and judge the other kernels again."""
    current, older = {}, {}
    for stored in _stored(run):
        name, row = stored["kernel"], {column: stored[column] for column in SCHEMA.names}
        if _has_current_versions(run, stored) and stored["profile_id"] == profile.rules_id(name):
            # The note on an unjudged kernel names other profiles, so it is written afresh.
            current[name] = row | {"note": None} if row["verdict"] == "unjudged" else row
        elif stored["profile"] == profile.name:
            older[name] = row
    if stale := [name for name in names if name not in current]:
        statistics, lanes = sweep_facts.read(run, "sweep_stats"), Lanes.concat(list(run.batches()))
        for name in stale:
            today = _from_stored_facts(run, profile, name, statistics, lanes)
            current[name] = _reconciled(today, older.get(name))
    return [current[name] for name in names]


def _from_stored_facts(
    run: Run, profile: Profile, name: str, statistics: pa.Table, lanes: Lanes
) -> Verdict:
    """What a sweep's statistics and kept lanes prove about one kernel."""
    whole, *parts = statistics.filter(pc.equal(statistics["kernel"], name)).to_pylist()
    its_lanes = lanes.only([name])
    kept = Sample.of(CATALOGUE[name], its_lanes.operand_bits, its_lanes.out_bits)
    if run.has_current_oracle(name):
        tally, unproven = binades.from_statistics(profile, parts, kept)
        left, unproven_lanes = kept[binades.lie_in(kept, unproven)], sum(unproven.values())
    else:  # The statistics were measured against another reference, so they prove nothing.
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
    # A failure with no violation means that the device gave other bits when it was run again.
    if older["verdict"] == "fail" and not older["violations"]:
        return today | {"verdict": "fail", "note": older["note"]}
    if today["coverage"] == "partial" and today["verdict"] != "fail":
        return _marked_as_older(older)
    if not today["judged"]:  # The note is needed to say why no lane was judged.
        return today
    history = f"judged again from what is stored; under older rules it was {older['verdict']}"
    return today | {"note": "; ".join(filter(None, [today["note"], history]))}


def _marked_as_older(row: Verdict) -> Verdict:
    """The coverage becomes `partial`, so that no gate takes an old pass for a pass today."""
    note = f"{OLDER_RULES}: run `sweep --profile` again for today's verdict"
    return row | {"coverage": "partial", "note": "; ".join(filter(None, [note, row["note"]]))}


def _stored(run: Run) -> list[Verdict]:
    """The verdicts that a sweep stored, with the columns `profile` and `profile_id`."""
    if "sweep_verdicts" not in run.files:
        return []
    return list(sweep_facts.read(run, "sweep_verdicts").to_pylist())


def _has_current_versions(run: Run, stored: Verdict) -> bool:
    is_current = rules_ids.has_current_versions(stored["profile_id"])
    return is_current and run.has_current_oracle(stored["kernel"])
