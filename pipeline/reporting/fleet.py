"""The latest runs, and the rows of `status` and `history regressions`, as the page shows them."""

from collections import Counter
from contextlib import suppress

from ..fleet.history import HistoryQuery, NothingCompared
from ..fleet.status.rows import StatusRow, status_of_one, status_rows
from ..fleet.timelines import timelines_of
from ..lanes.times import moment_text
from ..query.run_filters import RunFilters
from . import replay
from .scope import KernelsByRun, Row, Scope, label

#: Older changes are only counted, which keeps the page small.
_MAX_CHANGES = 5000
_CHANGE_COLUMNS = (
    "hosts", "kernel", "verdict", "previous_driver", "driver", "common", "changed", "worse",
    "better", "lost", "max_ulp_before", "max_ulp_after", "new_incomparable", "inputs",
    "outputs_before", "outputs_after", "previous_run_id", "run_id", "is_in_parts",
)  # fmt: skip


def latest(scope: Scope) -> KernelsByRun:
    """Each kernel of a timeline is from the last capture that has it or failed to run it.

    Several runs of one capture may have it, and then all count. The newest run comes first.
    """
    runs = [scope.only] if scope.only else scope.facts.runs()
    found = []
    for timeline in timelines_of(run for run in runs if run.provenance.kind == "device"):
        seen: set[str] = set()
        for capture in reversed(timeline.captures):
            unseen = [(run, {*run.arities, *run.failures} - seen) for run in reversed(capture.runs)]
            found += [(capture.time, run.run_id, kernels) for run, kernels in unseen if kernels]
            seen.update(*(kernels for _, kernels in unseen))
    found.sort(key=lambda each: each[0], reverse=True)
    return {run_id: kernels for _, run_id, kernels in found}


def status(scope: Scope) -> list[Row]:
    if scope.only:
        row = status_of_one(scope.schema, scope.facts, scope.only, scope.criteria)
        return [_status_row(scope, row)]
    rows = status_rows(scope.schema, scope.facts, RunFilters(), scope.criteria, scope.silent_after)
    return [_status_row(scope, row) for row in rows]


def _status_row(scope: Scope, row: StatusRow) -> Row:
    return {
        "timeline": label(row.device, row.variant, row.host),
        "state": row.state,
        "since": moment_text(row.since) if row.since else None,
        "last_seen": moment_text(row.last.time) if row.last else None,
        "driver": row.last.driver if row.last else None,
        "profile": row.profile,
        "evidence": [problem.evidence for problem in row.problems],
        "command": replay.command(scope, row.problems[0].command) if row.problems else None,
    }


def regressions(scope: Scope) -> list[Row]:
    """Newest first. There are none if no timeline has two runs."""
    if scope.only is None:
        with suppress(NothingCompared):
            query = HistoryQuery("regressions", RunFilters(), None, None, ())
            rows = query.answer(scope.schema, scope.facts)
            newest_first = rows.sort("time", descending=True, maintain_order=True).to_dicts()
            return [row | {"is_in_parts": _is_in_parts(scope, row)} for row in newest_first]
    return []


def _is_in_parts(scope: Scope, change: Row) -> bool:
    """Whether a change counts more inputs than one of the two runs that it names has lanes."""
    sides = (change["previous_run_id"], change["lost"]), (change["run_id"], change["gained"])
    for run_id, unshared in sides:
        run = scope.run(run_id)
        lanes = sum(count for (name, _), count in run.kernels.items() if name == change["kernel"])
        if not run.sweep and lanes < change["common"] + unshared:
            return True
    return False


def histories(timelines: list[Row], regression_rows: list[Row]) -> list[Row]:
    """An entry for each device and variant that some host has run twice, with its changes."""
    found: dict[tuple[str | None, str], Row] = {}
    for timeline in (each for each in timelines if each["runs"] > 1):
        key = timeline["device"], timeline["variant"]
        empty: Row = {"timelines": [], "runs": 0, "drivers": [], "verdicts": Counter()}
        entry = found.setdefault(key, empty | {"label": label(*key, None), "changes": []})
        entry["timelines"].append(label(*key, timeline["host"]))
        entry["runs"] += timeline["runs"]
        entry["drivers"] = [*dict.fromkeys([*entry["drivers"], *timeline["drivers"]])]
    for number, row in enumerate(regression_rows):
        key = row["device"], row["variant"]
        found[key]["verdicts"][row["verdict"]] += 1
        if number < _MAX_CHANGES:
            found[key]["changes"].append(
                {name: row[name] for name in _CHANGE_COLUMNS}
                | {"time": moment_text(row["time"])}
                | {"timelines": [label(*key, host) for host in row["hosts"] or [None]]}
            )
    return sorted(
        found.values(), key=lambda each: not {"regression", "mixed"} & {*each["verdicts"]}
    )
