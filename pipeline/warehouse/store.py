"""Where things are in a warehouse, and finding runs in it."""

import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..exceptions import InputError
from .files import publishing
from .run import FORMAT, Run, check_format, reading

LATEST = "latest"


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
        if warehouse.exists:
            with reading(warehouse._marker):
                check_format(json.loads(warehouse._marker.read_bytes())["format"], warehouse.root)
        return warehouse

    @property
    def _marker(self) -> Path:
        return self.root / "ulpmap.json"

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    def create(self) -> None:
        if not self.exists:
            with publishing(self._marker, replace=False) as draft:
                draft.write_text(json.dumps({"format": FORMAT}) + "\n")

    def manifest_path(self, run_id: str) -> Path:
        return self.root / "facts" / "runs" / f"{run_id}.json"

    def fresh_path(self, role: str) -> Path:
        """A name for a data file that no other writer will choose."""
        return self.root / "facts" / "data" / f"{uuid.uuid4().hex}.{role}.parquet"

    def derived_path(self, table: str, recipe: str, key: str) -> Path:
        """`recipe` names all that the file depends on, so a file that exists is never stale."""
        return self.root / "derived" / table / recipe / f"{key}.parquet"

    def checkpoint_path(self, key: str) -> Path:
        return self.root / "unfinished" / f"{key}.npz"

    def runs(self, prefix: str = "") -> list[Run]:
        """The runs whose id starts so, in the order in which they were stored."""
        manifests = self.manifest_path("").parent.glob("[!.]*.json")
        runs = [Run.load(self.root, path) for path in manifests if path.name.startswith(prefix)]
        return sorted(runs, key=lambda run: (run.ingested_at, run.run_id))

    def find(self, name: str) -> Run | None:
        """The run with this id or unique prefix of one, or the `latest`."""
        runs = self.runs("" if name == LATEST else name.lower())
        if len(runs) > 1 and name != LATEST:
            ids = ", ".join(run.run_id for run in runs[:5])
            raise InputError(f"{name!r} begins {len(runs)} run ids ({ids}): give more of it")
        return runs[-1] if runs else None
