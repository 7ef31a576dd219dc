"""Doing a job on the device that `--device` names, or on all, and printing what comes of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pyarrow as pa

from ..backends.cluster_devices import is_all
from ..commands.on_all_devices import on_all_devices, on_one_device
from ..exceptions import SystemFailure
from ..query.run_names import describe
from ..warehouse import Run
from .options import Format
from .output import print_heading, print_rows
from .tables import print_stats
from .verdict_tables import conclusion, print_verdicts

if TYPE_CHECKING:
    from ..commands.sweep import Sweep

Result = TypeVar("Result")


@dataclass(frozen=True)
class Results(Generic[Result]):
    done: Sequence[Result]
    of_all: bool = False
    #: The devices and backends that failed. Each has been reported already.
    failed: Sequence[str] = ()

    def require_complete(self, runs: Iterable[Run]) -> None:
        lacking = [
            ", ".join(run.failures) + (f" on {run.provenance.device}" if self.of_all else "")
            for run in runs
            if run.failures
        ]
        if failures := "; ".join([*self.failed, *lacking]):
            stored = "the rest is stored" if self.of_all else "the run is stored"
            raise SystemFailure(f"{stored}, but these failed: {failures}")


def perform(
    job: Callable[..., Result],
    device: str | None,
    timeout: float | None,
    cluster: str | None = None,
    /,
    **options: Any,
) -> Results[Result]:
    """At least one result."""
    if cluster is not None:
        options |= {"cluster": cluster, "device": device}
    elif not is_all(device):
        return Results([on_one_device(job, device, timeout, **options)])
    if timeout is not None:
        options["timeout"] = timeout
    attempts = on_all_devices(job, **options)
    unlisted = (f"the {name} backend" if cluster is None else name for name in attempts.unlisted)
    failed = [*map(str, attempts.failed), *unlisted]
    if not attempts.done:
        raise SystemFailure(f"nothing is stored, as these failed: {'; '.join(failed)}")
    return Results(list(attempts.done.values()), of_all=True, failed=failed)


@dataclass(frozen=True)
class Map:
    """One run's statistics, and the lines above and below them."""

    run: Run
    rows: pa.Table
    heading: Sequence[str]
    footing: Sequence[str] = ()


def print_maps(maps: Sequence[Map], form: Format, *, name_devices: bool) -> None:
    """A table for each. JSON and CSV must stay one table, so there each row names its device."""
    if name_devices and form is not Format.TABLE:
        for each in maps:
            print_heading([*each.heading, *each.footing], form)
        print_rows(pa.concat_tables(map(_with_device, maps), promote_options="permissive"), form)
        return
    for each in maps:
        if each is not maps[0]:
            print()
        print_stats(each.rows, each.heading, form)
        print_heading(each.footing, form)


def print_gates(results: Results["Sweep"], form: Format) -> None:
    """The verdicts of sweeps that had a profile."""
    maps = []
    for swept in results.done:
        heading = describe(swept.run, swept.run), str(swept.profile)
        if results.of_all and form is not Format.TABLE:
            footing = [conclusion(swept.verdicts, swept.objections)]
            maps.append(Map(swept.run, swept.verdicts, heading, footing))
        else:
            print_heading([""], form)
            print_verdicts(swept.verdicts, *heading, swept.objections, form, swept.skipped)
    if maps:
        print_maps(maps, form, name_devices=True)


def _with_device(each: Map) -> pa.Table:
    stated, rows = each.run.provenance, each.rows
    leading = {"run_id": each.run.run_id, "backend": stated.backend, "device": stated.device}
    for position, (name, value) in enumerate(leading.items()):
        rows = rows.add_column(position, name, pa.repeat(value, len(rows)))
    return rows
