"""derived/views.sql, which defines the warehouse's views in the plain DuckDB shell."""

from ..lanes.identity import content_id
from ..warehouse import Facts, engine
from ..warehouse.files import publishing
from . import user_tables
from .sources import path_text


def write(facts: Facts, views: str) -> None:
    """`views` is from `views.for_the_shell`. The file is left alone if it would not change."""
    warehouse = facts.warehouse
    statements = [views]
    for name, path in user_tables.stored(warehouse).items():
        relative = path_text(path.relative_to(warehouse.root).as_posix())
        statements.append(
            user_tables.view_statement(name, f"getvariable('warehouse') || {relative}")
        )
    opening = engine.statement("shell").format(
        script_id=content_id(facts.state_id, statements),
        root=path_text(f"{warehouse.root.absolute().as_posix()}/"),
        manifests=len(facts.table["manifest"].unique()),
    )
    script, path = "\n".join([opening, *statements]).encode(), warehouse.derived / "views.sql"
    if not (path.exists() and path.read_bytes() == script):
        with publishing(path) as draft:
            draft.write_bytes(script)
