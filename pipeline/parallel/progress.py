"""Showing progress: as a bar on a terminal, or from a child process as reports to its parent."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from . import child

Item = TypeVar("Item")
#: Called with a label and the number of units just finished.
Progress = Callable[[str, float], None]


@contextmanager
def progress(total: int, done: int = 0) -> Iterator[Progress]:
    """Show the progress of `total` units of work."""
    if child.has_parent():
        yield _reporter(total, done)
        return
    # A terminal has room for one bar at a time, so only the main thread shows one.
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield lambda label, units: None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda label, units: bar.update(task, description=label, advance=units)


def _reporter(total: int, done: float) -> Progress:
    def advance(label: str, units: float) -> None:
        nonlocal done
        done += units
        child.report(label, done / max(total, 1))

    advance("", 0)  # Whatever came before, such as compiling, counts as progress too.
    return advance


def with_progress(items: Sequence[Item], label: str) -> Iterator[Item]:
    """Yield the items, and show how many are done."""
    if len(items) < 2:
        yield from items
        return
    with progress(len(items)) as advance:
        advance(label, 0)
        for item in items:
            yield item
            advance(label, 1)


def call_in_child(job: Callable[[], Item], timeout_s: float, *, echoes: bool = False) -> Item:
    """Call a function in a child process, and show its progress here."""
    with progress(total=1) as advance, child.Child(echoes=echoes) as process:
        shown = 0.0

        def show(label: str, fraction: float) -> None:
            nonlocal shown
            advance(label, fraction - shown)
            shown = fraction

        return process.call(job, timeout_s=timeout_s, watcher=show)
