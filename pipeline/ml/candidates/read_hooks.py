"""Hooks that report when this process uses a variable or a file, and which code did so.

The hooks cannot be removed, so they are installed only in a worker process.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from types import FrameType
from typing import Any, NamedTuple

#: Takes the name of an event and its arguments, as an audit hook does.
Listener = Callable[..., None]

_AUDITED = {
    "open", "import", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "os.system",
    "subprocess.Popen", "ctypes.dlopen", "ctypes.dlsym", "sqlite3.connect", "tempfile.mkdtemp",
    "tempfile.mkstemp",
}  # fmt: skip
#: Functions of `os` that raise no audit event, and the event that stands for each.
_UNAUDITED = {"stat": "stat", "access": "stat", "getcwd": "getcwd", "readlink": "readlink"}
_PACKAGE = __name__.partition(".")[0]
#: A longer collection is assumed to be data, and is not searched for paths.
_MOST_ITEMS = 1000


class Caller(NamedTuple):
    """The code that caused an event. The standard library's frames are skipped."""

    #: Whether the code is in the candidate's own files, rather than in a library.
    is_own: bool
    #: Whether the code called `os` directly, rather than through a module such as `tempfile`.
    is_direct: bool
    #: For a library: the texts and paths that the candidate's code passed to it.
    given: list[str]


def install(listener: Listener) -> Listener:
    """Report Python's audit events, `getenv`, `setenv`, `listenv` and the `_UNAUDITED` events.

    Returns a function that passes an event to the listener with the hooks turned off.
    """
    busy = threading.local()

    def notify(event: str, *arguments: Any) -> None:
        if not getattr(busy, "is_set", False):  # The listener reads variables and files too.
            busy.is_set = True
            try:
                listener(event, *arguments)
            finally:
                busy.is_set = False

    sys.addaudithook(lambda event, args: notify(event, *args) if event in _AUDITED else None)
    _hook_variables(os.environ, str, notify)
    if os.supports_bytes_environ:
        _hook_variables(os.environb, bytes, notify)
    for name, event in _UNAUDITED.items():
        _hook_function(name, event, notify)
    return notify


def caller(own_folder: str) -> Caller | None:
    """Find who caused the current event. None stands for the import system, or for ulpmap."""
    is_direct = True
    entry: FrameType | None = None
    for frame in _frames():
        module = _module(frame)
        if frame.f_code.co_filename.startswith(own_folder):
            values: list[object] = list(entry.f_locals.values()) if entry else []
            given = [os.fsdecode(v) for v in values if type(v) is str or isinstance(v, PurePath)]
            return Caller(entry is None, is_direct and entry is None, given)
        if module in (_PACKAGE, "importlib", "_frozen_importlib", "_frozen_importlib_external"):
            break
        if module in sys.stdlib_module_names:
            is_direct &= frame.f_code.co_filename.endswith(("os>", "os.py", "abc>", "abc.py"))
        else:
            entry = frame
    return Caller(False, False, []) if entry else None


def is_resolving() -> bool:
    """Whether the event comes from following the links in a path."""
    return any(frame.f_code.co_name == "realpath" for frame in _frames())


@contextmanager
def tracing(own_folder: str, notify: Listener) -> Iterator[None]:
    """Report the strings and paths that a callable's own code handles in this thread.

    No hook sees native code open a file, but the path has often been computed in Python. The event
    is `returned` for a library's result, or else `handled`.
    """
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


def _frames() -> Iterator[FrameType]:
    """The stack's frames, from the code that triggered a hook outward."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "notify":
        frame = frame.f_back
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


class _ListedText(str):
    """A name from a listing of all variables. Copying them all does not count as reading each."""


class _ListedBytes(bytes):
    """The same, from `os.environb`."""


def _hook_variables(environ: Any, kind: type, notify: Listener) -> None:
    plain, listed = type(environ), _ListedText if kind is str else _ListedBytes

    def get(self: Any, name: Any) -> Any:
        if type(name) in (str, bytes):
            notify("getenv", os.fsdecode(name))
        return plain.__getitem__(self, name)

    def put(self: Any, name: Any, value: Any) -> None:
        plain.__setitem__(self, name, value)
        notify("setenv", os.fsdecode(name))

    def remove(self: Any, name: Any) -> None:
        plain.__delitem__(self, name)
        notify("setenv", os.fsdecode(name))

    def names(self: Any) -> Iterator[Any]:
        notify("listenv")
        return map(listed, plain.__iter__(self))

    methods = {"__getitem__": get, "__setitem__": put, "__delitem__": remove, "__iter__": names}
    environ.__class__ = type(plain.__name__, (plain,), methods)


class _Hooked:
    """Not a function, which would become a method if a class kept it as an attribute."""

    def __init__(self, function: Callable[..., Any], event: str, notify: Listener) -> None:
        functools.update_wrapper(self, function)
        self._function, self._event, self._notify = function, event, notify

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords.get("dir_fd") is None:
            self._notify(self._event, *arguments[:1])
        return self._function(*arguments, **keywords)


def _hook_function(name: str, event: str, notify: Listener) -> None:
    """Hook a function of `os` that raises no audit event."""
    function = getattr(os, name)
    hooked = _Hooked(function, event, notify)
    setattr(os, name, hooked)
    for supporting in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in supporting:
            supporting.add(hooked)
