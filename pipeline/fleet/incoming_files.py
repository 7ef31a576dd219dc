"""Find the files to ingest under the paths that the user gave."""

# Unlike the methods of Path, the tests in os.path do not raise if `stat` fails.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from os.path import abspath, exists, isdir, isfile
from pathlib import Path

from ..text_files import STANDARD_INPUT, name_of
from ..warehouse import Warehouse

# Hidden files, unfinished uploads, and what Spark, Hadoop and Windows leave beside data files.
_IGNORED = re.compile(
    r"(?is)\..*|.*\.part|_SUCCESS|_temporary|_(common_)?metadata|_(started|committed)_\d+"
    r"|Thumbs\.db|desktop\.ini"
)


@dataclass
class FileListing:
    #: Each file, by the name that its arrival records.
    files: dict[str, Path] = field(default_factory=dict)
    #: How many entries were hidden, unfinished, another tool's markers, or not regular files.
    ignored: int = 0
    #: The reason for each folder that could not be listed, and each part of another warehouse.
    refused: dict[Path, str] = field(default_factory=dict)


def find_files(paths: Iterable[Path], warehouse: Warehouse) -> FileListing:
    """List the named files, and the files under the named folders in order of name."""
    own = {path.name: path.resolve() for path in warehouse.own_paths}
    listing, visited = FileListing(), set()

    def is_other_warehouse(path: Path) -> bool:
        root = _warehouse_around(path.resolve())
        if root is None or root == warehouse.root.resolve():
            return False
        command = shlex.join(["ulpmap", "sync", name_of(root), name_of(warehouse.root)])
        listing.refused[path] = (
            f"{name_of(path)} belongs to another warehouse, whose data files do not state their "
            f"device, host or date. To copy its runs, use: {command}"
        )
        return True

    def walk(folder: Path) -> None:
        if folder.resolve() in visited:  # A symbolic link has led back to this folder.
            return
        visited.add(folder.resolve())
        if is_other_warehouse(folder):
            return
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            listing.refused[folder] = f"cannot read {folder}: {error.strerror}"
            return
        for path in entries:
            if _IGNORED.fullmatch(path.name):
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
        elif path == STANDARD_INPUT or not is_other_warehouse(path):
            listing.files.setdefault(recorded_name(path), path)
    return listing


def _warehouse_around(path: Path) -> Path | None:
    """The warehouse that this path is, or whose own files it is among."""
    for inner in (path, *path.parents):
        root = inner.parent if inner.name in ("facts", "derived") else path
        if isdir(Warehouse(root).log):
            return root
    return None


def recorded_name(path: Path) -> str:
    """The name of a file in its arrival: the absolute path, or `standard input`."""
    absolute = Path(abspath(path))  # Not `resolve`, since a link keeps its own name.
    return name_of(path if path == STANDARD_INPUT else absolute)
