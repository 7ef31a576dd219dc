"""`report`: write one HTML page for a run, or for the whole warehouse."""

from datetime import timedelta
from pathlib import Path
from typing import Unpack

from ..analysis.check.run_check import Criteria
from ..analysis.error_limit import limit_or_profile
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..lanes.times import parse_duration
from ..query.run_names import Location, RunName, describe, opened, require_read_options
from ..reporting import page
from ..reporting.scope import Scope
from ..warehouse import Facts, Run, Warehouse
from ..warehouse.output_files import output_file
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA


def report(
    run: RunName | None = None,
    output: Location = "report.html",
    *,
    silent_after: str | float | None = None,
    profile: Location = None,
    max_ulp: float | None = None,
    max_error: float | None = None,
    known_failures: Location = None,
    allow_rejects: bool = False,
    allow_unknown_kernels: bool = False,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Path:
    """Write a page that opens offline, and return its path. With no `run`, it shows every run.

    The profile, known failures and `silent_after` are as for `status`.
    """
    require_read_options(reading)
    rules = limit_or_profile(profile, max_ulp, max_error)
    criteria = Criteria(rules, known_failures, allow_rejects, allow_unknown_kernels)
    if run is None:
        return report_of_warehouse(output, criteria, silent_after, warehouse)
    if silent_after is not None:
        raise InputError("--silent-after is for the report of a whole warehouse, not of one run")
    criteria.validate()
    path = Path(output or "")
    with (
        output_file(path, [run, profile, known_failures]) as draft,
        opened(run, warehouse, **reading) as subject,
    ):
        if subject.provenance.kind != "device" or subject.retired:
            raise InputError("a report cannot show a reference or a retired run")
        facts = Facts.of(Warehouse(subject.root))
        name, options = subject.run_id, [_option_for(facts.warehouse)]
        if not facts.has_run(subject.run_id):  # A file's run is in a temporary warehouse.
            facts.publish([subject.to_fact()])
            name, options = _naming(run, subject, reading, warehouse)
        scope = Scope(SCHEMA, facts, criteria.from_any_folder(), options, None, subject, name)
        _write(draft, page.html(scope, describe(run, subject)))
    return path


def report_of_warehouse(
    output: Location, criteria: Criteria, silent_after: str | float | None, warehouse: Location
) -> Path:
    criteria.validate()
    limit = None if silent_after is None else timedelta(seconds=parse_duration(silent_after))

    def html(facts: Facts) -> str:
        options = [_option_for(facts.warehouse)]
        scope = Scope(SCHEMA, facts, criteria.from_any_folder(), options, limit)
        return page.html(scope, "the whole warehouse")

    path = Path(output or "")
    with output_file(path, [criteria.profile, criteria.known_failures]) as draft:
        _write(draft, read_beside_purges(Warehouse.existing(warehouse), html))
    return path


def _option_for(warehouse: Warehouse) -> str:
    return f"--warehouse={warehouse.root.absolute()}"


def _naming(
    given: RunName, run: Run, reading: ReadOptions, warehouse: Location
) -> tuple[str, list[str]]:
    """The name and the options by which a command can read a run again that is not stored."""
    stated = {"values": reading.get("values"), "encoding": reading.get("encoding")}
    stated["dtype"] = run.dtype.name if reading.get("dtype") else None
    options = [f"--{name}={value}" for name, value in stated.items() if value]
    options += ["--round-float64"] * reading.get("round_float64", False)
    options += ["--empty-is-nan"] * reading.get("empty_is_nan", False)
    options += [f"--define={name}={text}" for name, text in run.provenance.definitions]
    if isinstance(given, Run):
        return given.run_id, [*options, _option_for(Warehouse(given.root))]
    if Path(given).is_file():
        return str(Path(given).absolute()), options
    if given == "-" or Path(given).exists():  # A pipe cannot be read twice.
        return "YOUR_FILE", options
    return str(given), [*options, _option_for(Warehouse.at(warehouse))]


def _write(draft: Path, html: str) -> None:
    draft.write_text(html, encoding="utf-8", errors="backslashreplace")
