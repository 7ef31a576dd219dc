"""Find the files to ingest under the paths that the user gave."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..text_files import STANDARD_INPUT, name_of
from ..warehouse import Warehouse


@dataclass
class FileListing:
    #: Each file, by the name that its arrival records.
    files: dict[str, Path] = field(default_factory=dict)
    #: How many entries were hidden, named `*.part`, or not regular files.
    ignored: int = 0
    #: The error for each folder that could not be listed.
    unreadable: dict[Path, str] = field(default_factory=dict)


def find_files(paths: Iterable[Path], warehouse: Warehouse) -> FileListing:
    """List the named files, and the files under the named folders in order of name."""
    own = {path.name: path.resolve() for path in warehouse.own_paths}
    listing, visited = FileListing(), set()

    def walk(folder: Path) -> None:
        if folder.resolve() in visited:  # A symbolic link has led back to this folder.
            return
        visited.add(folder.resolve())
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            listing.unreadable[folder] = f"cannot read {folder}: {error.strerror}"
            return
        for path in entries:
            if path.name.startswith(".") or path.name.lower().endswith(".part"):
                listing.ignored += 1
            elif path.name in own and path.resolve() == own[path.name]:
                continue
            elif stat.S_ISDIR(mode := _mode(path)):
                walk(path)
            elif stat.S_ISREG(mode):
                listing.files.setdefault(recorded_name(path), path)
            else:
                listing.ignored += 1

    for path in paths:
        if path != STANDARD_INPUT and stat.S_ISDIR(_mode(path)):
            walk(path)
        else:
            listing.files.setdefault(recorded_name(path), path)
    return listing


def _mode(path: Path) -> int:
    """If `stat` fails, treat the path as a regular file, so that opening it reports the error."""
    try:
        return path.stat().st_mode
    except OSError:
        return stat.S_IFREG


def recorded_name(path: Path) -> str:
    """The name of a file in its arrival: the absolute path, or `standard input`."""
    absolute = Path(os.path.abspath(path))  # noqa: PTH100 (A link keeps its own name.)
    return name_of(path if path == STANDARD_INPUT else absolute)
