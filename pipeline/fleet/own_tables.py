"""Keeping the user's own tables up to date, from a folder that has one SELECT in each file."""

import graphlib
import json
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from ..exceptions import InputError
from ..lanes.identity import content_id
from ..query import stamped_files, user_sql, user_tables, views
from ..text_files import name_of, read_text
from ..warehouse import Facts, engine
from ..warehouse.files import storage_errors
from ..warehouse.tables import Schema

# A query that reads the clock or a file of its own can change though the warehouse does not.
_VOLATILE = re.compile(
    r"""(?i)\b(now|today|(get_)?current_\w+|localtime\w*|random|glob|read_\w+|\w+_scan)\b"""
    r"|\.(csv|tsv|parquet|(nd)?jsonl?|gz|zst)\b"
)


class Outcome(NamedTuple):
    table: str
    #: `rebuilt`, `removed` or `failed`.
    action: str
    reason: str


def refresh(
    schema: Schema, facts: Facts, folder: Path, state_id: str, full: bool
) -> Iterator[Outcome]:
    """Build the tables that are stale. One that fails stops only those that read it.

    `state_id` changes with the facts, and with ulpmap's own views and tables.
    """
    source, queries = name_of(folder.resolve()), dict[str, str]()
    paths = {path.stem.lower(): path for path in _files(folder)}
    stored = user_tables.stored(facts.warehouse)
    for name in stored.keys() - paths.keys():
        if stamped_files.stamp_of(stored[name]).get("source", source) == source:
            with storage_errors(f"delete {stored[name]}"):
                stored[name].unlink(missing_ok=True)
            yield Outcome(name, "removed", "its file has gone")
    for name, path in paths.items():
        try:
            queries[name] = _query(schema, name, path)
        except InputError as error:
            yield Outcome(name, "failed", str(error))
    own = {name for name in paths if not views.is_taken(schema, name)}
    reads = {name: _tables_in(query) & own - {name} for name, query in queries.items()}
    sorter = graphlib.TopologicalSorter(reads)
    with suppress(graphlib.CycleError):  # The sorter still gives the tables outside the cycle.
        sorter.prepare()
    order: list[str] = []
    while ready := sorter.get_ready():
        order += (name for name in ready if name in reads)
        sorter.done(*ready)
    for name in sorted(reads.keys() - set(order)):
        yield Outcome(name, "failed", f"{name_of(paths[name])} needs tables that read each other")
    built: dict[str, str] = {}
    for name in order:
        if lacking := sorted(reads[name] - built.keys()):
            yield Outcome(
                name, "failed", f"{name_of(paths[name])} reads {lacking[0]}, which failed"
            )
            continue
        is_volatile = _VOLATILE.search(engine.without_comments(queries[name]))
        inputs = [state_id, *(built[other] for other in sorted(reads[name]))]
        stamp = {
            "source": source,
            "facts": facts.state_id,
            "sql": content_id(queries[name]),
            "inputs": uuid.uuid4().hex if is_volatile else content_id(inputs),
        }
        path = facts.warehouse.user_tables / f"{name}.parquet"
        before = stamped_files.stamp_of(path)
        try:
            if full or before != stamp:
                user_sql.write_stamped(schema, facts, queries[name], path, stamp)
                yield Outcome(name, "rebuilt", "asked for" if full else _reason(before, stamp))
            built[name] = content_id(stamp)
        except InputError as error:
            yield Outcome(name, "failed", f"{name_of(paths[name])}: {error}")


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"expected {folder} to be a folder of .sql files")
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() == ".sql" and p.name[0] != "."]
    if len({path.stem.lower() for path in paths}) < len(paths):
        raise InputError(f"two files in {folder} have names that differ only in letter case")
    return paths


def _query(schema: Schema, name: str, path: Path) -> str:
    text = read_text(path)
    if not user_tables.NAME.fullmatch(name):
        problem = "expected a name of letters, digits and _, which becomes the table's name"
    elif views.is_taken(schema, name) or name == "status":
        problem = f"ulpmap has its own table {name}, so give the file another name"
    else:
        try:
            kinds = [statement.type.name for statement in duckdb.extract_statements(text)]
        except duckdb.Error as error:
            raise InputError(f"{name_of(path)}: {error}") from None
        if kinds and kinds[-1] in ("SELECT", "MULTI") and "SELECT" not in kinds[:-1]:
            return text
        problem = "expected one SELECT"
    raise InputError(f"{name_of(path)}: {problem}")


def _tables_in(query: str) -> set[str]:
    """The tables in DuckDB's syntax tree. A PIVOT has no tree, so all of its words count."""
    with duckdb.connect() as connection:
        ((tree,),) = connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    if json.loads(tree)["error"]:
        return user_tables.words_in(query)
    return set(re.findall(r'"table_name":"(\w+)"', tree.lower()))


def _reason(before: dict[str, str], now: dict[str, str]) -> str:
    if not before:
        return "a new table"
    if before["sql"] != now["sql"]:
        return "changed SQL"
    return "new facts" if before["facts"] != now["facts"] else "changed inputs"
