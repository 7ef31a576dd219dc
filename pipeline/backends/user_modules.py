"""Importing the user's own Python code."""

import importlib
import sys
from functools import reduce
from pathlib import Path

from ..exceptions import InputError, SystemFailure, UlpmapError


def import_object(name: str) -> object:
    """Import `module:object` or `file.py:object`. With an empty object, return the module.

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
        raise as_ulpmap_error(f"cannot load {name}", error) from None


def as_ulpmap_error(doing: str, error: BaseException) -> UlpmapError:
    """Wrap an exception from the user's code, so that it gives the right exit status."""
    kind = type(error) if isinstance(error, UlpmapError) else InputError
    if isinstance(error, SystemExit):
        kind = SystemFailure
    return kind(f"{doing}: {type(error).__name__}: {error}")
