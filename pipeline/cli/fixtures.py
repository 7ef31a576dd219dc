"""The options and the output of `ulpmap fixtures`."""

import logging
from pathlib import Path
from typing import Annotated, Unpack

from typer import Exit, Option

from ..exceptions import SystemFailure
from . import options as opt
from .options import Format

log = logging.getLogger(__name__)


class Options(opt.Common, total=False):
    routines: Annotated[
        list[str],
        Option(
            "--routine", metavar="NAME",
            help="Check only this routine, or module:object for one of your own. May be repeated.",
        ),
    ]  # fmt: skip
    library: Annotated[
        str,
        Option(
            metavar="NAME",
            help="builtin (the default), scipy, cublas, module:object, or a CBLAS library's path "
            "or name, such as libopenblas.so.0.",
        ),
    ]
    device: Annotated[
        str,
        Option(metavar="BACKEND[:NAME]", help="Where builtin or cublas runs. Default: the best."),
    ]
    options: Annotated[str, Option(metavar="TEXT", help="OpenCL build options for builtin.")]
    runs: Annotated[int, Option(metavar="N", help="Random cases per routine. Default: 100.")]
    seed: Annotated[int, Option(metavar="N", help="Seed of the random cases. Default: 0.")]
    subnormals: Annotated[bool, Option(help="Also draw values below 1e-3, down to the subnormals.")]
    case: Annotated[
        str, Option(metavar="TEXT", help="Run one case of one --routine, such as n=3,incx=-2.")
    ]
    thresholds: Annotated[
        str,
        Option(
            metavar="NAME",
            help="wgblas (the default), or blas for the bounds that hold for any order of summing.",
        ),
    ]
    known_failures: Annotated[
        Path, Option(metavar="FILE", help="A TOML file that lists the failures to expect.")
    ]
    timeout: Annotated[
        float,
        Option(metavar="SECONDS", help="Fail a case that takes longer than this. Default: 300."),
    ]


def command(
    no_store: Annotated[bool, Option("--no-store", help="Do not store the results.")] = False,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Check a library's BLAS routines on random and directed cases."""
    from ..commands.fixtures import fixtures
    from ..parallel import child
    from .layout import Narrowing
    from .output import print_heading, print_rows

    # A time limit makes `fixtures` use a child process, so a library cannot crash the command.
    has_own_routine = any(":" in name for name in keywords.get("routines", ()))
    if has_own_routine or keywords.get("library", "builtin") != "builtin":
        keywords.setdefault("timeout", child.TIMEOUT_S)
    done = fixtures(store=not no_store, **keywords)
    version = f" ({done.library_version})" if done.library_version else ""
    device = f" on {done.provenance}" if done.provenance.device else ""
    print_heading([f"{done.library}{version}{device}\n"], form)
    hidden = ["replay"] if "known_failures" in keywords else ["replay", "known"]
    rows = done.rows.drop_columns(hidden) if form is Format.TABLE else done.rows
    spare = ("runs", "directed", "metric", "threshold", "directed_worst")
    print_rows(rows, form, Narrowing(spare=spare), hide_empty=True)
    print_heading([f"\n{text}" for text in (*done.excused, *done.failures, done.summary)], form)
    if done.suite_id:
        log.info("stored as suite %s", done.suite_id)
    if done.crashes:
        raise SystemFailure("\n".join(f"{done.library} failed {crash}" for crash in done.crashes))
    if not done.passed:
        raise Exit(1)
