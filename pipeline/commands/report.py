"""`report`: one HTML page for a run, or for the whole warehouse."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Unpack

import duckdb

from .. import reporting
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..query.run_names import Location, RunName, describe, opened, require_read_options, stored_run
from ..reporting.content import MOST_CURVES, Row
from ..warehouse import Facts, Warehouse, engine
from ..warehouse.output_files import output_file
from .sql import connected, failure_of

log = logging.getLogger(__name__)

_OF_RUNS = ("series", "cells", "verdicts", "steps", "changes", "behaviour")
_OF_ROUTINES = ("fixtures", "trials")


def report(
    run: RunName | None = None,
    output: Location = "report.html",
    *,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Path:
    """Write a page that opens offline, and give its path. With no run, it is of the warehouse."""
    require_read_options(reading)
    path = Path(output or "")
    with output_file(path, [run]) as draft:
        if run is None:
            page = _page(Facts.of(Warehouse.existing(warehouse)), None, "the whole warehouse")
        else:
            with opened(run, warehouse, **reading) as subject:
                if subject.provenance.kind != "device" or subject.retired:
                    raise InputError("a report shows devices, and no reference or retired run")
                facts = Facts.of(Warehouse(subject.root))
                if not facts.has_run(subject.run_id):  # A file, in a warehouse of its own.
                    facts.publish([subject.to_fact()])
                page = _page(facts, [subject.run_id], describe(run, subject))
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
    return path


def _page(facts: Facts, run_ids: Collection[str] | None, title: str) -> str:
    statements = engine.statements("report")
    if run_ids:  # A page of one run has no fixtures or trials, so their files are not needed.
        statements = {name: text for name, text in statements.items() if name not in _OF_ROUTINES}
    query = "\n".join(statements.values())
    try:
        with connected(facts, query, run_ids) as connection:

            def rows(name: str, **parameters: object) -> Iterator[Row]:
                found = connection.sql(statements[name], params=parameters).to_arrow_reader(256)
                return (row for batch in found for row in batch.to_pylist())

            connection.execute("SET VARIABLE run_ids = ?", [run_ids])
            connection.execute(statements["latest"])
            found: dict[str, Any] = {name: list(rows(name)) for name in _OF_RUNS}
            found |= {name: [] if run_ids else list(rows(name)) for name in _OF_ROUTINES}
            if len(found["series"]) > MOST_CURVES:
                log.info("errors by binade are drawn for the %s newest devices", MOST_CURVES)
            curves = rows("curves", series=[row["series"] for row in found["series"][:MOST_CURVES]])
            shown = dict.fromkeys(cell["run_id"] for cell in found["cells"])
            stated = {run_id: stored_run(run_id, facts).provenance for run_id in shown}
            return reporting.render(
                reporting.Content(title, curves=curves, provenance=stated, **found)
            )
    except duckdb.Error as error:
        raise failure_of(error, facts) from None
