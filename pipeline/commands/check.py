"""`check`: whether a run, or each of a selection of runs, is within a tolerance profile."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Unpack

from ..analysis.check import many_runs
from ..analysis.check.outputs import junit_xml
from ..analysis.check.run_check import Check, Criteria, check_run
from ..analysis.error_limit import limit_or_profile
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..fleet.timelines import timelines_of
from ..query.run_filters import Labels, RunFilters
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import Facts, Run, Warehouse
from ..warehouse.facts import LATEST
from ..wording import plural
from .schema import SCHEMA


def check(
    run: RunName | None = None,
    *,
    profile: Location = None,
    max_ulp: float | None = None,
    max_error: float | None = None,
    kernels: Sequence[str] = (),
    known_failures: Location = None,
    expect: RunName | None = None,
    allow_rejects: bool = False,
    allow_unknown_kernels: bool = False,
    junit: Location = None,
    device: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    labels: Labels = (),
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Check:
    """Judge each kernel by a shipped profile or a file. The default follows the run's language.

    `max_ulp` and `max_error` take the place of a profile, and limit those figures of `stats`.
    A kernel that lacks any of the lanes of `expect` fails. `junit` names an XML file to write.
    With the filters of `runs` and no `run`, every run that fits is judged. With the filters and
    `latest`, only the latest of those for each host, device and variant is.
    """
    name = run.run_id if isinstance(run, Run) else str(run or "the selected runs")
    with junit_xml.reporting(junit, "check", name, [run, expect, profile, known_failures]) as write:
        rules = limit_or_profile(profile, max_ulp, max_error)
        criteria = Criteria(rules, known_failures, allow_rejects, allow_unknown_kernels)
        if RunFilters(device, driver, host, (), labels, since, until):
            if run not in (None, LATEST) or expect is not None:
                raise InputError(
                    "filters such as --host cannot go with --expect, or with a run but `latest`"
                )
            filters = RunFilters(device, driver, host, kernels, labels, since, until)
            result = _check_selection(filters, run == LATEST, criteria, warehouse)
        elif run is None:
            raise InputError("expected a run, or filters such as --host; found neither")
        else:
            result = _check_one(run, expect, kernels, criteria, warehouse, reading)
        write(
            [junit_xml.suite_of(part) for _, part in result.parts] or [junit_xml.suite_of(result)]
        )
    return result


def _check_one(
    run: RunName,
    expect: RunName | None,
    kernels: Sequence[str],
    criteria: Criteria,
    warehouse: Location,
    reading: ReadOptions,
) -> Check:
    if run == expect == "-":
        raise InputError("only one of the two runs can come from standard input")
    with ExitStack() as stack:
        subject, *expected = (
            stack.enter_context(opened(each, warehouse, kernels=kernels, **reading))
            for each in (run, expect)
            if each is not None
        )
        if subject.provenance.kind != "device":
            raise InputError("expected a device's run; found a reference, which always passes")
        names = chosen_kernels(kernels, [subject, *expected], subject.failures)
        source, golden = describe(run, subject), next(iter(expected), None)
        return check_run(subject, source, criteria, names, bool(kernels), golden)


def _check_selection(
    filters: RunFilters, only_latest: bool, criteria: Criteria, warehouse: Location
) -> Check:
    facts = Facts.of(Warehouse.existing(warehouse))
    facts.require_all("run")
    runs = [run for run in filters.select(facts.all_runs) if run.provenance.kind == "device"]
    if only_latest:
        runs = [run for timeline in timelines_of(runs) for run in timeline.last.runs]
    if not runs:
        raise InputError("no run of a device fits those filters. `ulpmap runs` lists the runs.")
    if lacking := [run for run in runs if not criteria.profile_name(run)]:
        raise InputError(
            f"no default profile fits {plural(len(lacking), 'run')} of those, such as "
            f"{describe(lacking[0], lacking[0])}: give --profile or --max-ulp, or more filters"
        )
    kernels = chosen_kernels(filters.kernel_names, runs) if filters.kernels else []
    return many_runs.combined(runs, [*many_runs.check_each(SCHEMA, facts, runs, criteria, kernels)])
