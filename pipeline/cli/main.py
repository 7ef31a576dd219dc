"""The `ulpmap` command and its aliases."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ..exceptions import SystemFailure, UlpmapError
from ..parallel.termination import tidy_termination
from . import admission_commands as admission
from . import data_commands as data
from . import device_commands as device
from . import fixtures as routine
from . import page_commands as page
from . import query_commands as query
from . import upkeep_commands as upkeep
from . import verdict_commands as verdict
from .messages import show_messages
from .parsing import Command

_BROKEN_PIPE = 141

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    device.run, device.sweep, device.capture, device.devices, device.kernels,
    data.stats, data.diff, data.ref, data.export, verdict.check, verdict.behaviour,
    routine.fixtures, admission.admit, admission.tune,
    upkeep.ingest, upkeep.refresh, upkeep.verify, upkeep.retire, upkeep.restore,
    query.runs, query.history, query.sql, page.report,
):  # fmt: skip
    app.command(cls=Command)(command)
# So that a negative operand is not taken for an option.
app.command(cls=Command, context_settings={"ignore_unknown_options": True})(page.explain)
app.add_typer(admission.cache, name="cache")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ulpmap {version('ulpmap')}")
        raise typer.Exit


@app.callback()
def _ulpmap(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Where a device is approximate, and by how much.

    Exit status: 0 done; 1 a comparison or check said no; 2 bad usage or input; 3 a device or the
    environment failed.
    """


def invoke(arguments: Sequence[str]) -> None:
    """Run one command line. Always ends in SystemExit."""
    log = show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names come from files, and may be in any script.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(list(arguments), prog_name="ulpmap")
    except SystemExit as ending:
        # typer ends with 1 when the reader has gone (`| head`), and here 1 is a verdict.
        if isinstance(ending.__context__, BrokenPipeError):
            sys.exit(_BROKEN_PIPE)
        raise
    except UlpmapError as error:
        log.error("%s", error)
        sys.exit(error.exit_status)
    except ModuleNotFoundError as error:
        log.error("this command needs the package %s, which is not installed", error.name)
        sys.exit(SystemFailure.exit_status)
    except (OSError, MemoryError) as error:
        log.error("%s", str(error) or "out of memory")
        sys.exit(SystemFailure.exit_status)


def main(*command: str) -> None:
    with tidy_termination():
        invoke([*command, *sys.argv[1:]])


def gpuref() -> None:
    main("ref")


def gpudiff() -> None:
    main("diff")


def gpustats() -> None:
    main("stats")
