"""The `ulpmap` command and its aliases."""

import io
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Annotated

import typer

from ..exceptions import SystemFailure, UlpmapError
from ..parallel.termination import clean_exit_on_signals
from . import cache, explain
from .messages import show_messages
from .parsing import register

_BROKEN_PIPE = 141

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

#: In the order of `--help`. Each is the function `command` in the module of that name.
_COMMANDS = (
    "run", "sweep", "capture", "devices", "kernels",
    "stats", "diff", "ref", "export", "check", "behaviour",
    "fixtures", "admit", "tune",
    "ingest", "refresh", "sync", "verify", "retire", "restore", "purge",
    "status", "accept", "runs", "history", "sql", "report",
)  # fmt: skip
for name in _COMMANDS:
    register(app, name, import_module(f".{name}", __package__).command)
# So that a negative operand is not taken for an option.
register(app, "explain", explain.command, ignore_unknown_options=True)
app.add_typer(cache.app, name="cache")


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

    Exit status: 0 done; 1 a comparison or check failed; 2 bad usage or input; 3 a device or the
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
        # typer exits with 1 on a closed pipe (`| head`), but our 1 means that a gate failed.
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
    with clean_exit_on_signals():
        invoke([*command, *sys.argv[1:]])


gpuref, gpudiff, gpustats = (partial(main, name) for name in ("ref", "diff", "stats"))
