"""A sweep's statistics, which are read as stored, because a sweep keeps only a few lanes."""

import logging
from collections import Counter
from collections.abc import Collection

import pyarrow as pa

from ... import arrow_compute as pc
from ...backends.sweep_protocol import CLASSES
from ...catalogue.inputs import has_few_inputs
from ...warehouse import Run, sweep_facts

log = logging.getLogger(__name__)

_CLASS_ROWS = pa.schema([("kernel", pa.string()), ("class", pa.string()), ("lanes", pa.int64())])


def stored(run: Run, kernels: Collection[str] = ()) -> pa.Table:
    """The rows of these kernels, or of all, and of their binades. Warns if they are out of date."""
    shown = [name for name in run.arities if not kernels or name in kernels]
    if older := [name for name in shown if not run.has_current_oracle(name)]:
        log.warning("an older oracle judged %s: sweep again for today's figures", ", ".join(older))
    stats = sweep_facts.read(run, "sweep_stats")
    return stats.filter(pc.is_in(stats["kernel"], pa.array(list(kernels)))) if kernels else stats


def statistics(run: Run, by: str | None = None, kernels: Collection[str] = ()) -> pa.Table:
    """The rows of `stats`. By class, a sweep has only the number of lanes."""
    stats = stored(run, kernels)
    ranked = sweep_facts.ranked(stats, by_binade=by == "binade")
    if by != "class":
        return ranked
    totals = stats.filter(pc.is_null(stats["binade"]))
    counts = dict(zip(totals["kernel"].to_pylist(), totals["classes"].to_pylist(), strict=True))
    rows = [
        {"kernel": kernel, "class": name.value, "lanes": lanes}
        for kernel in ranked["kernel"].to_pylist()
        for name, lanes in zip(CLASSES, counts[kernel], strict=True)
        if lanes
    ]
    return pa.Table.from_pylist(rows, _CLASS_ROWS)


def without_reference(run: Run, kernels: Collection[str]) -> Counter[str]:
    """By kernel, the lanes that the sweep ran but could not judge."""
    stats = sweep_facts.read(run, "sweep_stats")
    judged = _lanes(stats.filter(pc.is_null(stats["binade"])))
    unjudged = _lanes(sweep_facts.read(run, "sweep_blocks")) - judged
    return Counter({name: lanes for name, lanes in unjudged.items() if name in kernels})


def has_all_lanes(run: Run, kernels: Collection[str]) -> bool:
    """Whether the sweep kept every lane of these kernels, as it does if they have few inputs."""
    swept = _lanes(sweep_facts.read(run, "sweep_blocks"))
    known = run.known_kernels
    return all(
        name in known and has_few_inputs(known[name]) and kept >= swept[name]
        for (name, _), kept in run.kernels.items()
        if name in kernels
    )


def _lanes(rows: pa.Table) -> Counter[str]:
    counts = Counter[str]()
    for name, lanes in zip(rows["kernel"].to_pylist(), rows["lanes"].to_pylist(), strict=True):
        counts[name] += lanes
    return counts
