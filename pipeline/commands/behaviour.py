"""`behaviour`: what an emulator must copy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from ..analysis.behaviour import infer
from ..catalogue import CATALOGUE
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..floats import F32
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import references

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Behaviour:
    #: `trait, kernel, finding, lanes, witnesses, note`, trait by trait.
    rows: pl.DataFrame
    #: The run, in words.
    source: str


def behaviour(
    run: RunName,
    *,
    kernels: Sequence[str] = (),
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Behaviour:
    """Infer flushing, fusion, rounding and the like from a run's lanes."""
    with opened(run, warehouse, kernels=kernels, **reading) as subject:
        if subject.sweep:
            raise InputError(
                "a sweep keeps only its worst lanes, which would mislead: use `ulpmap capture`"
            )
        if subject.dtype != F32:
            raise InputError(
                f"expected a run of f32, the only dtype whose traits are known; found "
                f"{subject.dtype.name}. `ulpmap stats --by class` counts its flushed lanes."
            )
        names = chosen_kernels(kernels, [subject])
        if unknown := [name for name in names if name not in subject.known_kernels]:
            log.warning("left out, as unknown kernels: %s", ", ".join(unknown))
        defined = dict(subject.provenance.definitions)
        if own := [name for name in names if name in defined]:
            message = f"only shipped kernels have traits, and the run defines {', '.join(own)}"
            if own == names:
                raise InputError(message)
            log.warning("%s: those are left out", message)
        shown = [name for name in (names if kernels else CATALOGUE) if name not in defined]
        rows = infer(references.samples(subject), shown)
        return Behaviour(pl.DataFrame(rows), describe(run, subject))
