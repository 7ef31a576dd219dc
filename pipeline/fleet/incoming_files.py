"""Find the files to ingest under the paths that the user gave."""

# Unlike the methods of Path, the tests in os.path do not raise if `stat` fails.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113

from collections.abc import Iterable
from dataclasses import dataclass, field
from os.path import abspath, exists, isdir, isfile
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
            elif isdir(path):
                walk(path)
            elif isfile(path) or not exists(path):  # Opening a broken link will report the error.
                listing.files.setdefault(recorded_name(path), path)
            else:
                listing.ignored += 1

    for path in paths:
        if path != STANDARD_INPUT and isdir(path):
            walk(path)
        else:
            listing.files.setdefault(recorded_name(path), path)
    return listing


def recorded_name(path: Path) -> str:
    """The name of a file in its arrival: the absolute path, or `standard input`."""
    absolute = Path(abspath(path))  # Not `resolve`, since a link keeps its own name.
    return name_of(path if path == STANDARD_INPUT else absolute)
