"""Where things are in a warehouse, and its format's version."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..exceptions import InputError
from .files import publishing, reading

FORMAT = 1


def check_format(found: int, where: Path) -> None:
    if found > FORMAT:
        raise InputError(
            f"{where} has warehouse format {found}, and this ulpmap reads up to format {FORMAT}: "
            f"upgrade ulpmap"
        )
    if found < 1:
        raise ValueError(f"there is no format {found}")


@dataclass(frozen=True)
class Warehouse:
    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """The given folder, else $ULPMAP_WAREHOUSE, else ./warehouse. Nothing is created."""
        warehouse = cls(Path(folder or os.environ.get("ULPMAP_WAREHOUSE") or "warehouse"))
        if warehouse.root.exists() and not warehouse.root.is_dir():
            raise InputError(
                f"expected the warehouse {warehouse.root} to be a folder; found a file"
            )
        if warehouse.marker.exists():
            with reading(warehouse.marker, "Delete it: each manifest states its format too"):
                check_format(json.loads(warehouse.marker.read_bytes())["format"], warehouse.root)
        return warehouse

    @classmethod
    def existing(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """As `at`, for a command that a mistyped folder must not satisfy."""
        warehouse = cls.at(folder)
        if not (warehouse.marker.exists() or warehouse.log.is_dir()):
            raise InputError(
                f"there is no warehouse at {warehouse.root}: `ulpmap run` or `ulpmap ingest` "
                f"makes one"
            )
        return warehouse

    def create(self) -> None:
        if not self.marker.exists():
            with publishing(self.marker, replace=False) as draft:
                draft.write_text(json.dumps({"format": FORMAT}) + "\n")

    @property
    def own_paths(self) -> list[Path]:
        """What ulpmap writes in the folder, which may hold anything else beside."""
        return [self.marker, self.log.parent, self.derived, self.unfinished]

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
    def derived(self) -> Path:
        return self.root / "derived"

    @property
    def unfinished(self) -> Path:
        return self.root / "unfinished"
