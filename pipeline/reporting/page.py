"""Run the queries in sql/report, and render their rows as one HTML page."""

import base64
import gzip
import json
import logging
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from importlib import resources
from typing import Any

from ..analysis.behaviour import TRAITS
from ..query.connections import connected
from ..query.run_names import stored_run
from ..warehouse import Facts, engine
from ..warehouse.tables import Schema
from . import charts, html_tables
from .content import Content, Row

log = logging.getLogger(__name__)

_RUN_QUERIES = ("series", "cells", "verdicts", "steps", "changes", "behaviour")
_ROUTINE_QUERIES = ("fixtures", "trials")
_SCRIPTS = (
    "page.js",
    "overview.js",
    "plots.js",
    "floats.js",
    "kernel.js",
    "routines.js",
    "start.js",
)
#: The curves of error by binade make up most of the file, so only this many series get them.
_MAX_CURVES = 100


def html(schema: Schema, facts: Facts, run_ids: Collection[str] | None, title: str) -> str:
    """The report of some runs, or of the whole warehouse if `run_ids` is None."""
    statements = engine.statements("report")
    if run_ids:  # Such a page shows no fixtures or trials, so their files need not be checked.
        statements = {name: sql for name, sql in statements.items() if name not in _ROUTINE_QUERIES}
    queries = "\n".join(statements.values())
    with connected(schema, facts, queries, run_ids, variables={"run_ids": run_ids}) as connection:

        def rows(name: str, **parameters: object) -> Iterator[Row]:
            batches = connection.sql(statements[name], params=parameters).to_arrow_reader(256)
            return (row for batch in batches for row in batch.to_pylist())

        connection.execute(statements["latest"])
        results: dict[str, Any] = {name: list(rows(name)) for name in _RUN_QUERIES}
        results |= {name: [] if run_ids else list(rows(name)) for name in _ROUTINE_QUERIES}
        series = [row["series"] for row in results["series"]]
        if len(series) > _MAX_CURVES:
            log.info("errors by binade are drawn only for the %s newest devices", _MAX_CURVES)
        curves = rows("curves", series=series[:_MAX_CURVES])
        shown = dict.fromkeys(row["run_id"] for row in (*results["cells"], *results["changes"]))
        provenance = {run_id: stored_run(run_id, facts).provenance for run_id in shown}
        return _render(Content(title, curves=curves, provenance=provenance, **results))


def _render(content: Content) -> str:
    import jinja2
    from plotly.offline import get_plotlyjs

    assets = resources.files(__package__) / "assets"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["error"] = html_tables.error_text
    return templates.get_template("report.html").render(
        content=content,
        made_at=datetime.now(UTC),
        grid=html_tables.grid(content),
        shades=html_tables.SHADES,
        histories=html_tables.histories(content),
        traits=TRAITS,
        behaviour=html_tables.behaviour(content),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script="\n".join((assets / name).read_text(encoding="utf-8") for name in _SCRIPTS),
        plotly=_packed(get_plotlyjs()),
        data=_packed(json.dumps(charts.data(content), separators=(",", ":"), allow_nan=False)),
    )


def _packed(text: str) -> str:
    """Gzip keeps the page small, and base64 has no character that is special in HTML."""
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
