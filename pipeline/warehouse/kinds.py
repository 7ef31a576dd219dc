"""The kinds of fact that own data files. Each role's files are the source `stored_<role>`."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from ..blas import facts
from ..corpus.reading import REJECTS
from ..ml.facts import CANDIDATES, TRIALS
from . import sweep_facts


@dataclass(frozen=True)
class Kind:
    #: As the log has it.
    name: str
    #: The column that holds a fact's key, in every source and derived table.
    key: str
    #: The columns of each role's files.
    files: Mapping[str, pa.Schema]

    def keyed(self, columns: pa.Schema) -> pa.Schema:
        return pa.schema([(self.key, pa.string()), *columns])


def completed(rows: pa.Table, columns: pa.Schema) -> pa.Table:
    """A file of an earlier format lacks the columns that were added since. They are null."""
    return pa.concat_tables([columns.empty_table(), rows], promote_options="default")


#: A run's lanes are left out: they have sources of their own.
RUN = Kind("run", "run_id", {"sweep_stats": sweep_facts.STATS, "sweep_blocks": sweep_facts.BLOCKS})
ARRIVAL = Kind("arrival", "arrival_id", {"rejects": REJECTS})
SUITE = Kind("suite", "suite_id", {"fixture_runs": facts.RUNS})
TUNING = Kind("tuning", "tuning_id", {"trials": TRIALS, "candidates": CANDIDATES})

KINDS = (RUN, ARRIVAL, SUITE, TUNING)
