"""`ref`: write the correctly rounded reference for a run's inputs."""

import itertools
import logging
from collections import Counter
from collections.abc import Sequence
from typing import Unpack

from ..analysis.exports import REFERENCE_PROVENANCE, with_reference_outputs, write_run
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..query.run_names import Location, RunName, chosen_kernels, opened
from ..wording import counted

log = logging.getLogger(__name__)


def ref(
    run: RunName,
    output: Location = None,
    *,
    kernels: Sequence[str] = (),
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> None:
    """Write the reference for a run's inputs, in their order: to a file, else to standard output.

    Lanes that have no reference are left out, and counted in a warning.
    """
    skipped: Counter[str] = Counter()
    with opened(run, warehouse, kernels=kernels, **reading) as source:
        names = chosen_kernels(kernels, [source])
        batches = (
            with_reference_outputs(lanes.only(names), source.catalogue, skipped)
            for lanes in source.batches()
        )
        first = next(filter(len, batches), None)
        if first is None:
            raise InputError(f"no lane has a reference: {counted(skipped)}")
        provenance = REFERENCE_PROVENANCE.with_catalogue(source.catalogue).of_kernels(names)
        write_run(run, source, output, provenance, itertools.chain([first], batches))
    if skipped:
        log.warning("skipped, with no reference: %s", counted(skipped))
