"""The warehouse as SQL. A view is defined, and its tables refreshed, only when it is wanted."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from . import engine, index, tables
from .derivations import TABLES
from .facts import Facts
from .files import publishing
from .run import Run
from .segments import Segments
from .sources import Sources

#: The named history queries. Each is a plain SELECT, and a view of the same name.
HISTORY = (
    "across_devices", "across_drivers", "regressions", "first_change", "agreement", "odd_one_out",
    "nondeterminism",
)  # fmt: skip

_READ = re.compile(r'(?i)\b(?:FROM|JOIN|DESCRIBE|SUMMARIZE|PIVOT)\s+"?(\w+)')
_CATALOGUE = re.compile(r"(?i)\bshow\b|information_schema|duckdb_|sqlite_|pragma")
_COMMENT = re.compile("--.*")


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
    refresh: Callable[[Collection[str], Collection[str]], tables.Refreshed],
    *,
    query: str | None = None,
    run_ids: Collection[str] | None = None,
    guests: Sequence[Run] = (),
) -> None:
    """Define the views that a query plainly names (or all), over some runs (or all).

    `refresh` is given the runs, and the tables that must be whole for them.
    """
    run_ids = facts.run_ids() if run_ids is None else run_ids
    wants_all = query is None or _CATALOGUE.search(query)
    wanted = _needs(definitions() if wants_all else _read_by(query or ""))
    fresh = refresh(run_ids, _tables_in(wanted))
    fresh.require_whole()
    prefix = facts.warehouse.root.absolute().as_posix() + "/"
    sources = Sources(facts, run_ids, fresh.tables.__getitem__, prefix, guests)
    if "stored_judged_lanes" in wanted:
        tables.renew_references(facts, run_ids)
    if "stored_facts" in wanted:
        connection.from_arrow(facts.table).create("stored_facts")
    for statement in _statements(sources, wanted):
        connection.execute(statement)


def require_intact_tables(facts: Facts, query: str) -> None:
    """Of the derived tables that a query reads."""
    tables.require_intact(facts, _tables_in(_needs(_read_by(query))))


def write_script(facts: Facts, fresh: dict[str, Segments]) -> None:
    """The same views for the plain DuckDB shell, which is to be started in the warehouse."""
    root = facts.warehouse.root
    sources = Sources(facts, facts.run_ids(), fresh.__getitem__, "")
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
    selects = sources.selects()
    for name in names:
        if name in selects:
            yield f"CREATE VIEW {name} AS {selects[name]()};"
        elif name in definitions():
            yield definitions()[name]


def _tables_in(sources: Collection[str]) -> list[str]:
    return [name for name in TABLES if f"stored_{name}" in sources]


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
