"""The `stored_` sources that the views in sql/ read. Each is SQL that lists some files."""

import functools
import glob
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from ..floats import FORMATS
from ..lanes.batch import SCHEMA as LANES
from ..lanes.identity import ID_DIGITS
from ..warehouse import engine, kinds, references, table_builder
from ..warehouse.facts import FactFiles, Facts
from ..warehouse.run import Run
from ..warehouse.table_update import wanted_keys
from ..warehouse.tables import Schema, Table
from ..warehouse.writer import HASH_DIGITS

#: Begins the message of a query that needs rows which a source withholds.
WITHHELD = "the query needs data that cannot be read: "

_LANES = pa.schema([("kernel", pa.string()), *list(LANES)[1:]])
#: The columns of `stored_judged_lanes`, between the run's id and its dtype.
JUDGED_LANES = pa.schema([*_LANES, *references.SCHEMA])

#: The code that a source may have, so that the macros that it calls can be defined.
SOURCE_CODE = {"stored_judged_lanes": "reference_beside()"}

#: The roles whose files of format 1 lack some of today's columns.
_GROWN_ROLES = ("sweep_stats", "sweep_blocks", "trials", "fixture_runs")


def file_sources(schema: Schema) -> dict[str, tuple[kinds.Kind, str]]:
    """For each source that reads facts' own files: the kind of fact, and the role of the file."""
    return {
        "stored_lanes": (kinds.RUN, "lanes"),
        "stored_judged_lanes": (kinds.RUN, "lanes"),
        **{f"stored_{role}": (kind, role) for kind in schema.kinds for role in kind.files},
    }


def table_sources(schema: Schema) -> dict[str, Table]:
    return {f"stored_{table.name}": table for table in schema.tables}


def unstored_name(name: str) -> str:
    """The name of the view with a table's rows, or a run's judged lanes, that are in no file."""
    return f"unstored_{name}"


@dataclass(frozen=True)
class Sources:
    schema: Schema
    facts: Facts
    #: The runs whose lanes and statistics can be seen.
    run_ids: Collection[str]
    #: The derived tables, fresh for those runs.
    fresh: table_builder.Refreshed
    #: The warehouse's root and a slash. None in the shell's script, which has them in a variable.
    prefix: str | None
    #: Runs outside `run_ids` or outside the warehouse. Only `stored_lanes` has their rows.
    extra_runs: Sequence[Run] = ()
    #: For each source, the keys of the facts whose rows cannot be given, and the reasons.
    withheld: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    #: The runs whose references are in no file.
    unreferenced: Collection[str] = ()

    def select(self, source: str) -> str | None:
        """The SELECT that defines a source or a constant table. None for any other name."""
        if source in self.schema.constants:
            return _constant(self.schema.constants[source]())
        if table := table_sources(self.schema).get(source):
            columns, branches = table.schema, self._derived(source, table)
        elif source == "stored_judged_lanes":
            columns = kinds.RUN.keyed(JUDGED_LANES).append(pa.field("dtype", pa.string()))
            branches = self._judged_lanes(source)
        elif source in file_sources(self.schema):
            kind, role = file_sources(self.schema)[source]
            columns = kind.keyed(_LANES if role == "lanes" else kind.files[role])
            paths = [self.located(path) for f in self._owners(source) for path in f.in_role(role)]
            for run in self.extra_runs if role == "lanes" else ():
                paths.append(path_text(f"{engine.folder_name(run.root)}/{run.files[role].path}"))
            branches = [_by_owner(paths, role, columns)] if paths else []
        else:
            return None
        if reasons := self.withheld.get(source):
            branches.append(_failing(columns, reasons))
        return _union(branches or [_nothing(columns)])

    def located(self, path: str) -> str:
        """An SQL expression for where a file of the warehouse is."""
        if self.prefix is None:
            return f"getvariable('warehouse') || {path_text(path)}"
        return path_text(self.prefix + path)

    @functools.cached_property
    def _runs(self) -> list[FactFiles]:
        return self.facts.files(kinds.RUN.name, self.run_ids)

    def _owners(self, source: str) -> list[FactFiles]:
        kind, withheld = file_sources(self.schema)[source][0], self.withheld.get(source, {})
        owners = self._runs if kind is kinds.RUN else self.facts.files(kind.name)
        return [owner for owner in owners if owner.key not in withheld]

    def _judged_lanes(self, source: str) -> list[str]:
        """One branch a run, with its id as a constant, so that a filter on it skips the others."""
        branches, file_name = [], functools.cache(references.file_name)
        for run in self._owners(source):
            if run.key in self.unreferenced:
                rows = unstored_name(run.key)
            else:
                lanes = _parquet(map(self.located, run.in_role("lanes")))
                right = _parquet([self.located(file_name(run.input_set, run.kernels))])
                rows = f"{lanes} AS lane_rows POSITIONAL JOIN {right} AS reference_rows"
            assert run.run_dtype
            dtype, columns = _text(run.run_dtype), "*"
            if not FORMATS[run.run_dtype].has_infinity:
                beside = f"reference_beside(out_bits, ref_bits, residual, {dtype})"
                columns += f" REPLACE ({beside} AS ref_bits)"
            branches.append(
                f"SELECT {_text(run.key)} AS run_id, {columns}, {dtype} AS dtype FROM {rows}"
            )
        return branches

    def _derived(self, source: str, table: Table) -> list[str]:
        shown = set(wanted_keys(self.facts, table.kind, self.run_ids))
        shown.difference_update(self.withheld.get(source, ()))
        parts = self.fresh.tables[table.name].holding(shown)
        # A file with stale rows is read apart, since another file has new rows with the same keys.
        groups = [[p for p in parts if not p.stale], *([p] for p in parts if p.stale)]
        branches = []
        for group in filter(None, groups):
            hidden = {key for part in group for key in part.versions if key not in shown}
            hidden.update(group[0].stale)
            visible = {key for part in group for key in part.versions} - hidden
            test, keys = ("IN", visible) if len(visible) < len(hidden) else ("NOT IN", hidden)
            files = _parquet(self.located(part.file.path) for part in group)
            listed = ", ".join(map(_text, sorted(keys)))
            condition = f" WHERE {table.kind.key} {test} ({listed})" if keys else ""
            branches.append(f"FROM {files}{condition}")
        if table.name in self.fresh.unstored:
            branches.append(f"FROM {unstored_name(table.name)}")
        return branches


