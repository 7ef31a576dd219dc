"""Writing a fact's data files. Each is a draft until it is complete, and the manifest is last."""

import hashlib
import threading
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from ..corpus import parquet
from ..lanes import Lanes, Provenance
from ..lanes.batch import Batcher
from ..lanes.identity import Fingerprint, content_id
from . import index, kinds, log
from .files import (
    StoredFile,
    arrow_file,
    describe,
    draft_in,
    make_folder,
    move,
    storage_errors,
    sync,
)
from .run import Run, SweepSettings
from .store import Warehouse

#: A data file is named `<owner's id>.<start of its SHA-256>.<role>.parquet`.
HASH_DIGITS = 12

_THREADS = 2


class Drafts:
    """Data files that are being written. Leaving the `with` block removes unfinished ones."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._doing = f"write to the warehouse {warehouse.root}"
        self._paths: dict[str, Path] = {}
        self._writers: list[pq.ParquetWriter] = []
        self._sinks: list[pa.NativeFile] = []
        # Whole tables are encoded and synced side by side, since each sync waits for the disk.
        self._threads = ThreadPoolExecutor(_THREADS)
        self._whole: dict[str, Future[StoredFile]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown()
        for file in (*self._writers, *self._sinks):
            with suppress(OSError):
                file.close()
        for path in self._paths.values():
            with suppress(OSError):  # A draft that could not be made cannot be removed either.
                path.unlink()

    def _fresh(self, role: str) -> Path:
        if not self._paths:
            self._warehouse.create()
        self._paths[role] = draft_in(self._warehouse.data)
        return self._paths[role]

    def _opened(self, role: str) -> pa.NativeFile:
        self._sinks.append(arrow_file(self._fresh(role), "wb"))
        return self._sinks[-1]

    def _write_whole(self, role: str, table: pa.Table) -> None:
        """Start to write a small table. `place` waits for it, and raises any error."""

        def write(draft: Path) -> StoredFile:
            draft.write_bytes(content := parquet.write_whole(table))
            sync(draft)
            return StoredFile(draft.name, len(content), hashlib.sha256(content).hexdigest())

        with storage_errors(self._doing):
            self._whole[role] = self._threads.submit(write, self._fresh(role))

    def _synced(self, draft: Path) -> StoredFile:
        sync(draft)
        return describe(self._warehouse.root, draft)

    def place(self, owner: str) -> dict[str, StoredFile]:
        """Give the drafts their final names. Readers see them once a manifest names them."""
        root, files = self._warehouse.root, {}
        with storage_errors(self._doing):
            for file in (*self._writers, *self._sinks):
                file.close()
            streamed = {r: self._synced(p) for r, p in self._paths.items() if r not in self._whole}
            synced = streamed | {role: done.result() for role, done in self._whole.items()}
            for role, draft in self._paths.items():
                stored = synced[role]
                # With the hash in the name, no writer or merge can overwrite different content.
                path = draft.with_name(f"{owner}.{stored.sha256[:HASH_DIGITS]}.{role}.parquet")
                files[role] = replace(stored, path=path.relative_to(root).as_posix())
                move(draft, path)
            if files:
                sync(self._warehouse.data)
        return files


class RunWriter(Drafts):
    """Streams one run's lanes into a warehouse."""

    def __init__(self, warehouse: Warehouse) -> None:
        super().__init__(warehouse)
        self._fingerprint = Fingerprint()
        self._batcher = Batcher(parquet.BLOCK_LANES)
        self._is_published = False

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        if self._is_published:
            index.update(self._warehouse)

    def prepare(self) -> None:
        """Do now what does not depend on the run, so that storing it will be quick.

        No draft is made, since a long time may pass before there is anything to write.
        """
        warehouse = self._warehouse
        warehouse.create()
        for folder in (warehouse.data, warehouse.log):
            with suppress(OSError):  # If that matters, writing will report it.
                make_folder(folder)
        # The pool starts a thread only when all its others are busy.
        started = threading.Barrier(_THREADS, timeout=1)
        for _ in range(_THREADS):
            self._threads.submit(started.wait)

    @property
    def lanes(self) -> int:
        return self._fingerprint.counts.total()

    def run_id(self, provenance: Provenance) -> str:
        return self._fingerprint.run_id(provenance)

    def add(self, lanes: Lanes) -> None:
        self._fingerprint.add(lanes)
        self._write(self._batcher.add(lanes))

    def attach(self, role: str, table: pa.Table) -> None:
        """Store another table with the run."""
        self._write_whole(role, table)

    def finish(
        self,
        provenance: Provenance,
        sweep: SweepSettings | None = None,
        set_aside: int = 0,
        skipped: Mapping[str, int] | None = None,
    ) -> Run:
        """Put the run's files in place. Readers see the run only once its fact is published."""
        self._write(self._batcher.drain())
        hashed = self._fingerprint
        run_id, provenance = hashed.run_id(provenance), hashed.own(provenance)
        placed = self.place(run_id)
        files = {"lanes": placed["lanes"]} | placed  # A manifest lists the lanes first.
        swept = provenance.catalogue.known(hashed.counts) if sweep else {}
        return Run(
            self._warehouse.root, run_id, provenance, datetime.now(UTC),
            hashed.input_set(provenance), hashed.lane_set(provenance), hashed.counts, files, sweep,
            set_aside, skipped=dict(skipped or {}),
            kernel_versions={name: k.version for name, k in swept.items() if k.version != 1},
        )  # fmt: skip

    def commit(self, provenance: Provenance, sweep: SweepSettings | None = None) -> Run:
        """Finish and publish the run. It is stored for good, and is indexed as the block ends."""
        run = self.finish(provenance, sweep)
        log.publish(self._warehouse, [run.to_fact()])
        self._is_published = True
        return run

    def _write(self, blocks: Iterable[Lanes]) -> None:
        with storage_errors(self._doing):
            if not self._writers:
                self._writers.append(parquet.writer(self._opened("lanes")))
            for block in blocks:
                self._writers[0].write_table(block.to_arrow())


class FactWriter(Drafts):
    """Streams the data files of one fact, of any kind, into a warehouse."""

    def __init__(self, warehouse: Warehouse, kind: kinds.Kind) -> None:
        super().__init__(warehouse)
        self._kind = kind
        self._by_role: dict[str, pq.ParquetWriter] = {}

    def write(self, role: str, rows: pa.Table) -> None:
        with storage_errors(self._doing):
            if role not in self._by_role:
                sink, schema = self._opened(role), self._kind.files[role]
                texts = [field.name for field in schema if pa.types.is_string(field.type)]
                self._by_role[role] = pq.ParquetWriter(
                    sink, schema, compression="zstd", use_dictionary=texts, write_page_checksum=True
                )
                self._writers.append(self._by_role[role])
            self._by_role[role].write_table(rows)

    def commit(self, body: Mapping[str, Any]) -> log.Fact:
        """Publish the fact under a new key, even if an earlier fact has the same content."""
        now = datetime.now(UTC)
        key = content_id(self._kind.name, body, now.isoformat(), uuid.uuid4().hex)
        files = {role: asdict(file) for role, file in self.place(key).items()}
        fact = log.Fact(self._kind.name, key, now, {**body, "files": files})
        index.publish(self._warehouse, [fact])
        return fact
