"""A progress bar on standard error, for a person who is watching."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Advance = Callable[[str, int], None]


@contextmanager
def progress(total: int, done: int = 0) -> Iterator[Advance]:
    """A function to call with what is being worked on and how many more units are done."""
    if not sys.stderr.isatty():
        yield lambda label, units: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda label, units: bar.update(task, description=label, advance=units)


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
