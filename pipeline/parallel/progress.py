"""A progress bar on standard error, for a person who is watching, or word to a parent process."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from . import child

Item = TypeVar("Item")
Advance = Callable[[str, int], None]


@contextmanager
def progress(total: int, done: int = 0) -> Iterator[Advance]:
    """A function to call with what is being worked on and how many more units are done."""
    if child.has_parent():
        yield _reporter(total, done)
        return
    # A terminal has room for one bar at a time, which is the main thread's.
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield lambda label, units: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda label, units: bar.update(task, description=label, advance=units)


def _reporter(total: int, done: int) -> Advance:
    def advance(label: str, units: int) -> None:
        nonlocal done
        done += units
        child.report(label, done / max(total, 1))

    advance("", 0)  # Compiling is over, which is progress too.
    return advance


def watched(items: Sequence[Item], label: str) -> Iterator[Item]:
    """The items, under a bar that counts them."""
    if len(items) < 2:
        yield from items
        return
    with progress(len(items)) as advance:
        advance(label, 0)
        for item in items:
            yield item
            advance(label, 1)
