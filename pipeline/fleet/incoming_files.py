"""Which files to ingest, and what their paths and the user's options say of them."""

import os
import re
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ..corpus.streams import STANDARD_INPUT, name_of
from ..exceptions import InputError
from ..lanes import Provenance
from ..lanes.provenance import STATED_FIELDS
from ..warehouse import Warehouse

_TOKEN = re.compile(r"(\{\w+\}|\*)")
# A date may hold the marks that part it from the next field, so it is told by its shape.
_DATE = (
    r"\d{4}[-_./]?\d\d[-_./]?\d\d"
    r"(?:[T _-]\d\d(?:[-_.:]?\d\d){1,2}(?:\.\d+)?(?:Z|UTC|[+-]\d\d:?\d\d)?)?"
)


@dataclass(frozen=True)
class PathPattern:
    """Such as `{host}/{driver}/{captured_at}.obs`. It matches the end of a path."""

    text: str
    _names: tuple[str, ...]
    _regex: re.Pattern[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _TOKEN.split(text)
        names = tuple(token[1:-1] for token in parts[1::2] if token != "*")
        if not names or len(set(names)) < len(names) or re.search("[{}]", "".join(parts[::2])):
            raise InputError(
                f"expected a path pattern that names each field once, such as "
                f"'{{host}}/{{driver}}/{{captured_at}}.obs'; found {text!r}"
            )
        special = {"*": "[^/]*", "{captured_at}": f"({_DATE})"}
        parts[::2] = map(re.escape, parts[::2])
        parts[1::2] = (special.get(token, "([^/]+?)") for token in parts[1::2])
        return cls(text, names, re.compile(rf"(?:^|/){''.join(parts)}(?:\.gz|\.zst)?\Z"))

    def provenance(self, path: str) -> Provenance:
        match = self._regex.search(path)
        if match is None:
            raise InputError(f"its path does not end like --path-pattern {self.text!r}")
        labels = dict(zip(self._names, match.groups(), strict=True))
        return Provenance.from_text(
            {name: labels.pop(name, None) for name in STATED_FIELDS}, labels
        )


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    #: Dotfiles, `*.part`, and whatever is not a plain file.
    passed_over: int = 0
    #: The folders that could not be listed, and why.
    unreadable: dict[Path, str] = field(default_factory=dict)


def find_files(paths: Iterable[Path], warehouse: Warehouse) -> Found:
    """The named files, and those under the named folders in order of their names."""
    own = {path.name: path.resolve() for path in warehouse.own_paths}
    found, visited = Found(), set()

    def walk(folder: Path) -> None:
        if folder.resolve() in visited:  # A link has led back to it.
            return
        visited.add(folder.resolve())
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            found.unreadable[folder] = f"cannot read {folder}: {error.strerror}"
            return
        for path in entries:
            if path.name.startswith(".") or path.name.lower().endswith(".part"):
                found.passed_over += 1
            elif path.name in own and path.resolve() == own[path.name]:
                continue
            elif stat.S_ISDIR(mode := _mode(path)):
                walk(path)
            elif stat.S_ISREG(mode):
                found.files.append(path)
            else:
                found.passed_over += 1

    for path in paths:
        if path != STANDARD_INPUT and stat.S_ISDIR(_mode(path)):
            walk(path)
        else:
            found.files.append(path)
    found.files = list(dict.fromkeys(found.files))
    return found


def _mode(path: Path) -> int:
    """What cannot be looked at passes for a file, so that opening it says what is wrong."""
    try:
        return path.stat().st_mode
    except OSError:
        return stat.S_IFREG


def recorded_name(path: Path) -> str:
    """The absolute path."""
    absolute = Path(os.path.abspath(path))  # noqa: PTH100 (A link keeps its own name.)
    return name_of(path if path == STANDARD_INPUT else absolute)


def parse_labels(labels: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """From a mapping, or from texts of the form `key=value`."""
    if isinstance(labels, Mapping):
        return {key: str(value) for key, value in labels.items()}
    parsed: dict[str, str] = {}
    for label in [labels] if isinstance(labels, str) else labels:
        key, equals, value = label.partition("=")
        if not key or not equals or parsed.setdefault(key, value) != value:
            raise InputError(f"expected a label as key=value, with each key once; found {label!r}")
    return parsed
