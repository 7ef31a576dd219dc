"""Finding the run that a RUN argument means: an id, `latest` or a file."""

import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from .. import corpus
from ..catalogue import Catalogue
from ..exceptions import InputError
from ..lanes.times import moment_text
from ..text_files import name_of
from ..warehouse import Facts, Run, RunWriter, Warehouse
from ..warehouse.facts import LATEST
from ..wording import plural
from .corpus_runs import load
from .run_filters import RunFilters

log = logging.getLogger(__name__)

Location = str | os.PathLike[str] | None
RunName = str | os.PathLike[str] | Run

_LATEST_OF = f"{LATEST}:"


@contextmanager
def opened(
    name: RunName,
    warehouse: Location,
    *,
    kernels: Sequence[str] = (),
    **reading: Unpack[corpus.ReadOptions],
) -> Iterator[Run]:
    """The named run. A file is loaded into a temporary warehouse, which lasts for the block.

    If a file has no kernel column and `kernels` has one name, all its lanes are of that kernel.
    A run that is not a file must agree with `dtype` and `define`. If `define` gives a meaning to
    some of its kernels, it is copied to a temporary warehouse too.
    """
    require_read_options(reading)
    if isinstance(name, Run):
        with _as_defined(name, reading) as run:
            yield run
    elif _is_file(name):
        with tempfile.TemporaryDirectory(prefix="ulpmap-") as scratch:
            named = [kernels] if isinstance(kernels, str) else kernels
            kernel = named[0] if len(named) == 1 else None
            options = corpus.Reading(Path(name).name, kernel=kernel, is_one_run=True, **reading)
            yield _load(Path(name), Warehouse(Path(scratch)), options)
    else:
        run = stored_run(name, Facts.of(Warehouse.at(warehouse)))
        if run.retired and not run.purged:
            log.warning("run %s is retired", run.run_id)
        if run.failures:
            log.warning("run %s lacks kernels that failed: %s", run.run_id, ", ".join(run.failures))
        if run.set_aside:
            lines = plural(run.set_aside, "line")
            log.warning("run %s lacks %s that could not be read: see `rejects`", run.run_id, lines)
        with _as_defined(run, reading) as defined:
            yield defined


def require_read_options(keywords: Iterable[str]) -> None:
    """Refuse a misspelt keyword, which a function's `**reading` would otherwise accept."""
    if unexpected := set(keywords) - corpus.ReadOptions.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unexpected)!r}")


def stored_run(name: RunName, facts: Facts) -> Run:
    wanted, root = name.run_id if isinstance(name, Run) else str(name), facts.warehouse.root
    if isinstance(name, Run) and (stored := facts.run(wanted)):
        return stored
    if wanted.startswith(_LATEST_OF):
        return _latest_of(wanted.removeprefix(_LATEST_OF), facts)
    run = facts.find(wanted) if wanted else None
    if run is None and name == LATEST:
        raise InputError(f"the warehouse {root} has no runs: `ulpmap run` makes one")
    if run is None:
        is_file = wanted and Path(wanted).exists()
        what = "a file, and not" if is_file else "neither a file nor"
        raise InputError(f"{wanted!r} is {what} a run in the warehouse {root}")
    if name == LATEST:
        log.info("latest is run %s, the one stored last: %s", run.run_id, run.provenance)
    return run


def describe(name: RunName, run: Run) -> str:
    """The file's name or the run's id, and its provenance."""
    is_file = not isinstance(name, Run) and _is_file(name)
    stored = f"{'sweep' if run.sweep else 'run'} {run.run_id}"
    return f"{name if is_file else stored}: {run.provenance}"


def chosen_kernels(
    names: Iterable[str], runs: Sequence[Run], also: Iterable[str] = ()
) -> list[str]:
    """The named kernels, each of which some run must have. With no names, all the runs' kernels."""
    present = dict.fromkeys([*(name for run in runs for name in run.arities), *also])
    chosen = []
    for name in [names] if isinstance(names, str) else names:
        canonical = name.lower() if name.lower() in present else _meant(name, runs)
        if canonical not in present:
            raise InputError(f"no lanes of {canonical}: the kernels here are {', '.join(present)}")
        chosen.append(canonical)
    return list(dict.fromkeys(chosen) or present)


