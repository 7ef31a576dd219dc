"""A TOML file of definitions."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import field

from ..exceptions import InputError
from ..text_files import name_of, read_text
from ..toml_files import TomlTable, read_toml

#: A special result that is a bare -0, whose sign TOML drops, or has more digits than a float64.
_CHANGED_BY_TOML = re.compile(r"""["']\s*=\s*(-0(?![\w.])|[-+]?[0.]*(?:[_.]?\d){16,}[\w.+-]*)""")


class _Definition(TomlTable, frozen=True):
    expr: str
    #: The result under each condition. The first that holds counts, and `expr` comes last.
    special: dict[str, str | int | float] = field(default_factory=dict)


def read_file(path: Path) -> Iterator[tuple[str, str]]:
    """Each kernel's name, and its definition as one expression."""
    entries = read_toml(path, dict[str, str | _Definition])
    if changed := _CHANGED_BY_TOML.search(read_text(path)):
        raise InputError(
            f"{name_of(path)}: TOML would change the value of {changed[1]}: put it in quotes"
        )
    if not entries:
        raise InputError(f'{name_of(path)}: expected definitions, as cube = "x**3"; found none')
    for name, entry in entries.items():
        if isinstance(entry, str):
            yield name, entry
        else:
            cases = (f"({result}) if ({test}) else " for test, result in entry.special.items())
            yield name, "".join(cases) + entry.expr
