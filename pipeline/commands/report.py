"""`report`: write one HTML page for a run, or for the whole warehouse."""

from functools import partial
from pathlib import Path
from typing import Unpack

from ..corpus import ReadOptions
from ..exceptions import InputError
from ..query.run_names import Location, RunName, describe, opened, require_read_options
from ..reporting import page
from ..warehouse import Facts, Warehouse
from ..warehouse.output_files import output_file
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA


def report(
    run: RunName | None = None,
    output: Location = "report.html",
    *,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Path:
    """Write a page that opens offline, and return its path. With no `run`, it shows every run."""
    require_read_options(reading)
    path = Path(output or "")
    with output_file(path, [run]) as draft:
        if run is None:
            render = partial(page.html, SCHEMA, run_ids=None, title="the whole warehouse")
            html = read_beside_purges(Warehouse.existing(warehouse), render)
        else:
            with opened(run, warehouse, **reading) as subject:
                if subject.provenance.kind != "device" or subject.retired:
                    raise InputError("a report cannot show a reference or a retired run")
                facts = Facts.of(Warehouse(subject.root))
                if not facts.has_run(subject.run_id):  # A file's run is in a temporary warehouse.
                    facts.publish([subject.to_fact()])
                html = page.html(SCHEMA, facts, [subject.run_id], describe(run, subject))
        draft.write_text(html, encoding="utf-8", errors="backslashreplace")
    return path
