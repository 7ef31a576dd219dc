"""The layout of a warehouse's folder, and the version of its format."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..exceptions import InputError
from .files import publishing, reading

#: The newest format that this version reads. A warehouse has format 1 until a fact needs more.
FORMAT = 2

# `Path` has already made one slash of the two in `s3://bucket`.
_URL = re.compile(r"(?i)([a-z][a-z0-9+.-]+):/")


def check_format(found: int, where: Path | str) -> None:
    if found > FORMAT:
        raise InputError(
            f"{where} has warehouse format {found}, and this ulpmap reads up to format {FORMAT}: "
            f"upgrade ulpmap"
        )
    if found < 1:
        raise ValueError(f"there is no format {found}")


def require_local(path: Path) -> None:
    if url := _URL.match(path.as_posix()):
        raise InputError(
            f"expected a path; found a URL that begins with {url[1]}://. Only `sync` takes one."
        )


@dataclass(frozen=True)
class Warehouse:
    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """The given folder, else $ULPMAP_WAREHOUSE, else ./warehouse. Nothing is created."""
        warehouse = cls(Path(folder or os.environ.get("ULPMAP_WAREHOUSE") or "warehouse"))
        require_local(warehouse.root)
        if warehouse.root.exists() and not warehouse.root.is_dir():
            raise InputError(
                f"expected the warehouse {warehouse.root} to be a folder; found a file"
            )
        warehouse.stated_format()
        return warehouse

    @classmethod
    def existing(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """Like `at`, but the warehouse must exist, so that a mistyped folder is an error."""
        warehouse = cls.at(folder)
        if not warehouse.exists():
            raise InputError(
                f"there is no warehouse at {warehouse.root}: `ulpmap run` or `ulpmap ingest` "
                f"makes one"
            )
        return warehouse

    def exists(self) -> bool:
        return self.marker.exists() or self.log.is_dir()

    def stated_format(self) -> int:
        """The format that ulpmap.json states, or 0 if it is missing. A newer format is refused."""
        if not self.marker.exists():
            return 0
        with reading(self.marker, "Delete it: each manifest states its format too"):
            found: int = json.loads(self.marker.read_bytes())["format"]
            check_format(found, self.marker)
        return found

    def create(self, needed_format: int = 1) -> None:
        """Make the warehouse if it is not there, and raise its format if that is lower."""
        if self.stated_format() < needed_format:
            # Writing format 1 must not replace a marker that another writer has just raised.
            with publishing(self.marker, replace=needed_format > 1) as draft:
                draft.write_text(json.dumps({"format": needed_format}) + "\n")

    @property
    def own_paths(self) -> list[Path]:
        """The paths that ulpmap writes. The user may keep other files in the folder."""
        return [self.marker, self.log.parent, self.sequence, self.derived, self.unfinished]

    def require_outside(self, path: Path) -> None:
        """Refuse an output that is a URL, or that would be among ulpmap's own files."""
        require_local(path)
        if any(path.resolve().is_relative_to(own.resolve()) for own in self.own_paths):
            raise InputError(f"{path} is among the warehouse's own files: choose another place")

    @property
    def marker(self) -> Path:
        return self.root / "ulpmap.json"

    @property
    def log(self) -> Path:
        return self.root / "facts" / "log"

    @property
    def data(self) -> Path:
        return self.root / "facts" / "data"

    @property
    def sequence(self) -> Path:
        return self.root / "sequence"

    @property
    def derived(self) -> Path:
        return self.root / "derived"

    @property
    def comparisons(self) -> Path:
        return self.derived / "comparisons.parquet"

    @property
    def user_tables(self) -> Path:
        return self.derived / "user_tables"

    @property
    def unfinished(self) -> Path:
        return self.root / "unfinished"
