"""The warehouse as SQL. A view is defined, and its tables refreshed, only when it is needed."""

import functools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import duckdb

from ..exceptions import SystemFailure
from ..floats import F32
from ..warehouse import engine, integrity, kinds, references, table_builder
from ..warehouse.facts import Facts
from ..warehouse.run import Run, checked
from ..warehouse.tables import Schema
from ..wording import plural
from .sources import JUDGED_LANES, SOURCE_CODE, Sources, file_sources, table_sources, unstored_name

log = logging.getLogger(__name__)

#: The named history queries. Each is a plain SELECT, and a view of the same name.
HISTORY = (
    "across_devices", "across_drivers", "regressions", "first_change", "agreement",
    "agreement_groups", "odd_one_out", "nondeterminism",
)  # fmt: skip

# DuckDB plans a view again for each place that reads it, which takes seconds for these small ones.
_OFTEN_READ = (
    "runs", "run_kernels", "appearances", "sample_kernels", "joined_fingerprints",
    "changed_run_pairs",
)  # fmt: skip

_READ = re.compile(r'(?i)\b(?:FROM|JOIN|DESCRIBE|SUMMARIZE|PIVOT)\s+"?(\w+)')
_RUNS_TEXT = re.compile(r"(?i)\bquery\b|json_execute")
_LISTS_ALL_VIEWS = re.compile(r"(?i)\bshow\b|information_schema|duckdb_|sqlite_|pragma")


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


def code_behind(query: str | None) -> list[str] | None:
    """The query and the definitions of the views that it reads. None if it may need every view."""
    if query is None or _LISTS_ALL_VIEWS.search(engine.without_comments(query)):
        return None
    code = definitions() | SOURCE_CODE
    return [query, *(code.get(name, "") for name in _needs(_read_by(query)))]


def open_views(
    schema: Schema,
    facts: Facts,
    query: str | None,
    run_ids: Collection[str],
    unchecked: Mapping[str, str],
    extra_runs: Sequence[Run] = (),
    with_lanes: bool = True,
    variables: Mapping[str, object] | None = None,
) -> tuple[engine.Connection, list[str]]:
    """A connection with the views that a query names, or every view, and why rows are withheld.

    Every file behind the views is checked first, and derived files that are stale or damaged are
    rebuilt. Some rows are withheld, which means that a query that needs them fails:

    - the rows of a damaged fact;
    - the rows of the `unchecked` runs, each with the reason given there;
    - all lanes, if `with_lanes` is off.

    Give `variables` if the query will set no others. The views that depend on them are then
    computed only once.
    """
    code = code_behind(query)
    only = F32 if code and _is_all_float32(facts, run_ids, query or "") else None
    connection = engine.connect(code=code, only=only)
    wanted = _needs(definitions() if code is None else _read_by(query or ""))
    tables = table_sources(schema)
    needed = [tables[source] for source in wanted if source in tables]
    fresh = table_builder.refresh(facts, run_ids, needed, must_store=False)
    for kind, count in Counter(kind for kind, _ in fresh.stale).items():
        names = ", ".join(built.table for built in fresh.built)
        log.info("refreshed the tables for %s first: %s", plural(count, kind), names)
    unread = () if with_lanes else ("stored_lanes", "stored_judged_lanes")
    read = [source for source in wanted if source not in unread]
    withheld = _withheld(schema, facts, read, run_ids, fresh, unchecked)
    reasons = [reason for by_key in withheld.values() for reason in by_key.values()]
    withheld |= {source: dict.fromkeys(run_ids, "lanes were not asked for") for source in unread}
    for run in extra_runs:
        checked(run)
    unreferenced = set()
    if "stored_judged_lanes" in read:
        readable = [run_id for run_id in run_ids if run_id not in withheld["stored_judged_lanes"]]
        unreferenced = table_builder.repair_references(facts, readable)
    for run in filter(None, map(facts.run, unreferenced)):
        rows = functools.partial(references.computed_rows, run, JUDGED_LANES)
        engine.create_streamed_view(connection, unstored_name(run.run_id), JUDGED_LANES, rows)
    for name, table in fresh.unstored.items():
        connection.from_arrow(table).create(unstored_name(name))
    if "stored_facts" in wanted:
        connection.from_arrow(facts.table).create("stored_facts")
    prefix = engine.folder_name(facts.warehouse.root) + "/"
    sources = Sources(schema, facts, run_ids, fresh, prefix, extra_runs, withheld, unreferenced)
    try:
        for name, value in (variables or {}).items():
            connection.execute(f"SET VARIABLE {name} = ?", [value])
        as_tables = _OFTEN_READ if variables is not None and not reasons else ()
        for statement in _statements(sources, wanted, as_tables):
            connection.execute(statement)
    except duckdb.Error as error:
        raise unreadable_file(error) from None
    return connection, list(dict.fromkeys(reasons))


