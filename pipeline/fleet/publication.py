"""A folder of plain Parquet files with the current tables, for tools that do not have ulpmap."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa

from ..lanes.identity import content_id
from ..query import stamped_files, user_sql, user_tables
from ..warehouse import Facts
from ..warehouse.files import storage_errors
from ..warehouse.tables import Schema

VIEWS = ("runs", "kernel_stats", "binade_stats", "verdicts", "autotune_cache")


def publish(
    schema: Schema, facts: Facts, folder: Path, state_id: str, status: pa.Table
) -> Iterator[Path]:
    """Replace each file whose table has changed, and yield its path."""
    states = dict.fromkeys(VIEWS, state_id)
    for name, path in user_tables.stored(facts.warehouse).items():
        stamp = stamped_files.stamp_of(path)
        if stamp.get("facts") == facts.state_id:
            states[name] = content_id(stamp)
    for name, state in states.items():
        path, stamp = folder / f"{name}.parquet", {"published": state}
        if stamped_files.stamp_of(path) != stamp:
            user_sql.write_stamped(schema, facts, f'FROM "{name}"', path, stamp)
            yield path
    # `status` also depends on the clock and on its options, so its own rows are its state.
    path, stamp = folder / "status.parquet", {"published": content_id(repr(status.to_pylist()))}
    if stamped_files.stamp_of(path) != stamp:
        stamped_files.write(path, status.to_reader(), stamp)
        yield path
    withdraw(folder, keep=[*states, "status"])


def withdraw(folder: Path, keep: Collection[str] = ()) -> None:
    """Remove published tables, since a stale one must not look current. Other files are left."""
    for path in folder.glob("*.parquet"):
        if path.stem not in keep and "published" in stamped_files.stamp_of(path):
            with storage_errors(f"delete {path}"):
                path.unlink(missing_ok=True)
