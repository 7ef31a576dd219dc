"""`status`: the state of each host, device and variant, and the lab's gate."""

import os
from collections.abc import Iterator
from datetime import timedelta

from ..analysis.check.outputs import junit_xml
from ..analysis.check.run_check import Criteria
from ..analysis.error_limit import limit_or_profile
from ..exceptions import InputError
from ..fleet.status.rows import status_rows
from ..fleet.status.table import Status
from ..lanes.times import parse_duration
from ..query.run_filters import Labels, RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA


def status(
    *,
    device: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    labels: Labels = (),
    silent_after: str | float | None = None,
    profile: Location = None,
    max_ulp: float | None = None,
    max_error: float | None = None,
    known_failures: Location = None,
    allow_rejects: bool = False,
    allow_unknown_kernels: bool = False,
    junit: Location = None,
    warehouse: Location = None,
) -> Status:
    """Find which hosts are failing, have regressed or are silent. It is true only if none is.

    The filters choose rows by their last run. The profile and known failures are as for `check`.
    """
    with junit_xml.reporting(junit, "status", "status", [profile, known_failures]) as write:
        rules = limit_or_profile(profile, max_ulp, max_error)
        criteria = Criteria(rules, known_failures, allow_rejects, allow_unknown_kernels)
        filters = RunFilters(device, driver, host, labels=labels)
        result = read_beside_purges(
            Warehouse.existing(warehouse),
            lambda facts: status_of(facts, filters, criteria, silent_after, warehouse),
        )
        if result.rows.is_empty():
            raise InputError("no run of a device fits. `ulpmap runs` lists the stored runs.")
        write([junit_xml.Suite("status", [*_cases(result)])])
    return result


def status_of(
    facts: Facts,
    filters: RunFilters,
    criteria: Criteria,
    silent_after: str | float | None,
    warehouse: Location,
) -> Status:
    criteria.validate()
    limit = None if silent_after is None else timedelta(seconds=parse_duration(silent_after))
    options = [] if warehouse is None else [f"--warehouse={os.fspath(warehouse)}"]
    return Status.of(status_rows(SCHEMA, facts, filters, criteria, limit), options)


def _cases(result: Status) -> Iterator[junit_xml.Case]:
    for row in result.rows.to_dicts():
        name = ", ".join(filter(None, [row["host"], row["device"], row["variant"]]))
        if row["state"] == "ok":
            yield junit_xml.Case(name, None, f"last run: {row['last_run_id']}")
        else:
            text = f"{row['state']}: {row['evidence']}\n{row['command']}"
            yield junit_xml.Case(name, "failure", text)
