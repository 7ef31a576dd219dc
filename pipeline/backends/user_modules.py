"""The user's own Python code, by name."""

import importlib
import sys
from functools import reduce
from pathlib import Path

from ..exceptions import InputError, SystemFailure, UlpmapError


def imported(name: str) -> object:
    """`module:object` or `file.py:object`; with no object, the module.

    As for `python -m`, the current folder is searched first.
    """
    module, _, path = name.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).absolute().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return reduce(getattr, filter(None, path.split(".")), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise blame(f"cannot load {name}", error) from None


def blame(doing: str, error: BaseException) -> UlpmapError:
    """What the user's code raised, as an error of ours."""
    kind = type(error) if isinstance(error, UlpmapError) else InputError
    if isinstance(error, SystemExit):
        kind = SystemFailure
    return kind(f"{doing}: {type(error).__name__}: {error}")
