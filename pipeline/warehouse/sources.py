"""The `stored_` sources that the views in sql/ read: SQL that lists one moment's files."""

import functools
import glob
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..records.identity import ID_DIGITS
from ..records.lanes import SCHEMA as LANES
from . import kinds, references, tables
from .derivations import TABLES
from .facts import Facts
from .run import Run
from .segments import Segments
from .writer import HASH_DIGITS

_LANES = [("kernel", pa.string()), *list(LANES)[1:]]
_RUN_ID = ("run_id", pa.string())


@dataclass(frozen=True)
class Sources:
    facts: Facts
    #: The runs whose lanes and statistics can be seen.
    run_ids: Collection[str]
    #: Gives a derived table, fresh for those runs.
    table: Callable[[str], Segments]
    #: What goes before each path in the warehouse: its root and a slash, or nothing.
    prefix: str
    #: Runs from elsewhere, which have lanes and no more.
    guests: Sequence[Run] = ()

    def selects(self) -> Mapping[str, Callable[[], str]]:
        """For each source, a function that gives its SELECT."""
        return {
            "stored_lanes": self._lanes,
            "stored_judged_lanes": self._judged_lanes,
            **{
                f"stored_{role}": functools.partial(self._owned, kind, role)
                for kind in kinds.KINDS
                for role in kind.files
            },
            **{f"stored_{name}": functools.partial(self._derived, name) for name in TABLES},
        }

    @functools.cached_property
    def _files(self) -> list[tuple[str, str | None, list[str]]]:
        seen = set(self.run_ids)
        return [files for files in self.facts.files("run") if files[0] in seen]

    def _lanes(self) -> str:
        guests = [run.path().absolute().as_posix() for run in self.guests]
        paths = [*self._paths(self._files, "lanes"), *guests]
        return _by_owner(paths, "lanes", pa.schema([_RUN_ID, *_LANES]))

    def _judged_lanes(self) -> str:
        """One branch a run, with its id as a constant, so that a filter on it skips the others."""
        folder = self._inside(references.folder(self.facts.warehouse))
        branches = [
            f"SELECT {_text(run_id)} AS run_id, * FROM {_parquet([path])} AS lane_rows "
            f"POSITIONAL JOIN {_parquet([f'{folder}/{input_set}.parquet'])} AS reference_rows"
            for (run_id, input_set, _), path in zip(
                self._files, self._paths(self._files, "lanes"), strict=True
            )
        ]
        return _union(branches or [_nothing(pa.schema([_RUN_ID, *_LANES, *references.SCHEMA]))])

    def _owned(self, kind: kinds.Kind, role: str) -> str:
        owners = self._files if kind is kinds.RUN else self.facts.files(kind.name)
        return _by_owner(self._paths(owners, role), role, kind.keyed(kind.files[role]))

    def _derived(self, name: str) -> str:
        table, segments = TABLES[name], self.table(name)
        if not segments.parts:
            return _nothing(table.schema)
        seen = tables.keys(self.facts, table.kind, self.run_ids)
        hidden = ", ".join(map(_text, sorted(segments.keys.difference(seen))))
        source = _parquet(self.prefix + part.file.path for part in segments.parts)
        return f"FROM {source}" + (f" WHERE {table.kind.key} NOT IN ({hidden})" if hidden else "")

    def _paths(self, owners: Iterable[tuple[str, str | None, list[str]]], role: str) -> list[str]:
        ending = f".{role}.parquet"
        return [self.prefix + p for *_, paths in owners for p in paths if p.endswith(ending)]

    def _inside(self, path: Path) -> str:
        return self.prefix + path.relative_to(self.facts.warehouse.root).as_posix()


def _by_owner(paths: list[str], role: str, schema: pa.Schema) -> str:
    """The first column is cut from each file's name, so a filter on it opens no other file."""
    if not paths:
        return _nothing(schema)
    after = len(f"..{role}.parquet") + HASH_DIGITS
    owner = f"filename[-{after + ID_DIGITS}:-{after + 1}] AS {schema.names[0]}"
    return f"SELECT {owner}, * EXCLUDE filename FROM {_parquet(paths, ', filename = true')}"


def _nothing(schema: pa.Schema) -> str:
    columns = (f'NULL::{_sql_type(field.type)} AS "{field.name}"' for field in schema)
    return f"SELECT {', '.join(columns)} WHERE false"


def _sql_type(kind: pa.DataType) -> str:
    """DuckDB knows Arrow's names for the types that are stored."""
    if pa.types.is_timestamp(kind):
        return "TIMESTAMPTZ"
    if pa.types.is_struct(kind):
        members = (f'"{member.name}" {_sql_type(member.type)}' for member in kind)
        return f"STRUCT({', '.join(members)})"
    if pa.types.is_map(kind):
        return f"MAP({_sql_type(kind.key_type)}, {_sql_type(kind.item_type)})"
    return f"{_sql_type(kind.value_type)}[]" if pa.types.is_list(kind) else str(kind)


def _union(selects: list[str]) -> str:
    """A balanced tree: a chain of a thousand would pass DuckDB's limit on depth."""
    if len(selects) == 1:
        return selects[0]
    middle = len(selects) // 2
    return f"({_union(selects[:middle])})\nUNION ALL ({_union(selects[middle:])})"


def _parquet(paths: Iterable[str], more: str = "") -> str:
    names = ", ".join(_text(glob.escape(path)) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false{more})"


def _text(value: str) -> str:
    """A string literal. A view's definition cannot take parameters."""
    return "'" + value.replace("'", "''") + "'"
