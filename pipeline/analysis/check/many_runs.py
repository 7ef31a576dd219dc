"""Checking many stored runs, from the table `verdicts` where it has their profile."""

from collections.abc import Iterator, Sequence

import polars as pl

from ...query.connections import connected
from ...query.run_names import describe
from ...warehouse import Facts, Run
from ...warehouse.tables import Schema
from . import SHIPPED, Verdict
from .run_check import Check, Criteria, check_run

_RUNS_AT_ONCE = 256
_QUERY = "FROM verdicts WHERE profile IN $profiles"


def check_each(
    schema: Schema,
    facts: Facts,
    runs: Sequence[Run],
    criteria: Criteria,
    kernels: Sequence[str] = (),
) -> Iterator[Check]:
    """A result for each run, in order. With no `kernels`, all of a run's kernels are judged."""
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        some = runs[start : start + _RUNS_AT_ONCE]
        stored = _stored_verdicts(schema, facts, some, criteria)
        for run in some:
            names = [*kernels] or [*dict.fromkeys([*run.arities, *run.failures])]
            verdicts = stored.get((run.run_id, criteria.profile_name(run)))
            yield check_run(run, describe(run, run), criteria, names, bool(kernels), None, verdicts)


def combined(runs: Sequence[Run], checks: Sequence[Check]) -> Check:
    """One result that passes only if each of these does. Its rows say which run they are of."""
    pairs = list(zip(runs, checks, strict=True))
    rows = (
        check.rows.select(
            pl.lit(run.run_id).alias("run_id"),
            *(pl.lit(getattr(run.provenance, n), pl.String).alias(n) for n in ("host", "device")),
            pl.lit(run.time).alias("time"),
            pl.all(),
        )
        for run, check in pairs
    )
    profiles = "; ".join(dict.fromkeys(check.sources[1] for check in checks))
    return Check(
        pl.concat(rows),
        (f"{len(runs):,} selected run(s)", profiles),
        tuple(f"run {run.run_id}: {text}" for run, check in pairs for text in check.objections),
        tuple(dict.fromkeys(name for check in checks for name in check.now_passing)),
        tuple(f"run {run.run_id}: {text}" for run, check in pairs for text in check.skipped),
        parts=tuple(pairs),
    )


def _stored_verdicts(
    schema: Schema, facts: Facts, runs: Sequence[Run], criteria: Criteria
) -> dict[tuple[str, str | None], list[Verdict]]:
    """By run and profile. A sweep is left out, since its verdict may be by a user's file."""
    profiles = {run.run_id: criteria.profile_name(run) for run in runs if not run.sweep}
    profiles = {run_id: name for run_id, name in profiles.items() if name in SHIPPED}
    found: dict[tuple[str, str | None], list[Verdict]] = {}
    if profiles:
        with connected(schema, facts, _QUERY, profiles) as connection:
            rows = connection.sql(_QUERY, params={"profiles": [*set(profiles.values())]})
            for row in rows.to_arrow_table().drop_columns("profile_id").to_pylist():
                found.setdefault((row.pop("run_id"), row.pop("profile")), []).append(row)
    return found
