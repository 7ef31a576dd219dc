"""`accept`: let a change stand, so that `status` no longer shows it."""

from dataclasses import replace

from ..exceptions import InputError
from ..fleet.status import acceptances
from ..fleet.status.rows import status_rows
from ..fleet.status.table import Status
from ..query.run_filters import Labels, RunFilters
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse, index, log
from .schema import SCHEMA


def accept(
    *,
    reason: str,
    device: str | None = None,
    driver: str | None = None,
    host: str | None = None,
    labels: Labels = (),
    warehouse: Location = None,
) -> Status:
    """Accept the regressions, refused uploads and failed captures in these rows of `status`.

    The result has those rows as they were. Each one's last run becomes its baseline.
    """
    filters = RunFilters(device, driver, host, labels=labels, whole_words=True)
    if not reason.strip():
        raise InputError("expected a reason; found empty text")
    if not filters:
        raise InputError("say what to accept, with --host, --device, --driver or --label")
    facts, accepted = Facts.of(Warehouse.existing(warehouse)), []
    for row in status_rows(SCHEMA, facts, filters, None, None):
        problems = [p for p in row.problems if p.state == "regressed" or p.failure_id]
        if problems:
            failure_ids = [problem.failure_id for problem in problems if problem.failure_id]
            log.publish(facts.warehouse, [acceptances.new(row.host, row.last, failure_ids, reason)])
            accepted.append(replace(row, problems=problems))
    if not accepted:
        raise InputError(
            "nothing that fits those filters has regressed. A failing profile needs "
            "--known-failures, and a host that has gone needs `ulpmap retire`."
        )
    index.update(facts.warehouse)
    return Status.of(accepted, [])
