"""`ref` and `export`: write a run, or the reference for its inputs, as a corpus."""

import itertools
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from .. import corpus, oracle
from ..analysis.account import UNREADABLE_LABEL, unreadable_lines
from ..catalogue import CATALOGUE
from ..corpus import ReadOptions, obs_writer
from ..exceptions import InputError
from ..lanes import Lanes, Provenance
from ..query.run_names import Location, RunName, chosen_kernels, opened
from ..warehouse import Run
from ..warehouse.files import publishing
from ..wording import counted, plural

log = logging.getLogger(__name__)


REFERENCE = Provenance.of_reference(f"ulpmap oracle {oracle.VERSION}, correctly rounded")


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
        _note_if_sweep(source)
        batches = filter(len, (answered(lanes.only(names), skipped) for lanes in source.batches()))
        first = next(batches, None)
        if first is None:
            raise InputError(f"no lane has a reference: {counted(skipped)}")
        _write(run, output, _with_gaps(REFERENCE, source), itertools.chain([first], batches))
    if skipped:
        log.warning("skipped, with no reference: %s", counted(skipped))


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
        provenance = _with_gaps(source.provenance, source)
        _note_if_sweep(source)
        if source.sweep:
            provenance = replace(provenance, labels=(("kept_from_sweep", source.run_id),))
        names = chosen_kernels(kernels, [source])
        _write(run, output, provenance, (lanes.only(names) for lanes in source.batches()))


def answered(lanes: Lanes, skipped: Counter[str]) -> Lanes:
    """The lanes with their references as outputs, less those that have none, which are counted."""
    ref_bits = np.zeros(len(lanes), np.uint32)
    defined = np.zeros(len(lanes), bool)
    for (name, _), where in lanes.by_kernel():
        if name in CATALOGUE:
            right = oracle.reference(CATALOGUE[name], lanes.operand_bits[:, where])
            ref_bits[where], defined[where] = right.bits, right.defined
        if missing := int((~defined[where]).sum()):
            skipped[name] += missing
    return replace(lanes, out_bits=ref_bits)[defined]


def _with_gaps(provenance: Provenance, source: Run) -> Provenance:
    if not (lines := unreadable_lines(source)):
        return provenance
    labels = dict(provenance.labels) | {UNREADABLE_LABEL: str(lines)}
    return replace(provenance, labels=tuple(sorted(labels.items())))


def _note_if_sweep(run: Run) -> None:
    if run.sweep:
        log.info("these are only the %s that the sweep kept: its worst", plural(run.lanes, "lane"))


def _write(
    run: RunName, output: Location, provenance: Provenance, batches: Iterable[Lanes]
) -> None:
    if output is None or output == "-":
        sys.stdout.flush()
        obs_writer.write(sys.stdout.buffer, provenance, batches)
        sys.stdout.buffer.flush()
        return
    with writing(Path(output), [run]) as path:
        corpus.write(path, Path(output).name, provenance, batches)


@contextmanager
def writing(path: Path, inputs: Iterable[object]) -> Iterator[Path]:
    """Where to write a file that the user has named, so that it appears whole or not at all."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: expected a file's name in a folder that exists")
    if path.resolve() in [Path(n).resolve() for n in inputs if isinstance(n, str | os.PathLike)]:
        raise InputError(f"{path} is the input, and would be lost: choose another output")
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        yield path
        return
    with publishing(path.resolve()) as draft:
        yield draft
