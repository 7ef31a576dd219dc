"""Kinds of fact that own data files. Runs and arrivals are built in, and others are passed in."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from ..corpus.reading import REJECTS
from . import sweep_facts


@dataclass(frozen=True)
class Kind:
    #: The name that manifests use.
    name: str
    #: The column that holds a fact's key, in every source and derived table.
    key: str
    #: The columns of each data file, by the file's role. SQL reads a role as `stored_<role>`.
    files: Mapping[str, pa.Schema]

    def keyed(self, columns: pa.Schema) -> pa.Schema:
        return pa.schema([(self.key, pa.string()), *columns])


def completed(rows: pa.Table, columns: pa.Schema) -> pa.Table:
    """Fill with nulls the columns that were added after an older file was written."""
    return pa.concat_tables([columns.empty_table(), rows], promote_options="default")


#: The role `lanes` is not listed, because query/sources.py reads lanes in a way of their own.
RUN = Kind(
    "run",
    "run_id",
    {
        "sweep_stats": sweep_facts.STATS,
        "sweep_blocks": sweep_facts.BLOCKS,
        sweep_facts.FIXED_STATS: sweep_facts.STATS,
    },
)
ARRIVAL = Kind("arrival", "arrival_id", {"rejects": REJECTS})
