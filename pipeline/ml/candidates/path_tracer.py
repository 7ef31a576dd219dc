"""A trace function that reports the strings and paths that a callable's own code handles.

No hook sees native code open a file, but the path has often been computed in Python.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from types import FrameType
from typing import Any

from .read_hooks import Listener

_PACKAGE = __name__.partition(".")[0]
#: A longer collection is assumed to be data, and is not searched for paths.
_MOST_ITEMS = 1000


@contextmanager
def tracing(own_folder: str, notify: Listener) -> Iterator[None]:
    """Trace this thread. The event is `returned` for a library's result, or else `handled`."""
    reported: set[object] = set()

    def report(event: str, values: Iterable[object]) -> None:
        for value in values:
            if issubclass(type(value), str | bytes | PurePath) and value not in reported:
                reported.add(value)
                notify(event, value)

    def is_own(frame: FrameType | None) -> bool:
        # Reading `f_code` would run the audit hooks for every call in the process.
        return frame is not None and str(frame.f_globals.get("__file__")).startswith(own_folder)

    def on_call(frame: FrameType, event: str, _: object) -> Any:
        if not (is_own(frame.f_back) or is_own(frame)) or _module(frame) == _PACKAGE:
            return None
        arguments = list(frame.f_locals.values())
        is_library = not is_own(frame) and _module(frame) not in sys.stdlib_module_names
        report("handled", _with_items(_with_items(arguments)) if is_library else arguments)
        frame.f_trace_lines = False
        return in_library if is_library else in_python

    def in_library(frame: FrameType, event: str, result: object) -> Any:
        if event == "return":
            report("returned", [result])
        return in_library

    def in_python(frame: FrameType, event: str, result: object) -> Any:
        if event == "return":
            report("handled", [result, *(frame.f_locals.values() if is_own(frame) else ())])
        return in_python

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _with_items(values: Iterable[Any]) -> Iterator[object]:
    for value in values:
        if type(value) in (list, tuple, set, dict) and len(value) <= _MOST_ITEMS:
            yield from list(value.values() if type(value) is dict else value)
        else:
            yield value
