"""A stored run's verdicts under a profile. No device is needed."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator

import pyarrow as pa

from ... import arrow_compute as pc
from ...catalogue.inputs.sample import has_few_inputs
from ...lanes import Lanes
from ...oracle import Sample
from ...warehouse import Run, sweep_facts
from ...warehouse.run_batches import RunBatch
from ..completeness import OLDER_RULES, UNKNOWN_KERNEL
from ..coverage import coverages
from . import SCHEMA, SHIPPED, Profile, Tally, Verdict, binades, judge, load_profile, rules_ids
from .limit_verdicts import from_maxima, with_overflow_notes
from .outputs.unjudged_notes import with_note
from .profiles.files import variant_of
from .profiles.selection import fitting_names
from .sample_verdicts import sample_tallies


def verdicts(run: Run, profile: Profile, kernels: Collection[str] | None = None) -> list[Verdict]:
    """A row for each of the run's kernels, or for those named, in the run's order."""
    names = [name for name in run.arities if kernels is None or name in kernels]
    if run.sweep:
        rows = _of_sweep(run, profile, names)
    else:
        batch = RunBatch([run])
        (tallies,), (coverage,) = sample_tallies(batch, [[profile]], names), coverages(batch)
        if profile.limit and profile.limit.within:
            coverage = {name: c.replace("exhaustive", "range") for name, c in coverage.items()}
        rows = [tally.row(coverage[tally.name]) for tally in tallies.values()]
    rows = _with_notes(run, profile, rows)
    return with_overflow_notes(run, profile.limit, rows) if profile.limit else rows


def usual_settings(run: Run) -> Hashable:
    """All that `usual_for_samples` takes from a run, apart from its lanes."""
    return tuple(fitting_names(run.provenance)), variant_of(run.provenance)


def usual_for_samples(batch: RunBatch) -> Iterator[pa.Table]:
    """Each run's rows of the `verdicts` table."""
    profiles = [
        [load_profile(name, run.provenance) for name in fitting_names(run.provenance)]
        for run in batch.runs
    ]
    found = zip(sample_tallies(batch, profiles), batch.once(coverages), strict=True)
    for run, its_profiles, (tallies, coverage) in zip(batch.runs, profiles, found, strict=True):
        rows = []
        for profile in its_profiles:
            its_rows = [tallies[profile.rules_id(name)].row(coverage[name]) for name in run.arities]
            rows += _as_stored(run, profile, its_rows)
        yield pa.Table.from_pylist(rows, sweep_facts.VERDICTS)


def usual_for_sweep(run: Run) -> pa.Table:
    """A sweep's rows of the `verdicts` table."""
    stored = _stored(run)
    swept_with = [row["profile"] for row in stored if row["profile"] in SHIPPED]
    names = dict.fromkeys([*fitting_names(run.provenance), *swept_with])
    # A user's own profile cannot be applied again here, because only its verdicts are stored.
    rows = [
        row if _has_current_versions(run, row) else _marked_as_older(row)
        for row in stored
        if row["profile"] not in names
    ]
    for profile in (load_profile(name, run.provenance) for name in names):
        rows += _as_stored(run, profile, _of_sweep(run, profile, [*run.arities]))
    return pa.Table.from_pylist(rows, sweep_facts.VERDICTS)


def _as_stored(run: Run, profile: Profile, rows: list[Verdict]) -> list[Verdict]:
    return [row | profile.columns_for(row["kernel"]) for row in _with_notes(run, profile, rows)]


def _with_notes(run: Run, profile: Profile, rows: list[Verdict]) -> list[Verdict]:
    known = run.known_kernels
    return [
        with_note(profile, row) if row["kernel"] in known else row | {"note": UNKNOWN_KERNEL}
        for row in rows
    ]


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
    swept = _swept_lanes(run)
    return [_with_all_lanes(current[name], swept[name]) for name in names]


def _swept_lanes(run: Run) -> Counter[str]:
    """The number of lanes in the blocks of each kernel that may lack some references."""
    swept, known = Counter[str](), run.known_kernels
    if partly := {name for name, kernel in known.items() if kernel.expression or kernel.defined}:
        blocks = sweep_facts.read(run, "sweep_blocks")
        for name, lanes in zip(
            *blocks.select(["kernel", "lanes"]).to_pydict().values(), strict=True
        ):
            swept[name] += lanes * (name in partly)
    return swept


def _with_all_lanes(row: Verdict, swept: int) -> Verdict:
    """Count the lanes with no reference, which are not in a sweep's statistics, as unjudged."""
    lacking = max(swept - row["lanes"], 0)
    return row | {"lanes": row["lanes"] + lacking, "unjudged": row["unjudged"] + lacking}


def _from_stored_facts(
    run: Run, profile: Profile, name: str, statistics: pa.Table, lanes: Lanes
) -> Verdict:
    """What a sweep's statistics and kept lanes prove about one kernel."""
    whole, *parts = statistics.filter(pc.equal(statistics["kernel"], name)).to_pylist()
    its_lanes = lanes.only([name])
    kept = Sample.of(run.known_kernels[name], its_lanes.operand_bits, its_lanes.out_bits)
    kept = kept[kept.right.defined]
    has_all_lanes = has_few_inputs(kept.kernel) and len(kept) >= whole["lanes"]
    if has_all_lanes:
        tally, left, unproven_lanes = Tally(name), kept, len(kept)
    elif run.has_current_oracle(name):
        if profile.limit:
            return from_maxima(profile, [whole, *parts], kept)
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
