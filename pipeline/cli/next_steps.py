"""Commands for the user to type next. Each must work as it is shown."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .options import Reading
from .output import print_sentences
from .wrapping import sentence_width


def reading_options(keywords: Mapping[str, Any]) -> list[str]:
    """The options that make another command find and read a RUN as this command did."""
    return [*_options({key: keywords[key] for key in Reading.__annotations__ if key in keywords})]


def warehouse_option(keywords: Mapping[str, Any]) -> list[str]:
    """$ULPMAP_WAREHOUSE is spelt out, since it may have been set for one command only."""
    folder = keywords.get("warehouse") or os.environ.get("ULPMAP_WAREHOUSE")
    return [*_options({"warehouse": folder})] if folder else []


def print_next_steps(steps: Sequence[tuple[Sequence[str], str]]) -> None:
    """Each step is a command's arguments and its purpose, which becomes a comment for the shell."""
    commands = [(shlex.join([*_program(), *arguments]), purpose) for arguments, purpose in steps]
    widest = max(len(command) for command, _ in commands)
    lines = [f"  {command:{widest}}  # {purpose}" for command, purpose in commands]
    if max(map(len, lines)) > min(sentence_width(sys.stdout), 100):
        lines = [x for command, purpose in commands for x in (f"  # {purpose}", f"  {command}")]
    print_sentences("Next:")
    print("\n".join(lines))


def _options(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        for each in value if isinstance(value, list) else [value]:
            yield "--" + key.replace("_", "-") + ("" if each is True else f"={each}")


def _program() -> list[str]:
    """After `make run`, the command is in `.venv/bin`, which is not on the PATH."""
    started, found = Path(sys.argv[0]), shutil.which("ulpmap")
    if started.name == "ulpmap" and not (found and started.exists() and started.samefile(found)):
        is_here = started.is_absolute() and started.parent.is_relative_to(Path.cwd())
        is_bare = started.parent == Path.cwd()
        return [str(started.relative_to(Path.cwd()) if is_here and not is_bare else started)]
    if started.parts[-1:] == ("__main__.py",) and not found:
        return [sys.executable, "-m", "ulpmap"]
    return ["ulpmap"]
