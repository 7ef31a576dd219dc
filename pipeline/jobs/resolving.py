"""From what a user calls a run (an id, `latest` or a file) to a stored run."""

import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import catalogue, formats
from ..exceptions import InputError
from ..records import Provenance
from ..warehouse import Run, RunWriter, Warehouse
from ..warehouse.store import LATEST

log = logging.getLogger(__name__)

Location = str | os.PathLike[str] | None
RunName = str | os.PathLike[str] | Run

_EXPECTED = "expected OBS|gpu| records, or rows under a header with kernel, input and output"


@contextmanager
def opened(name: RunName, warehouse: Location) -> Iterator[Run]:
    """A file is loaded into a warehouse of its own, which lasts as long as the block."""
    if isinstance(name, Run):
        yield name
    elif run := _stored(name, warehouse):
        if run.failures:
            log.warning("run %s lacks kernels that failed: %s", run.run_id, ", ".join(run.failures))
        yield run
    else:
        with tempfile.TemporaryDirectory(prefix="ulpmap-") as scratch:
            yield _load(Path(name), Warehouse(Path(scratch)))


def describe(name: RunName, run: Run) -> str:
    """The file's name or the run's id, and its provenance."""
    is_file = not isinstance(name, Run) and Path(name).exists() and name != LATEST
    stored = f"{'sweep' if run.sweep else 'run'} {run.run_id}"
    return f"{name if is_file else stored}: {run.provenance}"


def chosen_kernels(names: Iterable[str], runs: Sequence[Run]) -> list[str]:
    """The named kernels, which some run must have; all of theirs when none is named."""
    present = dict.fromkeys(name for run in runs for name in run.arities)
    chosen = []
    for name in [names] if isinstance(names, str) else names:
        canonical = name.lower() if name.lower() in present else catalogue.select([name])[0].name
        if canonical not in present:
            raise InputError(f"no lanes of {canonical}: the kernels here are {', '.join(present)}")
        chosen.append(canonical)
    return list(dict.fromkeys(chosen) or present)


def _stored(name: str | os.PathLike[str], folder: Location) -> Run | None:
    if not isinstance(name, str):
        return None
    if name != LATEST and (Path(name).is_file() or not re.fullmatch("[0-9a-fA-F]+", name)):
        return None
    warehouse = Warehouse.at(folder)
    run = warehouse.find(name)
    if run is None and name == LATEST:
        raise InputError(f"the warehouse {warehouse.root} has no runs: `ulpmap run` makes one")
    if run is None:
        raise InputError(f"{name!r} is neither a file nor a run in the warehouse {warehouse.root}")
    if name == LATEST:
        log.info("latest is run %s", run.run_id)
    return run


def _load(path: Path, scratch: Warehouse) -> Run:
    rejects = formats.Rejects()
    stated: list[Provenance] = []
    with RunWriter(scratch) as writer:
        for provenance, lanes in formats.read(path, rejects):
            if provenance not in stated:
                stated.append(provenance)
            writer.add(lanes)
        if not writer.lanes:
            found = rejects if rejects.count else _EXPECTED
            raise InputError(f"{path} has no lanes: {found}")
        if rejects.count:
            log.warning("%s: %s", path, rejects)
        return replace(writer.commit(_only_device(path, stated)), set_aside=rejects.count)


def _only_device(path: Path, stated: list[Provenance]) -> Provenance:
    if len(stated) == 2 and stated[0] == Provenance():
        log.warning("%s has lanes before it names its device; they are taken as that one's", path)
        return stated[1]
    if len(stated) > 1:
        raise InputError(
            f"expected one device in {path}; found {' and '.join(map(str, stated[:5]))}. "
            f"Split the file, so that each has its own."
        )
    return stated[0]
