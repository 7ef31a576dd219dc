"""A result is one kernel of one run: its largest error, its worst lanes and its verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from ..analysis.check import OLDER_RULES
from ..analysis.check.many_runs import check_each
from ..catalogue import Kernel
from ..lanes.batch import OPERAND_COLUMNS
from ..warehouse import Run
from .curves import Limits
from .scope import KernelsByRun, Row, Scope, in_groups

_Key = tuple[str, str]
_ASKED = pa.schema(
    [
        *((name, pa.string()) for name in ("run_id", "kernel", "role")),
        *((name, pa.uint32()) for name in OPERAND_COLUMNS),
    ]
)
_WITHOUT_LANES: Row = {
    "coverage": "none", "error": None, "incomparable": 0, "classes": [], "lanes": [],
    "verdicts": [],
}  # fmt: skip


def results(
    scope: Scope, wanted: KernelsByRun, limits: Limits
) -> Iterator[tuple[Run, Kernel, Row]]:
    """Each result with its run and its kernel. Kernels that are unknown have none."""
    for some in in_groups(wanted):
        runs = {run_id: scope.run(run_id) for run_id in some}
        rows = list(scope.rows_for("results", some))
        outputs, verdicts = _outputs(scope, rows), _verdicts(scope, some, [*runs.values()])
        for row in rows:
            run, name = runs[row["run_id"]], row["kernel"]
            its_verdicts = verdicts[run.run_id, name].values()
            result = {
                "coverage": row["coverage"] or ("sweep" if run.sweep else "sample"),
                "error": row["max_error"] and _shortened(row["max_error"]),
                "incomparable": row["incomparable"] or 0,
                "classes": row["classes"],
                "lanes": [*_lanes(row, outputs[run.run_id, name]), *_violations(its_verdicts)],
                "verdicts": [_packed(each, limits.number(run, each)) for each in its_verdicts],
            }
            yield run, run.known_kernels[name], result
        for run in runs.values():
            for name, reason in run.failures.items():
                if name in some[run.run_id] and (kernel := run.catalogue.find(name)):
                    yield run, kernel, _WITHOUT_LANES | {"failure": reason}


def _shortened(error: float) -> float:
    """Five digits, unless they would hide that an error is over a limit such as 0.5."""
    short = float(f"{error:.5g}")
    return error if (2 * short).is_integer() and short < error < 1e4 else short


def _verdicts(scope: Scope, wanted: KernelsByRun, runs: list[Run]) -> dict[_Key, dict[str, Row]]:
    """By profile. A run's own profile is judged by `check`, so known failures count."""
    found: dict[_Key, dict[str, Row]] = defaultdict(dict)
    for row in scope.rows_for("verdicts", wanted):
        found[row["run_id"], row["kernel"]][row["profile"]] = row
    judged = [run for run in runs if scope.criteria.profile_name(run)]
    checks = check_each(scope.schema, scope.facts, judged, scope.criteria)
    for run, check in zip(judged, checks, strict=True):
        for row in check.rows.to_dicts():
            own = {"profile": check.profile, "is_own": True}
            found[run.run_id, row["kernel"]][str(check.profile)] = row | own
    return found


def _packed(verdict: Row, limit: int | None) -> list[Any]:
    """`unpackedVerdict` in assets/verdicts.js gives these their names."""
    mark, note = verdict["verdict"], verdict["note"]
    # The note on a pass says what the pass does not show.
    has_caveat = note or verdict["unjudged"] or verdict["badly_wrong"]
    if str(note).startswith(OLDER_RULES):
        mark = f"older_{mark}"
    elif mark == "pass" and (has_caveat or verdict["coverage"] == "partial"):
        mark = "partial"
    counts = (verdict[name] for name in ("judged", "unjudged", "violations", "badly_wrong"))
    return [verdict["profile"], int("is_own" in verdict), mark, *counts, limit, note]


def _outputs(scope: Scope, rows: list[Row]) -> dict[_Key, dict[str, list[int]]]:
    """By role, the output and reference of lanes for which the statistics hold only the inputs."""
    asked: list[Row] = []
    for row in rows:
        inputs_by_role = {"incomparable": row["incomparable_inputs"]}
        if row["diverged"] and row["max_error_inputs"] != row["worst_inputs"]:
            inputs_by_role["error"] = row["max_error_inputs"]
        asked += [
            {"run_id": row["run_id"], "kernel": row["kernel"], "role": role}
            | dict(zip(OPERAND_COLUMNS, [*inputs, 0, 0], strict=False))
            for role, inputs in inputs_by_role.items()
            if inputs
        ]
    found: dict[_Key, dict[str, list[int]]] = defaultdict(dict)
    if run_ids := {each["run_id"] for each in asked}:
        table = pa.Table.from_pylist(asked, _ASKED)
        for row in scope.rows("outputs", run_ids, joins_lanes=True, asked=table):
            found[row["run_id"], row["kernel"]][row["role"]] = [row["output"], row["reference"]]
    return found


def _lanes(row: Row, outputs: dict[str, list[int]]) -> Iterator[list[Any]]:
    """A lane is its role, inputs, output and reference."""
    unknown = [None, None]
    if row["diverged"] and row["max_error_inputs"] == row["worst_inputs"]:
        yield ["the largest error", *_worst_lane(row)]
    elif row["diverged"]:
        yield ["the largest error", row["max_error_inputs"], *outputs.get("error", unknown)]
        yield ["the most steps from the reference", *_worst_lane(row)]
    if row["incomparable"]:
        inputs = row["incomparable_inputs"]
        yield ["a NaN against a number", inputs, *outputs.get("incomparable", unknown)]


def _violations(verdicts: Iterable[Row]) -> Iterator[list[Any]]:
    profiles: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for row in (row for row in verdicts if row["worst_inputs"]):
        profiles[_worst_lane(row)].append(row["profile"])
    for lane, names in profiles.items():
        yield [f"violates {', '.join(names)}", *lane]


def _worst_lane(row: Row) -> tuple[Any, ...]:
    return tuple(row["worst_inputs"]), row["worst_output"], row["worst_reference"]
