"""Calling a function in a fresh Python process, where a driver may crash or hold its locks.

`multiprocessing` would not do: a driver does not survive a fork, and spawning imports the user's
main script again.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ..exceptions import SystemFailure, UlpmapError

Result = TypeVar("Result")

_TIMEOUT_S = 300
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as child; child.serve()"
_MARK = b"\nulpmap result\n"  # Drivers print too.


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """Raises SystemFailure, with what the child said, if it gives no result."""
    try:
        child = subprocess.run(
            [sys.executable, "-c", _START, *sys.path],
            input=pickle.dumps((function, arguments)),
            capture_output=True,
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise SystemFailure(f"it did not finish in {_TIMEOUT_S} s") from None
    _, finished, result = child.stdout.partition(_MARK)
    if child.returncode or not finished:
        said = child.stderr.decode(errors="replace").strip()
        raise SystemFailure(said or f"it crashed with status {child.returncode}")
    answer: Result = pickle.loads(result)
    return answer


def serve() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except UlpmapError as failure:
        sys.exit(str(failure))
    sys.stdout.buffer.write(_MARK + pickle.dumps(result))
