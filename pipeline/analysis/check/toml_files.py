"""Reading a TOML file whose every key and type is checked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...exceptions import InputError

Table = Mapping[str, Any]

_KINDS = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Any complaint about the contents says which file it is of."""
    try:
        yield
    except (InputError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{what} cannot be used: {error}") from None


def checked(table: object, kinds: Mapping[str, type], required: tuple[str, ...] = ()) -> Table:
    """Raises ValueError. A kind of `object` admits anything."""
    if not isinstance(table, dict):
        raise ValueError(f"expected a table; found {table!r}")
    if unknown := [key for key in table if key not in kinds]:
        raise ValueError(f"expected only {', '.join(kinds)}; found {', '.join(unknown)}")
    if lacking := [key for key in required if table.get(key) in (None, "", [])]:
        raise ValueError(f"expected it to state its {' and '.join(lacking)}")
    for key, value in table.items():
        if kinds[key] not in (object, type(value)):
            raise ValueError(f"expected {key} to be {_KINDS[kinds[key]]}; found {value!r}")
    return table
