"""Storing a run: data under fresh names first, then one small manifest."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import pyarrow as pa

from ..formats import parquet
from ..records import Lanes, Provenance
from ..records.identity import Fingerprint
from ..records.lanes import Batcher
from .files import publishing, seal, storage_errors, sync
from .run import Run, SweepSettings
from .store import Warehouse


class RunWriter:
    """Streams lanes into a warehouse. Nothing is visible, or left behind, without `commit`."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._doing = f"write to the warehouse {warehouse.root}"
        self._fingerprint = Fingerprint()
        self._batcher = Batcher(parquet.BLOCK_LANES)
        self._unpublished: dict[str, Path] = {}
        warehouse.create()
        with storage_errors(self._doing):
            self._file = parquet.writer(self._fresh("lanes"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self._file.close()
        for path in self._unpublished.values():
            path.unlink(missing_ok=True)

    @property
    def lanes(self) -> int:
        return self._fingerprint.counts.total()

    def add(self, lanes: Lanes) -> None:
        self._fingerprint.add(lanes)
        with storage_errors(self._doing):
            for block in self._batcher.add(lanes):
                self._file.write_table(block.to_arrow())

    def attach(self, role: str, table: pa.Table) -> None:
        """Store another fact with the run."""
        with storage_errors(self._doing):
            self._fresh(role).write_bytes(parquet.write_whole(table))

    def commit(
        self,
        provenance: Provenance,
        failures: Mapping[str, str] | None = None,
        source: str | None = None,
        sweep: SweepSettings | None = None,
    ) -> Run:
        """Publish the run. If the warehouse has it already, that one stands and is returned."""
        root = self._warehouse.root
        with storage_errors(self._doing):
            for block in self._batcher.drain():
                self._file.write_table(block.to_arrow())
            self._file.close()
            files = {role: seal(root, path) for role, path in self._unpublished.items()}
            sync(self._unpublished["lanes"].parent)
        run = Run(
            root,
            self._fingerprint.run_id(provenance),
            provenance,
            datetime.now(UTC),
            self._fingerprint.input_set,
            self._fingerprint.counts,
            files,
            failures or {},
            source,
            sweep,
        )
        manifest = self._warehouse.manifest_path(run.run_id)
        # From here the manifest may appear at any moment, so a failure must not delete its data.
        written, self._unpublished = self._unpublished, {}
        with publishing(manifest, replace=False) as draft:
            draft.write_text(run.manifest())
        stored = Run.load(root, manifest)
        if stored.files != files:
            self._unpublished = written
        return stored

    def _fresh(self, role: str) -> Path:
        path = self._unpublished[role] = self._warehouse.fresh_path(role)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
