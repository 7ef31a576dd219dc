"""A derived table on disk: files that each hold some facts' rows, and a manifest that lists them.

No lock is needed. Files never change, and the manifest is replaced in one step. If two refreshes
run at once, one may lose its work, but a reader always sees a consistent table.
"""

import json
import os
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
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

#: How long a replaced file is kept, for the readers that still use it.
GRACE_S = 24 * 3600

# This many small files are merged into one, so that a query opens few files.
_MOST_SMALL = 8
# A file with the rows of fewer facts than this is small.
_LARGE_RUNS = 64


@dataclass(frozen=True)
class Segment:
    file: StoredFile
    #: The key of each fact that has rows here, and the version of the code that made those rows.
    versions: Mapping[str, str]
    #: Facts whose rows here are stale. The file is rewritten without them before it is published.
    stale: tuple[str, ...] = ()


@dataclass(frozen=True)
class Segments:
    warehouse: Warehouse
    table: str
    #: The versions of the code that every row depends on.
    recipe: dict[str, Any]
    parts: tuple[Segment, ...] = ()

    @classmethod
    def stored(cls, warehouse: Warehouse, table: str) -> Self | None:
        """Read the table's manifest. Raises Damage if the manifest is damaged."""
        path = manifest_path(warehouse, table)
        if not path.exists():
            return None
        with reading(path):
            found = json.loads(path.read_bytes())
            if found.pop("checksum") != content_id(found):
                raise ValueError("its checksum does not match")
            return cls(warehouse, table, found["recipe"], tuple(map(_from_json, found["segments"])))

    @property
    def paths(self) -> list[Path]:
        return [self.warehouse.root / part.file.path for part in self.parts]

    @property
    def versions(self) -> dict[str, str]:
        return {key: version for part in self.parts for key, version in part.versions.items()}

    def holding(self, keys: Collection[str]) -> list[Segment]:
        """The files that have rows of any of these facts."""
        wanted = set(keys)
        return [part for part in self.parts if not wanted.isdisjoint(part.versions)]

    def present(self) -> Self:
        """Leave out the files that are missing, or that have the wrong size."""
        root = self.warehouse.root
        parts = (p for p in self.parts if integrity.size_of(root / p.file.path) == p.file.bytes)
        return replace(self, parts=tuple(parts))

    def without_damaged(self, among: list[Segment]) -> Self:
        """Check these files, and leave out those that are damaged."""
        damaged = integrity.damaged(self.warehouse, {p.file.path: p.file.sha256 for p in among})
        return replace(self, parts=tuple(p for p in self.parts if p.file.path not in damaged))

    def without_rows_of(self, keys: Collection[str]) -> Self:
        """Mark these facts' rows as stale. Nothing is written, so a read-only warehouse will do."""
        parts = []
        for part in self.parts:
            if kept := {key: v for key, v in part.versions.items() if key not in keys}:
                stale = (*part.stale, *(part.versions.keys() - kept.keys()))
                parts.append(Segment(part.file, kept, stale))
        return replace(self, parts=tuple(parts))

    def rows_of(self, key: str) -> pa.Table:
        """One fact's rows, without the first column, which is the key."""
        return pa.concat_tables(self.keyed_rows([key])).remove_column(0)

    def keyed_rows(self, keys: Collection[str]) -> Iterator[pa.Table]:
        """These facts' rows, in pieces."""
        return (rows.filter(pc.field(0).isin(keys)) for rows in self._read(self.holding(keys)))

    def compacted(self) -> Self:
        """Write the files that have stale rows again without them. No reader sees this yet."""
        parts = (self._merge([p], self._schema_of(p)) if p.stale else p for p in self.parts)
        return replace(self, parts=tuple(parts))

    def with_rows(self, versions: Mapping[str, str], rows: pa.Table) -> Self:
        """Write a new file, which no reader sees until `publish`."""
        parts = self.compacted().parts
        parts += (self._write(versions, rows.schema, [rows]),)
        small = [part for part in parts if len(part.versions) < _LARGE_RUNS]
        if len(small) >= _MOST_SMALL:
            parts = replace(self, parts=parts).without_damaged(small).parts
            merged = self._merge([part for part in small if part in parts], rows.schema)
            parts = (*(part for part in parts if part not in small), merged)
        return replace(self, parts=parts)

    def publish(self) -> None:
        listed = {"recipe": self.recipe, "segments": list(map(_to_json, self.parts))}
        before = None
        with suppress(Damage):
            before = self.stored(self.warehouse, self.table)
        with publishing(manifest_path(self.warehouse, self.table)) as draft:
            draft.write_text(json.dumps(listed | {"checksum": content_id(listed)}) + "\n")
        for replaced in set(before.paths if before else ()) - set(self.paths):
            with suppress(OSError):
                os.utime(replaced)  # `GRACE_S` counts from now.

    def remove_unlisted(self) -> None:
        with suppress(OSError):
            for path in {*(self.warehouse.derived / self.table).glob("*.parquet")} - {*self.paths}:
                if time.time() - path.stat().st_mtime > GRACE_S:
                    path.unlink(missing_ok=True)

    def _merge(self, parts: list[Segment], schema: pa.Schema) -> Segment:
        return self._write(replace(self, parts=tuple(parts)).versions, schema, self._read(parts))

    def _write(
        self, versions: Mapping[str, str], schema: pa.Schema, pieces: Iterable[pa.Table]
    ) -> Segment:
        path = self.warehouse.derived / self.table / f"{uuid.uuid4().hex}.parquet"
        with (
            publishing(path) as draft,
            arrow_file(draft, "wb") as sink,
            pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True) as writer,
        ):
            for rows in _in_blocks(pieces):
                writer.write_table(rows.cast(schema), parquet.BLOCK_LANES)
        with storage_errors(f"write {path}"):
            return Segment(describe(self.warehouse.root, path), versions)

    def _schema_of(self, part: Segment) -> pa.Schema:
        with part.file.checked(self.warehouse.root).open() as file:
            return file.schema_arrow

    def _read(self, parts: list[Segment]) -> Iterator[pa.Table]:
        for part in parts:
            with part.file.checked(self.warehouse.root).open() as file:
                for rows in map(file.read_row_group, range(file.num_row_groups)):
                    yield rows.filter(~pc.field(0).isin(part.stale)) if part.stale else rows


def manifest_path(warehouse: Warehouse, table: str) -> Path:
    return warehouse.derived / table / "current.json"


def _in_blocks(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small pieces up to about one block, so that a merge never holds all of its rows."""
    held: list[pa.Table] = []
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) >= parquet.BLOCK_LANES:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def _from_json(part: dict[str, Any]) -> Segment:
    # The first release stored no versions.
    versions = zip_longest(part["run_ids"], part.get("versions", ()), fillvalue="")
    return Segment(StoredFile(**part["file"]), dict(versions))


def _to_json(part: Segment) -> dict[str, Any]:
    keys, versions = list(part.versions), list(part.versions.values())
    return {"file": asdict(part.file), "run_ids": keys, "versions": versions}