def unreadable_file(error: duckdb.Error) -> SystemFailure:
    cause = str(error).splitlines()[0]
    return SystemFailure(f"a stored file cannot be read: {cause}. Run `ulpmap verify`.")


def for_the_shell(schema: Schema, facts: Facts, fresh: table_builder.Refreshed) -> str:
    """The statements that define every view in the DuckDB shell, given `stored_facts`."""
    sources = Sources(schema, facts, facts.run_ids(), fresh, None)
    return "\n".join([*engine.preamble(), *_statements(sources, _needs(definitions()))])


def is_taken(schema: Schema, name: str) -> bool:
    """Whether one of ulpmap's own views or sources has this name."""
    return name in {*definitions(), *schema.constants, "kernels"} or name.startswith(
        ("stored_", "unstored_")
    )


def _is_all_float32(facts: Facts, run_ids: Collection[str], query: str) -> bool:
    """Whether no macro can be given another dtype. The views give them only those of the runs."""
    if engine.depends_on_formats(query) or _RUNS_TEXT.search(query):
        return False
    return facts.dtypes(run_ids) <= {F32.name}


def _withheld(
    schema: Schema,
    facts: Facts,
    names: Iterable[str],
    run_ids: Collection[str],
    fresh: table_builder.Refreshed,
    unchecked: Mapping[str, str],
) -> dict[str, dict[str, str]]:
    """For each name that is a source: the keys of the facts to withhold, each with its reason."""

    @functools.cache
    def damaged(kind: str, role: str) -> dict[str, str]:
        owners = facts.files(kind, run_ids if kind == kinds.RUN.name else None)
        files = {path: sha256 for each in owners for path, sha256 in each.in_role(role).items()}
        faults = integrity.damaged(facts.warehouse, files)
        reasons = {
            each.key: facts.damage(kind, each.key) or faults.get(path)
            for each in owners
            for path in each.in_role(role)
        }
        return {key: reason for key, reason in reasons.items() if reason}

    withheld, files, tables = {}, file_sources(schema), table_sources(schema)
    for source in names:
        if source in files:
            kind, role = files[source]
            reasons = damaged(kind.name, role)
        elif source in tables:
            kind, stored = tables[source].kind, fresh.tables[tables[source].name].versions
            failures = (item for item in fresh.failures.items() if item[0][0] == kind.name)
            reasons = {key: reason for (_, key), reason in failures if key not in stored}
        else:
            continue
        unknown = unchecked if kind is kinds.RUN else facts.unknown(kind.name)
        withheld[source] = {**reasons, **unknown}
    return withheld


def _statements(
    sources: Sources, names: Iterable[str], as_tables: Collection[str] = ()
) -> Iterator[str]:
    for name in names:
        if name in as_tables:
            yield definitions()[name].replace("CREATE VIEW", "CREATE TABLE")
        elif name in definitions():
            yield definitions()[name]
        elif select := sources.select(name):
            yield f"CREATE VIEW {name} AS {select};"


def _needs(words: Iterable[str]) -> list[str]:
    """These names and every name that their definitions read, in the order to define them."""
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
    """The names that follow FROM and the like. Elsewhere, `lanes` may be just a column."""
    return [name.lower() for name in _READ.findall(engine.without_comments(statement))]
