"""`export`: write a run's lanes and provenance as a corpus file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from ..analysis.exports import write_run
from ..corpus import ReadOptions
from ..query.run_names import Location, RunName, chosen_kernels, opened


def export(
    run: RunName,
    output: Location = None,
    *,
    kernels: Sequence[str] = (),
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> None:
    """Write a run's lanes and provenance: to a file, else to standard output."""
    with opened(run, warehouse, kernels=kernels, **reading) as source:
        provenance = source.provenance
        if source.sweep:
            provenance = replace(provenance, labels=(("kept_from_sweep", source.run_id),))
        names = chosen_kernels(kernels, [source])
        batches = (lanes.only(names) for lanes in source.batches())
        write_run(run, source, output, provenance.of_kernels(names), batches)
