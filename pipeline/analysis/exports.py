"""Writing a run as a corpus file, with its own outputs or with the reference's."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import corpus, oracle
from ..catalogue import Catalogue
from ..corpus.text_writers import write_obs
from ..lanes import Lanes, Provenance
from ..query.run_names import Location, RunName
from ..warehouse import Run
from ..warehouse.output_files import output_file
from ..wording import plural
from .completeness import UNREADABLE_LABEL, unreadable_lines

log = logging.getLogger(__name__)

REFERENCE_PROVENANCE = Provenance.of_reference(f"ulpmap oracle {oracle.VERSION}, correctly rounded")


def with_reference_outputs(
    lanes: Lanes, catalogue: Catalogue, skipped: Counter[str], *, beside_outputs: bool = False
) -> Lanes:
    """Replace each output by its reference. Lanes with none are dropped, and added to `skipped`.

    With `beside_outputs`, an overflow that has two right results gets the one like its output.
    """
    ref_bits = np.zeros(len(lanes), np.uint32)
    defined, known = np.zeros(len(lanes), bool), catalogue.known(lanes.kernels)
    for (name, _), where in lanes.by_kernel():
        if name in known:
            reference = oracle.reference(known[name], lanes.operand_bits[:, where])
            if beside_outputs:
                reference = reference.beside(catalogue.dtype, lanes.out_bits[where])
            ref_bits[where], defined[where] = reference.bits, reference.defined
        if missing := int((~defined[where]).sum()):
            skipped[name] += missing
    return replace(lanes, out_bits=ref_bits)[defined]


def write_run(
    name: RunName, source: Run, output: Location, provenance: Provenance, batches: Iterable[Lanes]
) -> None:
    """Write `batches`, which come from `source`, to `output` or else to standard output."""
    if source.sweep:
        log.info(
            "these are only the %s that the sweep kept, which are its worst",
            plural(source.lanes, "lane"),
        )
    if lines := unreadable_lines(source):  # So that the copy cannot pass where the original fails.
        labels = dict(provenance.labels) | {UNREADABLE_LABEL: str(lines)}
        provenance = replace(provenance, labels=tuple(sorted(labels.items())))
    if output is None or output == "-":
        sys.stdout.flush()
        write_obs(sys.stdout.buffer, provenance, batches)
        sys.stdout.buffer.flush()
        return
    with output_file(Path(output), [name]) as path:
        corpus.write(path, Path(output).name, provenance, batches)