def _meant(name: str, runs: Sequence[Run]) -> str:
    """The kernel that an alias means in the runs' catalogues. Raises if it means none."""
    catalogues = [run.catalogue for run in runs] or [Catalogue()]
    return next((each for each in catalogues if each.find(name)), catalogues[0]).named(name).name


@contextmanager
def _as_defined(run: Run, reading: corpus.ReadOptions) -> Iterator[Run]:
    """The run, or a temporary copy of it that has the definitions which it lacks."""
    given = Catalogue.of(reading.get("dtype"), reading.get("define"))
    if reading.get("dtype") is not None and given.dtype != run.dtype:
        raise InputError(
            f"run {run.run_id} is {run.dtype.name}, and --dtype asks for {given.dtype.name}: leave "
            f"that out, or choose the run with latest:dtype={given.dtype.name}"
        )
    try:
        provenance = run.provenance.with_definitions(given.definitions, run.arities)
    except InputError as error:
        raise InputError(f"run {run.run_id}: {error}") from None
    added = set(provenance.of_kernels(run.arities).definitions) - set(run.provenance.definitions)
    if not added:
        yield run
        return
    names = sorted(name for name, _ in added)
    for name in names:
        if (arity := given.named(name).arity) != run.arities[name]:
            raise InputError(
                f"{name} has {plural(run.arities[name], 'operand')} in run {run.run_id}, and "
                f"{arity} in --define"
            )
    log.info("run %s has no definition of %s, so --define's is used", run.run_id, ", ".join(names))
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as scratch:
        with RunWriter(Warehouse(Path(scratch))) as writer:
            for lanes in run.batches():
                writer.add(lanes)
            copy = writer.finish(provenance, set_aside=run.set_aside, skipped=run.skipped)
        yield replace(copy, run_id=run.run_id, ingested_at=run.ingested_at, retired=run.retired)


def _latest_of(filters: str, facts: Facts) -> Run:
    """The newest run of a device that fits filters such as `host=h1,device=H100`."""
    facts.require_all("run")
    selected = RunFilters.parse(filters).select(facts.all_runs)
    runs = [r for r in selected if r.provenance.kind == "device" and not r.is_dated_in_future]
    if not runs:
        raise InputError(f"no run fits {filters!r}. `ulpmap runs` lists the stored runs.")
    run = runs[-1]
    tied = [other for other in runs if other.time == run.time and not run.replaces(other)]
    if len(tied) > 1:
        found = "; ".join(f"{other.run_id}: {other.provenance}" for other in tied[:5])
        raise InputError(
            f"{len(tied)} runs fit {filters!r} and are equally new ({found}). Add a filter such as "
            f"device=NAME, or give a run's id. `check latest --host NAME` judges them all."
        )
    where = f" on {run.provenance.host}" if run.provenance.host else ""
    log.info(
        "the latest of %s is run %s, of %s%s", filters, run.run_id, moment_text(run.time), where
    )
    return run


def _is_file(name: str | os.PathLike[str]) -> bool:
    if isinstance(name, str) and name.startswith(_LATEST_OF):
        return False
    could_be_id = isinstance(name, str) and re.fullmatch("[0-9a-fA-F]+", name)
    return name != LATEST and (not could_be_id or Path(name).is_file())


def _load(path: Path, scratch: Warehouse, reading: corpus.Reading) -> Run:
    with ExitStack() as stack, corpus.opened(path) as content:
        writers = load(content, reading, name_of(path), scratch, stack)
        if len(dtypes := dict.fromkeys(each.catalogue.dtype.name for each in writers)) > 1:
            raise InputError(
                f"expected one dtype; found {' and '.join(dtypes)}. Choose one with --dtype. "
                f"`ulpmap ingest` stores each as a separate run."
            )
        if len(writers) > 1:
            first, second, *_ = (vars(provenance) for provenance in writers)
            differing = ", ".join(name for name in first if first[name] != second[name])
            raise InputError(
                f"expected one device; found {' and '.join(map(str, list(writers)[:5]))}, which "
                f"differ in {differing}. `ulpmap ingest` stores each as a separate run."
            )
        ((provenance, writer),) = writers.items()
        return writer.finish(provenance, set_aside=reading.rejects.count, skipped=reading.skipped)
