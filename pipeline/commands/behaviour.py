"""`behaviour`: what an emulator must copy, and where it does not yet."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Unpack

import polars as pl

from ..analysis.behaviour import compare, findings, infer
from ..analysis.diff import lane_diff
from ..catalogue import CATALOGUE
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..floats import F32
from ..lanes import Signature
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import Run, references

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Behaviour:
    #: `trait, kernel, finding, lanes, witnesses, note`, trait by trait. For two runs, the traits
    #: that differ: `trait, kernel, left, right`, and then the `witnesses` and `note` of each side.
    rows: pl.DataFrame
    #: The run, in words.
    source: str
    #: The second run, if there is one.
    other_source: str | None = None
    #: For two runs, how many traits both determine alike, and how many only one determines.
    alike: int = 0
    undecided: int = 0
    #: For two runs, the kernels that differ in no trait, with their numbers of differing lanes.
    unexplained: Mapping[str, int] = field(default_factory=dict)


def behaviour(
    run: RunName,
    other: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Behaviour:
    """Infer flushing, fusion, rounding and the like from a run's lanes.

    With an `other` run, give only the traits on which the two differ.
    """
    if run == other == "-":
        raise InputError("only one of the two runs can come from standard input")
    given = [run] if other is None else [run, other]
    with ExitStack() as stack:
        runs = [
            stack.enter_context(opened(n, warehouse, kernels=kernels, **reading)) for n in given
        ]
        source, *others = map(describe, given, runs)
        names = [_kernels_with_traits(each, kernels) for each in runs]
        if not others:
            defined = dict(runs[0].provenance.definitions)
            shown = names[0] if kernels else [name for name in CATALOGUE if name not in defined]
            return Behaviour(pl.DataFrame(infer(references.samples(runs[0]), shown)), source)
        shared = _shared_kernels(runs, *names)
        found = compare(*(findings(references.samples(each), shared) for each in runs))
        rows = pl.DataFrame(found.differences)
        seem_alike = [name for name in shared if name not in rows["kernel"]]
        unexplained = _differing_lanes(runs, seem_alike)
        return Behaviour(rows, source, others[0], found.alike, found.undecided, unexplained)


def _differing_lanes(runs: list[Run], kernels: list[str]) -> dict[str, int]:
    """Counted among the operands that both runs have."""
    if not kernels:
        return {}
    sides = [lane_diff.lanes_of(run, kernels) for run in runs]
    summary = lane_diff.compare(runs, sides, common=False, limit=0).summary
    shared = summary.filter(~pl.col("class").is_in(lane_diff.ONE_SIDED))
    return dict(shared.group_by("kernel", maintain_order=True).agg(pl.sum("lanes")).iter_rows())


def _kernels_with_traits(run: Run, kernels: Sequence[str]) -> list[str]:
    if run.sweep:
        raise InputError(
            "a sweep keeps only its worst lanes, which would mislead: use `ulpmap capture`"
        )
    if run.dtype != F32:
        raise InputError(
            f"expected a run of f32, the only dtype whose traits are known; found "
            f"{run.dtype.name}. `ulpmap stats --by class` counts its flushed lanes."
        )
    names = chosen_kernels(kernels, [run])
    if unknown := [name for name in names if name not in run.known_kernels]:
        log.warning("left out, as unknown kernels: %s", ", ".join(unknown))
    if own := [name for name in names if name in dict(run.provenance.definitions)]:
        message = f"only shipped kernels have traits, and the run defines {', '.join(own)}"
        if own == names:
            raise InputError(message)
        log.warning("%s: those are left out", message)
    return [name for name in names if name not in (*own, *unknown)]


def _shared_kernels(runs: Sequence[Run], left: list[str], right: list[str]) -> list[str]:
    shared = [name for name in CATALOGUE if name in left and name in right]
    if not shared:
        raise InputError("nothing was compared: the two runs share no kernel that has traits")
    if unshared := [name for name in (*left, *right) if name not in shared]:
        log.warning("left out, as only one run has them: %s", ", ".join(unshared))
    signatures = [Signature(name, CATALOGUE[name].arity) for name in shared]
    if unequal := [s.name for s in signatures if runs[0].kernels[s] != runs[1].kernels[s]]:
        log.warning(
            "the runs have different operands for %s, which may be why a finding differs",
            ", ".join(unequal),
        )
    return shared
