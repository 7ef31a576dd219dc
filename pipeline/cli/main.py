"""The `ulpmap` command and its aliases."""

import gc
import io
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..exceptions import SystemFailure, UlpmapError
from ..parallel.termination import clean_exit_on_signals
from .messages import show_messages
from .parsing import register

_BROKEN_PIPE = 141

#: The sections of `--help`. Each command is defined in the module of its name.
TASKS = {
    "Measure a device": ("run", "sweep", "capture", "devices", "kernels"),
    "Judge and compare results": ("stats", "check", "diff", "explain", "report"),
    "Emulate a device": ("probe", "behaviour", "model"),
    "Test BLAS libraries and ML kernels": ("fixtures", "admit", "tune", "cache"),
    "Watch a fleet": ("ingest", "refresh", "status", "accept", "history"),
    "Read what is stored": ("runs", "sql", "export", "ref"),
    "Keep the warehouse": ("sync", "verify", "retire", "restore", "purge"),
}
_COMMANDS = tuple(name for names in TASKS.values() for name in names)


class _GroupedByTask(TyperGroup):
    """Lists the commands by task, each with the whole first sentence of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        widest = max(map(len, _COMMANDS))
        for task, names in TASKS.items():
            helps = {
                name: self.commands[name].help or "" for name in names if name in self.commands
            }
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(widest), first_sentence(text)) for name, text in helps.items()]
                )


def first_sentence(text: str) -> str:
    return " ".join(text.split()).split(". ")[0].rstrip(".") + "."


def application(names: Sequence[str] = _COMMANDS) -> typer.Typer:
    """The `ulpmap` command, with these commands beneath it."""
    app = typer.Typer(
        cls=_GroupedByTask,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_ulpmap)
    for name in names:
        module = import_module(f".{name}", __package__)
        if name == "cache":
            app.add_typer(module.app, name=name)
        elif name == "explain":  # So that a negative operand is not taken for an option.
            register(app, name, module.command, ignore_unknown_options=True)
        else:
            register(app, name, module.command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ulpmap {version('ulpmap')}")
        raise typer.Exit


def _ulpmap(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Where a device is approximate, and by how much.

    Start with `ulpmap run`. `ulpmap COMMAND --help` lists a command's options.

    Exit status: 0 done; 1 a comparison or check failed; 2 bad usage or input; 3 a device or the
    environment failed.
    """


def invoke(arguments: Sequence[str]) -> None:
    """Run one command line. Always ends in SystemExit."""
    log = show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names come from files, and may be in any script.
        sys.stdout.reconfigure(errors="backslashreplace")
    # typer is slow to prepare a command, so it gets only the one that is named, if any is.
    app = application([name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS)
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
    try:
        with clean_exit_on_signals():
            invoke([*command, *sys.argv[1:]])
    finally:
        gc.freeze()  # Otherwise Python searches every module for garbage as it exits.


gpuref, gpudiff, gpustats = (partial(main, name) for name in ("ref", "diff", "stats"))
