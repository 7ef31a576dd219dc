"""A TOML file of definitions."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import field

from ..exceptions import InputError
from ..text_files import name_of
from ..toml_files import TomlTable, read_toml


class _Definition(TomlTable, frozen=True):
    expr: str
    #: The result under each condition. The first that holds counts, and `expr` comes last.
    special: dict[str, str | int | float] = field(default_factory=dict)


def read_file(path: Path) -> Iterator[tuple[str, str]]:
    """Each kernel's name, and its definition as one expression."""
    entries = read_toml(path, dict[str, str | _Definition])
    if not entries:
        raise InputError(f'{name_of(path)}: expected definitions, as cube = "x**3"; found none')
    for name, entry in entries.items():
        if isinstance(entry, str):
            yield name, entry
        else:
            cases = (f"({result}) if ({test}) else " for test, result in entry.special.items())
            yield name, "".join(cases) + entry.expr