def _constant(rows: pa.Table) -> str:
    """The rows are written into the SQL, so that the script for the DuckDB shell has them too."""
    row_type = _sql_type(pa.struct(rows.schema))
    listed = f"{_text(json.dumps(rows.to_pylist()))}::JSON::{row_type}[]"
    return f"SELECT unnest({listed}, max_depth := 2)"


def _failing(schema: pa.Schema, reasons: Mapping[str, str]) -> str:
    """Rows that make a query fail, unless the query filters out their keys.

    DuckDB applies a filter on the key before the grouping, and all other filters after it.
    """
    key, *others = schema
    by_reason: dict[str, list[str]] = {}
    for each, reason in reasons.items():
        by_reason.setdefault(reason, []).append(each)
    listed = [
        f"SELECT unnest(string_split({_text(','.join(keys))}, ',')) AS {key.name}, "
        f"{_text(WITHHELD + reason)} AS message"
        for reason, keys in by_reason.items()
    ]
    columns = (f'error(min(message))::{_sql_type(f.type)} AS "{f.name}"' for f in others)
    return (
        f"SELECT {key.name}, {', '.join(columns)} FROM ({_union(listed)}) "
        f"GROUP BY {key.name} HAVING error(min(message))"
    )


def _by_owner(paths: list[str], role: str, schema: pa.Schema) -> str:
    """The key is cut from each file's name, so that a filter on the key skips the other files."""
    after = len(f"..{role}.parquet") + HASH_DIGITS
    owner = f"filename[-{after + ID_DIGITS}:-{after + 1}] AS {schema[0].name}"
    has_grown = role in _GROWN_ROLES
    files = _parquet(paths, ", filename = true" + ", union_by_name = true" * has_grown)
    rows = f"SELECT {owner}, * EXCLUDE filename FROM {files}"
    return f"{_nothing(schema)} UNION ALL BY NAME {rows}" if has_grown else rows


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
    """Each path is an SQL expression."""
    return f"read_parquet([{', '.join(paths)}], hive_partitioning = false{more})"


def path_text(path: str) -> str:
    """A string literal that DuckDB takes as exactly this path, and not as a pattern."""
    return _text(glob.escape(path))


def _text(value: str) -> str:
    """A string literal. A view's definition cannot take parameters."""
    # A message may name a file whose path is not UTF-8.
    return "'" + value.encode(errors="backslashreplace").decode().replace("'", "''") + "'"
