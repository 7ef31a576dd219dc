"""The user's own tables, which `refresh --tables` stores, as views beside ulpmap's own.

Only their rows are stored, and never their SQL, so reading a warehouse runs no code of anyone's.
"""

import logging
import re
from pathlib import Path

from ..warehouse import Facts, Warehouse, engine
from ..warehouse.files import Damage
from . import stamped_files
from .sources import path_text

log = logging.getLogger(__name__)

NAME = re.compile("[a-z_][a-z0-9_]*")


def stored(warehouse: Warehouse) -> dict[str, Path]:
    paths = sorted(warehouse.user_tables.glob("*.parquet"))
    return {path.stem: path for path in paths if NAME.fullmatch(path.stem)}


def words_in(query: str) -> set[str]:
    return set(re.findall(r"\w+", engine.without_comments(query).lower()))


def view_statement(name: str, path_expression: str) -> str:
    return (
        f'CREATE VIEW "{name}" AS FROM read_parquet({path_expression}, hive_partitioning = false);'
    )


def create_views(connection: engine.Connection, facts: Facts, named_in: str | None = None) -> None:
    """Define the tables that a query names, or else all that are whole."""
    advice = "Run `ulpmap refresh --tables DIR`"
    for name, path in stored(facts.warehouse).items():
        if named_in is not None and name not in words_in(named_in):
            continue
        if not (stamp := stamped_files.stamp_of(path)):
            if named_in is not None:
                raise Damage(f"{path} is damaged. {advice}.")
            log.warning("%s is damaged, and is left out. %s.", path, advice)
            continue
        if stamp["facts"] != facts.state_id:
            log.warning("your table %s is older than the warehouse's facts. %s.", name, advice)
        located = path_text(f"{engine.folder_name(path.parent)}/{path.name}")
        connection.execute(view_statement(name, located))
