"""A derived table on disk: files that each hold some facts' rows, and a manifest that lists them.

No lock is needed. Files are never changed, and the manifest is replaced whole, so of two refreshes
at once one may lose its work, but a reader always has a whole table.
"""

import json
import os
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..corpus import parquet
from ..lanes.identity import content_id
from . import integrity
from .files import Damage, StoredFile, arrow_file, describe, publishing, reading, storage_errors
from .store import Warehouse

#: How long a file outlives its manifest's mention, for the readers that still have it open.
GRACE_S = 24 * 3600

# Once there are so many small files they are merged, so that a query opens few.
_MOST_SMALL = 8
_LARGE_RUNS = 64
_MANIFEST = "current.json"


@dataclass(frozen=True)
class Segment:
    file: StoredFile
    #: Of the facts that its rows come from.
    keys: list[str]


@dataclass(frozen=True)
class Segments:
    warehouse: Warehouse
    table: str
    #: All that the rows depend on, beside their facts.
    recipe: dict[str, Any]
    parts: tuple[Segment, ...] = ()

    @classmethod
    def stored(cls, warehouse: Warehouse, table: str) -> Self | None:
        """As the manifest has it. Raises Damage if that is damaged."""
        path = manifest_path(warehouse, table)
        if not path.exists():
            return None
        with reading(path):
            found = json.loads(path.read_bytes())
            if found.pop("checksum") != content_id(found):
                raise ValueError("its checksum does not match")
            parts = (Segment(StoredFile(**p["file"]), p["run_ids"]) for p in found["segments"])
            return cls(warehouse, table, found["recipe"], tuple(parts))

    @property
    def paths(self) -> list[Path]:
        return [self.warehouse.root / part.file.path for part in self.parts]

    @property
    def keys(self) -> set[str]:
        return {key for part in self.parts for key in part.keys}

    def present(self) -> Self:
        """Without the files that have gone, or have another size."""
        return replace(self, parts=tuple(p for p in self.parts if _size(self, p) == p.file.bytes))

    def holding(self, keys: Collection[str]) -> list[Segment]:
        """The files that have rows of any of these facts."""
        wanted = set(keys)
        return [part for part in self.parts if not wanted.isdisjoint(part.keys)]

    def without_damaged(self, among: list[Segment]) -> Self:
        """Check these files, and leave out those that are damaged."""
        damaged = integrity.damaged(self.warehouse, {p.file.path: p.file.sha256 for p in among})
        return replace(self, parts=tuple(p for p in self.parts if p.file.path not in damaged))

    def rows_of(self, key: str) -> pa.Table:
        """One fact's, without the key, which is the first column."""
        pieces = self._read([next(part for part in self.parts if key in part.keys)])
        return pa.concat_tables(p.filter(pc.equal(p[0], key)) for p in pieces).remove_column(0)

    def with_rows(self, keys: list[str], rows: pa.Table) -> Self:
        """With a new file. Nobody else sees it until `publish`."""
        parts = (*self.parts, self._write(keys, rows.schema, [rows]))
        small = [part for part in parts if len(part.keys) < _LARGE_RUNS]
        if len(small) >= _MOST_SMALL:
            parts = replace(self, parts=parts).without_damaged(small).parts
            small = [part for part in small if part in parts]
            merged_keys = [key for part in small for key in part.keys]
            merged = self._write(merged_keys, rows.schema, self._read(small))
            parts = (*(part for part in parts if part not in small), merged)
        return replace(self, parts=parts)

    def publish(self) -> None:
        path = manifest_path(self.warehouse, self.table)
        listed = {"recipe": self.recipe, "segments": list(map(_as_json, self.parts))}
        before = None
        with suppress(Damage):
            before = self.stored(self.warehouse, self.table)
        with publishing(path) as draft:
            draft.write_text(json.dumps(listed | {"checksum": content_id(listed)}) + "\n")
        for dropped in set(before.paths if before else ()) - set(self.paths):
            with suppress(OSError):
                os.utime(dropped)  # Its grace begins now.

    def remove_unlisted(self) -> None:
        listed = {path.name for path in self.paths}
        with suppress(OSError), os.scandir(self.warehouse.derived / self.table) as entries:
            for entry in entries:
                unlisted = entry.name.endswith(".parquet") and entry.name not in listed
                if unlisted and time.time() - entry.stat().st_mtime > GRACE_S:
                    Path(entry).unlink(missing_ok=True)

    def _write(self, keys: list[str], schema: pa.Schema, pieces: Iterable[pa.Table]) -> Segment:
        path = self.warehouse.derived / self.table / f"{uuid.uuid4().hex}.parquet"
        with (
            publishing(path) as draft,
            arrow_file(draft, "wb") as sink,
            pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True) as writer,
        ):
            for rows in _gathered(pieces):
                writer.write_table(rows.cast(schema), parquet.BLOCK_LANES)
        with storage_errors(f"write {path}"):
            return Segment(describe(self.warehouse.root, path), keys)

    def _read(self, parts: list[Segment]) -> Iterator[pa.Table]:
        for part in parts:
            with part.file.checked(self.warehouse.root).open() as file:
                yield from map(file.read_row_group, range(file.num_row_groups))


def manifest_path(warehouse: Warehouse, table: str) -> Path:
    return warehouse.derived / table / _MANIFEST


def _gathered(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small pieces are joined, up to about a block: a merge never holds all of its rows."""
    held: list[pa.Table] = []
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) >= parquet.BLOCK_LANES:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def _as_json(part: Segment) -> dict[str, Any]:
    return {"file": asdict(part.file), "run_ids": part.keys}


def _size(segments: Segments, part: Segment) -> int | None:
    try:
        return (segments.warehouse.root / part.file.path).stat().st_size
    except OSError:
        return None
