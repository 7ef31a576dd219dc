"""The user's own library: anything that has a function for each of its routines."""

import importlib
import sys
from collections.abc import Collection, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from ...exceptions import InputError, UlpmapError
from ...records import Provenance
from ...routines import Routine
from ..cases import Choices
from ..outcomes import Function
from .library import Library


def load(given: object) -> Library:
    """An object, a module or a dict; a class is made with no arguments."""
    subject = imported(given) if isinstance(given, str) else given
    if isinstance(subject, type):
        try:
            subject = subject()
        except Exception as error:
            raise _blame(f"cannot make a {subject.__name__}", error) from None

    def member(name: str) -> Any:
        return subject.get(name) if isinstance(subject, Mapping) else getattr(subject, name, None)

    def text(*names: str) -> str | None:
        return next((value for value in map(member, names) if isinstance(value, str)), None)

    def function(routine: Routine) -> Function | None:
        found: Function | None = member(routine.name)
        if not (found is None or callable(found)):
            raise InputError(f"expected the library's {routine.name} to be a function")
        return found

    fallback = given if isinstance(given, str) else text("__name__") or type(subject).__name__
    return Library(
        text("name") or fallback,
        text("version", "__version__"),
        Provenance(device=text("device"), driver=text("driver")),
        function,
        _choices(member("choices") or {}),
    )


def imported(name: str) -> object:
    """`module:object` or `file.py:object`; with no object, the module. As for `python -m`, the
    current folder is searched first."""
    module, _, path = name.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).absolute().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return reduce(getattr, filter(None, path.split(".")), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise _blame(f"cannot load {name}", error) from None


def _blame(doing: str, error: BaseException) -> UlpmapError:
    kind = type(error) if isinstance(error, UlpmapError) else InputError
    return kind(f"{doing}: {type(error).__name__}: {error}")


def _choices(stated: object) -> Choices:
    if isinstance(stated, Mapping) and all(
        isinstance(values, Collection) and not isinstance(values, str) for values in stated.values()
    ):
        return {name: tuple(values) for name, values in stated.items()}
    raise InputError(f"expected choices such as {{'layout': ['row']}}; found {stated!r}")
