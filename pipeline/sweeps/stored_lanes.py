"""The worst lanes that a warehouse holds for a kernel, from which a search can carry on."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..backends.sweep_protocol import Records
from ..exceptions import SystemFailure
from ..warehouse import Run
from . import certified
from .domain import Domain
from .steering import Lane, worst_operands

log = logging.getLogger(__name__)

MOST_LANES = 32
_MOST_RUNS = 32
#: The oracle grades up to this many lanes of each run.
_MOST_GRADED = 1 << 20


class StoredLanes(NamedTuple):
    operands: list[Lane]
    #: The runs that gave them.
    run_ids: list[str]


def worst_stored(domain: Domain, runs: Sequence[Run]) -> StoredLanes:
    """The newest runs take turns, so that one bad device does not give all the lanes."""
    rankings = []
    for run in itertools.islice(_distinct_runs(domain, runs), _MOST_RUNS):
        try:
            worst = worst_operands(domain.kernel, _graded(domain, run), MOST_LANES)
        except SystemFailure as damage:
            log.warning("the search does not start from run %s: %s", run.run_id, damage)
        else:
            rankings.append([(lane, run.run_id) for lane in worst])
    chosen: dict[Lane, str] = {}
    for lane, run_id in filter(None, itertools.chain(*itertools.zip_longest(*rankings))):
        if len(chosen) < MOST_LANES:
            chosen.setdefault(lane, run_id)
    return StoredLanes(list(chosen), list(dict.fromkeys(chosen.values())))


def _distinct_runs(domain: Domain, runs: Sequence[Run]) -> Iterator[Run]:
    """The devices' runs in which the kernel's name means the same, newest first."""
    kernel, seen = domain.kernel, set[str]()
    for run in sorted(runs, key=lambda run: (run.time, run.run_id), reverse=True):
        if run.provenance.kind != "device" or run.lane_set in seen:
            continue
        theirs = run.known_kernels.get(kernel.name) if kernel.name in run.arities else None
        if theirs and theirs.meaning == kernel.meaning:
            seen.add(run.lane_set)
            yield run


def _graded(domain: Domain, run: Run) -> Records:
    kernel, room = domain.kernel, _MOST_GRADED
    parts = [np.zeros(0, certified.CERTIFIED)]
    for batch in run.batches():
        lanes = batch.only([kernel.name])
        operand_bits = lanes.operand_bits[: kernel.arity]
        if len(inside := np.flatnonzero(domain.holds(operand_bits))[:room]):
            parts.append(certified.certify(kernel, operand_bits[:, inside], lanes.out_bits[inside]))
        if not (room := room - len(inside)):
            break
    return np.concatenate(parts)
