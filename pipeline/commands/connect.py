"""`connect`: a DuckDB connection that has the warehouse's views."""

import logging

import duckdb

from ..query import user_tables
from ..query.run_names import Location
from ..query.views import open_views
from ..warehouse import Facts, Warehouse
from .schema import SCHEMA

log = logging.getLogger(__name__)


def connect(*, warehouse: Location = None) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB with every view and macro, over the warehouse as it is now.

    The warehouse's files are checked now. A query that needs a damaged file fails, and names it.
    """
    facts = Facts.of(Warehouse.existing(warehouse))
    connection, withheld = open_views(SCHEMA, facts, None, facts.run_ids(), facts.unknown("run"))
    for reason in withheld:
        if reason not in facts.lost.values():  # `Facts.of` has warned of lost manifests.
            log.warning("%s", reason)
    user_tables.create_views(connection, facts)
    return connection
