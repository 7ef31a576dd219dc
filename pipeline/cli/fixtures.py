"""The options and the output of `ulpmap fixtures`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..exceptions import SystemFailure
from . import options as opt
from .options import Format

log = logging.getLogger(__name__)

_Routines = Annotated[
    list[str] | None,
    Option(
        "--routine", metavar="NAME",
        help="Check only this routine, or module:object for one of your own. May be repeated.",
    ),
]  # fmt: skip
_Library = Annotated[
    str,
    Option(
        metavar="NAME", help="builtin, scipy, cublas, module:object, or a CBLAS library's path."
    ),
]
_Device = Annotated[
    str | None,
    Option(
        metavar="BACKEND[:NAME]", help="Where builtin or cublas runs. Default: the best device."
    ),
]
_Options = Annotated[str, Option(metavar="TEXT", help="OpenCL build options for builtin.")]
_Runs = Annotated[int | None, Option(metavar="N", help="Random cases per routine. Default: 100.")]
_Seed = Annotated[int | None, Option(metavar="N", help="Seed of the random cases. Default: 0.")]
_Subnormals = Annotated[
    bool, Option("--subnormals", help="Also draw values below 1e-3, down to the subnormals.")
]
_Case = Annotated[
    str | None, Option(metavar="TEXT", help="Run one case of one --routine, such as n=3,incx=-2.")
]
_Thresholds = Annotated[
    str,
    Option(
        metavar="NAME", help="wgblas, or blas for the bounds that hold for any order of summing."
    ),
]
_KnownFailures = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file that lists the failures to expect.")
]
_Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Fail a case that takes longer than this. Default: 300."),
]
_NoStore = Annotated[bool, Option("--no-store", help="Do not store the results.")]


def command(
    routines: _Routines = None,
    library: _Library = "builtin",
    device: _Device = None,
    options: _Options = "",
    runs: _Runs = None,
    seed: _Seed = None,
    subnormals: _Subnormals = False,
    case: _Case = None,
    thresholds: _Thresholds = "wgblas",
    known_failures: _KnownFailures = None,
    timeout: _Timeout = None,
    no_store: _NoStore = False,
    form: opt.OutputFormat = Format.TABLE,
    warehouse: opt.Warehouse = None,
) -> None:
    """Check a library's BLAS routines on random and directed cases."""
    from ..commands.fixtures import fixtures
    from ..parallel import child
    from .output import print_heading, print_rows

    # A time limit makes `fixtures` use a child process, so a library cannot crash the command.
    if timeout is None and (library != "builtin" or any(":" in name for name in routines or ())):
        timeout = child.TIMEOUT_S
    done = fixtures(
        routines=routines or (),
        library=library,
        device=device,
        options=options,
        runs=runs,
        seed=seed,
        subnormals=subnormals,
        case=case,
        thresholds=thresholds,
        known_failures=known_failures,
        timeout=timeout,
        store=not no_store,
        warehouse=warehouse,
    )
    version = f" ({done.library_version})" if done.library_version else ""
    device = f" on {done.provenance}" if done.provenance.device else ""
    print_heading([f"{done.library}{version}{device}\n"], form)
    hidden = ["replay"] if known_failures else ["replay", "known"]
    rows = done.rows.drop_columns(hidden) if form is Format.TABLE else done.rows
    print_rows(rows, form, hide_empty=True)
    print_heading([f"\n{text}" for text in (*done.excused, *done.failures, done.summary)], form)
    if done.suite_id:
        log.info("stored as suite %s", done.suite_id)
    if done.crashes:
        raise SystemFailure("\n".join(f"{done.library} failed {crash}" for crash in done.crashes))
    if not done.passed:
        raise Exit(1)
