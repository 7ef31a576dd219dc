"""`admit` and `tune`: judge what has not been judged, and store every trial."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ..backends.build import require_between
from ..exceptions import InputError
from ..lanes.identity import content_id
from ..lanes.times import parse_duration
from ..ml import ops
from ..ml.cache import ranking
from ..ml.cache.certified_kernel import read_changes
from ..ml.cache.known_verdicts import recalled
from ..ml.candidates import device_choice, discovery
from ..ml.candidates.bundle import config_text
from ..ml.candidates.candidate import Candidate
from ..ml.gates.durations import parse_latency
from ..ml.gates.settings import Entrant, Terms
from ..ml.gates.tiers import tier_named
from ..ml.gates.trial import Trial
from ..ml.gates.trial_pool import run_trials, usual_workers
from ..ml.ops.cases import require_room
from ..ml.ops.key import Key, Shape
from ..ml.ops.tolerances import STRICT, Tolerances, load_tolerances
from ..ml.results import Verdicts
from ..ml.storage import Recorder, Source, Stored
from ..parallel.progress import progress
from ..query.run_names import Location
from ..warehouse import Warehouse
from ..wording import plural

log = logging.getLogger(__name__)

TIMEOUT_S = 60.0


@dataclass(frozen=True)
class _Effort:
    inherits: bool = False
    again: bool = False
    workers: int | None = None
    budget_s: float | None = None
    max_trials: int | None = None


def admit(
    candidates: discovery.Named = (),
    *,
    backend: str,
    op: str,
    shape: Shape,
    dtype: object = "f32",
    batch: int = 1,
    quant: str = "none",
    config: Mapping[str, Any] | None = None,
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    same_device: bool = False,
    timeout: float = TIMEOUT_S,
    latency: str | None = None,
    again: bool = False,
    warehouse: Location = None,
) -> Verdicts:
    """Judge each candidate's first config, or the first that has the values in `config`.

    An imported certificate serves, unless `same_device`. A rejection raises nothing.
    """
    key, matrix = Key.of(backend, op, dtype, shape, batch, quant), load_tolerances(tolerance)
    wanted = {name: str(value) for name, value in (config or {}).items()}
    chosen = _candidates(candidates, key, matrix)
    if unknown := wanted.keys() - {name for each in chosen for name in each.parameters}:
        raise InputError(f"no candidate has the parameter {min(unknown)}")
    entrants = [_space(candidate, key, wanted)[0] for candidate in chosen]
    terms = _terms(key, matrix, oracle, device, timeout, latency)
    return _judge(entrants, terms, _Effort(not same_device, again), Warehouse.at(warehouse))


def tune(
    candidates: discovery.Named = (),
    *,
    backend: str,
    op: str,
    shape: Shape,
    dtype: object = "f32",
    batch: int = 1,
    quant: str = "none",
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    timeout: float = TIMEOUT_S,
    latency: str | None = None,
    budget: str | float | None = None,
    max_trials: int | None = None,
    workers: int | None = None,
    again: bool = False,
    warehouse: Location = None,
) -> Verdicts:
    """Judge and time every config that this device has not, and name the fastest admitted."""
    key, matrix = Key.of(backend, op, dtype, shape, batch, quant), load_tolerances(tolerance)
    require_between("--max-trials", 1 if max_trials is None else max_trials, 1)
    require_between("--workers", 1 if workers is None else workers, 1, 64)
    budget_s = None if budget is None else parse_duration(budget)
    chosen = _candidates(candidates, key, matrix)
    entrants = [entrant for candidate in chosen for entrant in _space(candidate, key, {})]
    if budget is not None or max_trials is not None:  # So that a part is a fair sample.
        entrants.sort(key=lambda entrant: content_id(entrant[0].name, entrant[1]))
    terms = _terms(key, matrix, oracle, device, timeout, latency)
    effort = _Effort(False, again, workers, budget_s, max_trials)
    return _judge(entrants, terms, effort, Warehouse.at(warehouse))


def _candidates(names: discovery.Named, key: Key, matrix: Tolerances) -> list[Candidate]:
    if names:
        return discovery.named(names, key)
    is_strict = matrix.id_of(key.op_name) == load_tolerances(STRICT).id_of(key.op_name)
    return discovery.shipped(key, is_strict=is_strict)


def _space(candidate: Candidate, key: Key, wanted: Mapping[str, str]) -> list[Entrant]:
    configs = [
        config
        for config in candidate.configs(key)
        if all(str(config.get(name, value)) == value for name, value in wanted.items())
    ]
    if not configs:
        stated = "".join(f" {name}={value}" for name, value in wanted.items())
        raise InputError(
            f"{candidate.path} has no config{stated} that meets its constraints for {key}"
        )
    return [(candidate, config) for config in configs]


def _terms(
    key: Key,
    matrix: Tolerances,
    oracle: str | int | None,
    device: str | None,
    timeout: float,
    latency: str | None,
) -> Terms:
    require_room(key)
    matrix.limit(key.op_name)
    if not (math.isfinite(timeout) and 0 < timeout <= 86400):
        raise InputError(f"expected a --timeout over 0 s, and of a day at most; found {timeout}")
    tier, budget_ns = tier_named(oracle), None if latency is None else parse_latency(latency)
    return Terms(
        key, device_choice.device_for(key.backend, device), matrix, tier, float(timeout), budget_ns
    )


def _judge(
    entrants: Sequence[Entrant], terms: Terms, effort: _Effort, target: Warehouse
) -> Verdicts:
    current = (terms.tolerances.id_of(terms.key.op_name), ops.VERSIONS[terms.key.op_name])
    past = ranking.each_once(
        trial
        for trial in Stored(target).trials(terms.key)
        if (trial.tolerance_id, trial.oracle_version) == current
    )
    subjects = {(each.bundle.id, config_text(config)): (each, config) for each, config in entrants}
    histories = _histories([trial for trial in past if trial.subject in subjects])
    if twins := len(entrants) - len(subjects):
        log.info("skipped %s that another candidate has too", plural(twins, "config"))
    known = {}
    for subject, (candidate, _) in subjects.items():
        trial = recalled(histories.get(subject, []), terms, inherits=effort.inherits)
        # Settings that are built in are no part of a candidate's id, and may have changed.
        if trial and not effort.again and not (trial.admitted and candidate.clash(terms.key)):
            known[subject] = replace(trial, candidate=candidate.name)
    todo = [entrant for subject, entrant in subjects.items() if subject not in known]
    fresh = _run(todo[: effort.max_trials], terms, effort, target)
    here = (terms.device.name, terms.device.driver)
    for trial in fresh:
        # A device that has once been wrong is not cleared by being right.
        against = ranking.objection([*histories.get(trial.subject, []), trial], here)
        known[trial.subject] = against if trial.admitted and against else trial
    trials = [known[subject] for subject in subjects if subject in known]
    ran = {trial.trial_id for trial in fresh}
    return Verdicts(terms.key, terms.tolerances.name, here, trials, ran, len(todo) - len(fresh))


def _histories(past: Sequence[Trial]) -> dict[tuple[str, str], list[Trial]]:
    """By subject. A verdict on a callable that read other values says nothing about it now."""
    changes = {trial.trial_id: read_changes(trial) for trial in past}
    unchanged = (trial for trial in past if not changes[trial.trial_id])
    histories = ranking.grouped(unchanged, lambda trial: trial.subject)
    stale = {t.candidate: changes[t.trial_id] for t in past if t.subject not in histories}
    for name, change in stale.items():
        log.info("the stored verdicts of %s no longer hold, since %s", name, change)
    return histories


def _run(todo: Sequence[Entrant], terms: Terms, effort: _Effort, target: Warehouse) -> list[Trial]:
    if not todo:
        return []
    target.create()  # Before any work, in case it cannot be.
    sources = {each.bundle.id: Source(each.bundle, str(each.path.absolute())) for each, _ in todo}
    recorder, fresh = Recorder(target, sources), []
    trials = run_trials(todo, terms, effort.workers or usual_workers(todo), effort.budget_s)
    with progress(len(todo)) as advance, closing(trials):
        try:
            for trial in trials:
                if trial:
                    fresh.append(trial)
                    recorder.add(trial)
                    advance(trial.label, 1)
                recorder.flush_if_due()
        finally:
            recorder.flush()
    return fresh
