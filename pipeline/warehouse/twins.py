"""Finding twins: runs that have equal rows in a table, so that the rows are computed only once."""

import functools
from collections.abc import Collection, Container, Hashable
from typing import NamedTuple

from . import kinds
from .facts import Facts
from .run import Run
from .tables import Table


class Plan(NamedTuple):
    #: The keys of the facts whose rows must be computed.
    computed: list[str]
    #: For each other run, the twin whose rows it gets.
    copied: dict[str, str]


class Twins:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.run = functools.cache(facts.run)

    def plan(self, table: Table, keys: Collection[str], done: Container[str]) -> Plan:
        """Each run copies from a twin in `done`, or else from the first of its twins in `keys`."""
        if table.kind is not kinds.RUN:
            return Plan(list(keys), {})
        plan, sources = Plan([], {}), dict[Hashable, str]()
        for run in filter(None, map(self.run, keys)):
            likeness = table.likeness(run)
            if likeness not in sources:
                sources[likeness] = self._twin_in(done, table, run).run_id
            if sources[likeness] == run.run_id:
                plan.computed.append(run.run_id)
            else:
                plan.copied[run.run_id] = sources[likeness]
        return plan

    def _twin_in(self, done: Container[str], table: Table, run: Run) -> Run:
        """The latest twin, or else the run itself."""
        keys = (key for key in reversed(self._by_lane_set.get(run.lane_set, [])) if key in done)
        others, likeness = filter(None, map(self.run, keys)), table.likeness(run)
        return next((other for other in others if table.likeness(other) == likeness), run)

    @functools.cached_property
    def _by_lane_set(self) -> dict[str, list[str]]:
        return self._facts.runs_by_lane_set()
