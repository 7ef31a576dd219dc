"""The user's own library: anything that has a function for each of its routines."""

from collections.abc import Collection, Mapping
from typing import Any

from ...backends.user_modules import as_ulpmap_error, import_object
from ...exceptions import InputError
from ...lanes import Provenance
from ..cases.case import LibraryChoices
from ..routines.routine import Routine
from .library import Function, Library


def load(given: object) -> Library:
    """`given` is an object, a module, a dict, or a class that takes no arguments."""
    library = import_object(given) if isinstance(given, str) else given
    if isinstance(library, type):
        try:
            library = library()
        except Exception as error:
            raise as_ulpmap_error(f"cannot make a {library.__name__}", error) from None

    def member(name: str) -> Any:
        return library.get(name) if isinstance(library, Mapping) else getattr(library, name, None)

    def text(*names: str) -> str | None:
        return next((value for value in map(member, names) if isinstance(value, str)), None)

    def function(routine: Routine) -> Function | None:
        found: Function | None = member(routine.name)
        if not (found is None or callable(found)):
            raise InputError(f"expected the library's {routine.name} to be a function")
        return found

    fallback = given if isinstance(given, str) else text("__name__") or type(library).__name__
    return Library(
        text("name") or fallback,
        text("version", "__version__"),
        Provenance(device=text("device"), driver=text("driver")),
        function,
        _choices(member("choices") or {}),
    )


def _choices(stated: object) -> LibraryChoices:
    if isinstance(stated, Mapping) and all(
        isinstance(values, Collection) and not isinstance(values, str) for values in stated.values()
    ):
        return {name: tuple(values) for name, values in stated.items()}
    raise InputError(f"expected choices such as {{'layout': ['row']}}; found {stated!r}")
