"""The warehouse as SQL. A view is defined, and its tables refreshed, only when it is wanted."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..warehouse import engine, index, references, tables
from ..warehouse.facts import Facts
from ..warehouse.files import publishing
from ..warehouse.run import Run, checked
from . import damaged_facts
from .sources import DERIVED, FACT_FILES, JUDGED_LANES, Sources, unstored_name

#: The named history queries. Each is a plain SELECT, and a view of the same name.
HISTORY = (
    "across_devices", "across_drivers", "regressions", "first_change", "agreement", "odd_one_out",
    "nondeterminism",
)  # fmt: skip

_READ = re.compile(r'(?i)\b(?:FROM|JOIN|DESCRIBE|SUMMARIZE|PIVOT)\s+"?(\w+)')
_CATALOGUE = re.compile(r"(?i)\bshow\b|information_schema|duckdb_|sqlite_|pragma")
_COMMENT = re.compile("--.*")


class Defined(NamedTuple):
    #: The facts whose rows in the derived tables had to be built first.
    refreshed: list[tables.Name]
    #: Each reason why some rows are withheld.
    withheld: list[str]


def script_path(facts: Facts) -> Path:
    return facts.warehouse.derived / "views.sql"


@functools.cache
def definitions() -> dict[str, str]:
    """The statement that defines each view and table macro, by its name."""
    named = {name: engine.statement(f"history/{name}") for name in HISTORY}
    return {
        **engine.statements("views"),
        **engine.statements("history/parts"),
        **{name: f"CREATE VIEW {name} AS\n{query}" for name, query in named.items()},
    }


def view_names() -> list[str]:
    return [name for name, statement in definitions().items() if "CREATE VIEW" in statement]


def create(
    connection: engine.Connection,
    facts: Facts,
    run_ids: Collection[str],
    *,
    query: str | None = None,
    unchecked: Mapping[str, str] | None = None,
    guests: Sequence[Run] = (),
    with_lanes: bool = True,
    watched: tables.Watched,
) -> Defined:
    """Define the views that a query plainly names (or all), over some runs.

    Every file behind them is checked first, and what is derived is built if it is stale or
    damaged. The rows of a damaged fact are withheld: a query that needs them fails. So are those of
    the `unchecked` runs, each for the reason given, and without `with_lanes` all lanes.
    """
    wants_all = query is None or _CATALOGUE.search(query)
    wanted = _needs(definitions() if wants_all else _read_by(query or ""))
    names = [DERIVED[source] for source in wanted if source in DERIVED]
    fresh = tables.refresh(facts, run_ids, names, must_store=False, watched=watched)
    unread = () if with_lanes else ("stored_lanes", "stored_judged_lanes")
    read = [source for source in wanted if source not in unread]
    withheld = damaged_facts.by_source(facts, read, run_ids, fresh, unchecked or {})
    reasons = [reason for by_key in withheld.values() for reason in by_key.values()]
    withheld |= {source: dict.fromkeys(run_ids, "lanes were not asked for") for source in unread}
    for guest in guests:
        checked(guest)
    unreferenced = set()
    if "stored_judged_lanes" in read:
        readable = [run_id for run_id in run_ids if run_id not in withheld["stored_judged_lanes"]]
        unreferenced = tables.mend_references(facts, readable, watched)
    for run in filter(None, map(facts.run, unreferenced)):
        rows = functools.partial(references.computed_rows, run, JUDGED_LANES)
        engine.create_streamed_view(connection, unstored_name(run.run_id), JUDGED_LANES, rows)
    for name, table in fresh.unstored.items():
        connection.from_arrow(table).create(unstored_name(name))
    if "stored_facts" in wanted:
        connection.from_arrow(facts.table).create("stored_facts")
    prefix = engine.folder_name(facts.warehouse.root) + "/"
    sources = Sources(facts, run_ids, fresh, prefix, guests, withheld, unreferenced)
    for statement in _statements(sources, wanted):
        connection.execute(statement)
    return Defined(fresh.stale, list(dict.fromkeys(reasons)))


def write_script(facts: Facts, fresh: tables.Refreshed) -> None:
    """The same views for the plain DuckDB shell, which is to be started in the warehouse."""
    root = facts.warehouse.root
    sources = Sources(facts, facts.run_ids(), fresh, "")
    opening = engine.statement("shell").format(
        index=index.path_for(facts.warehouse).relative_to(root).as_posix(),
        log=facts.warehouse.log.relative_to(root).as_posix(),
        manifests=len(facts.table["manifest"].unique()),
    )
    statements = [opening, *engine.preamble(), *_statements(sources, _needs(definitions()))]
    script = "\n".join(statements).encode()
    if not (script_path(facts).exists() and script_path(facts).read_bytes() == script):
        with publishing(script_path(facts)) as draft:
            draft.write_bytes(script)


def _statements(sources: Sources, names: Iterable[str]) -> Iterable[str]:
    for name in names:
        if name in FACT_FILES or name in DERIVED:
            yield f"CREATE VIEW {name} AS {sources.select(name)};"
        elif name in definitions():
            yield definitions()[name]


def _needs(words: Iterable[str]) -> list[str]:
    """These words and all that their definitions mention, with each after what it needs."""
    ordered: list[str] = []
    seen = set()

    def visit(word: str) -> None:
        if word not in seen:
            seen.add(word)
            for needed in _read_by(definitions().get(word, "")):
                visit(needed)
            ordered.append(word)

    for word in words:
        visit(word)
    return ordered


def _read_by(statement: str) -> list[str]:
    """Not every word, since `lanes` is a column too."""
    return [name.lower() for name in _READ.findall(_COMMENT.sub("", statement))]
