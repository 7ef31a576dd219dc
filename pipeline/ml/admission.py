"""What `admit` and `tune` do: reuse the stored verdicts, run the other configs, and store those."""

import logging
import math
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec import structs

from ..parallel.progress import progress
from ..warehouse import Warehouse
from ..wording import plural
from .admission_result import AdmissionResult
from .cache import ranking
from .cache.changes import read_changes
from .candidates.candidate import CandidateConfig, ConfigId, accepts
from .gates.settings import TrialSettings
from .gates.trial import LATENCY, NUMERICAL, Trial
from .gates.trial_pool import Job, run_trials
from .ops import ranges
from .ops.key import Key
from .stored_trials import Source, StoredTrials, store

log = logging.getLogger(__name__)

#: Trials that end in quick succession are stored together. None waits longer than this.
_STORE_INTERVAL_S = 1


def judge(
    configs: Mapping[Key, Sequence[CandidateConfig]],
    settings: Sequence[TrialSettings],
    warehouse: Warehouse,
    again: bool,
    *,
    use_imported: bool = False,
    workers: int | None = None,
    budget_s: float | None = None,
    max_trials: int | None = None,
) -> AdmissionResult:
    """For each key, run the configs that have no usable verdict, or with `again` all of them."""
    stored, here = StoredTrials(warehouse), settings[0].device_id
    by_id = {key: {each.id: each for each in listed} for key, listed in configs.items()}
    if duplicates := sum(map(len, configs.values())) - sum(map(len, by_id.values())):
        log.info("skipped %s that another candidate has too", plural(duplicates, "config"))
    histories = {each.key: _histories(stored, each, by_id[each.key]) for each in settings}
    known: dict[Key, dict[ConfigId, Trial]] = {key: {} for key in configs}
    todo = []
    for each in settings:
        for position, (config_id, config) in enumerate(by_id[each.key].items()):
            history, candidate = histories[each.key].get(config_id, []), config.candidate
            trial = None if again else _stored_verdict(history, each, use_imported)
            # A candidate's built-in settings are not in its id, so they may have changed since.
            if trial and not (trial.admitted and candidate.setting_conflict(each.key)):
                known[each.key][config_id] = structs.replace(trial, candidate=candidate.name)
            else:
                todo.append((position, config, each))
    if budget_s is not None or max_trials is not None:  # Every key gets its first configs first.
        todo.sort(key=lambda item: item[0])
    jobs = _jobs([item[1:] for item in todo[:max_trials]])
    fresh = _run_and_store(jobs, warehouse, workers, budget_s)
    for trial in fresh:
        # A pass does not clear an earlier numerical rejection on the same device.
        history = [*histories[trial.key].get(trial.config_id, []), trial]
        history += (
            t for t in ranking.wrong_inside(trial.key, fresh) if t.config_id == trial.config_id
        )
        rejection = ranking.rejection(history, here)
        known[trial.key][trial.config_id] = rejection if trial.admitted and rejection else trial
    verdicts = {key: [known[key][c] for c in by_id[key] if c in known[key]] for key in configs}
    ran, untried = {trial.trial_id for trial in fresh}, len(todo) - len(fresh)
    admitted = {
        key: [by_id[key][t.config_id] for t in verdicts[key] if t.admitted] for key in known
    }
    gaps = {key: gap for key, passed in admitted.items() if (gap := _gap(key, passed))}
    return AdmissionResult(settings[0].tolerances.name, here, verdicts, ran, untried, gaps)


def _gap(key: Key, admitted: Sequence[CandidateConfig]) -> str | None:
    """A shape in a range that the constraints of every admitted config rule out."""
    for sizes in ranges.sample(key, lambda s: not key.broken_constraint(s)) if admitted else ():
        if not any(accepts(each.bundle, key, config, sizes) for each, config in admitted):
            return sizes.shape
    return None


def _jobs(todo: Sequence[tuple[CandidateConfig, TrialSettings]]) -> list[Job]:
    """Put the keys that one build serves together."""
    jobs: dict[object, Job] = {}
    for config, settings in todo:
        build = config.id, settings.key.without_sizes
        jobs.setdefault(build, Job(config, [])).keys.append(settings)
    return list(jobs.values())


def _histories(
    stored: StoredTrials, settings: TrialSettings, wanted: Collection[ConfigId]
) -> dict[ConfigId, list[Trial]]:
    """Each config's stored trials that still apply, oldest first."""
    key, tolerance_id = settings.key, settings.tolerances.id_of(settings.key.interface)
    related = stored.trials(key, any_shape=key.is_range)
    own = [trial for trial in related if trial.shape == key.shape]
    past = ranking.without_copies(
        trial
        for trial in (*own, *ranking.wrong_inside(key, related))
        if trial.tolerance_id == tolerance_id and trial.is_current and trial.config_id in wanted
    )
    changes = {trial.trial_id: read_changes(trial) for trial in past}
    unchanged = (trial for trial in past if not changes[trial.trial_id])
    histories = ranking.grouped(unchanged, lambda trial: trial.config_id)
    stale = {t.candidate: changes[t.trial_id] for t in past if t.config_id not in histories}
    for name, change in stale.items():
        log.info("the stored verdicts of %s no longer hold, since %s", name, change)
    return histories


def _stored_verdict(
    history: Sequence[Trial], settings: TrialSettings, use_imported: bool
) -> Trial | None:
    """The trial that decides a config under these settings, or None if the config must be run."""
    here, budget_ns = settings.device_id, settings.latency_budget_ns

    def is_fast_enough(trial: Trial) -> bool:
        return budget_ns is None or (trial.slowest_ns or math.inf) <= budget_ns

    if rejection := ranking.rejection(history, here):
        return rejection if _would_fail_again(rejection, settings) else None
    for trial in ranking.valid_passes(history, here):
        is_usable = trial.is_own(here) or (use_imported and trial.imported_from)
        if is_usable and settings.tier in (None, trial.tier) and is_fast_enough(trial):
            return trial
    slow = [trial for trial in history if trial.is_own(here) and trial.problem == LATENCY]
    return slow[-1] if slow and not is_fast_enough(slow[-1]) else None


def _would_fail_again(trial: Trial, settings: TrialSettings) -> bool:
    if trial.problem == NUMERICAL:
        return settings.tier in (None, trial.tier)
    if trial.problem == "timeout":
        return settings.timeout_s <= trial.timeout_s
    # What a description claims is not in the candidate's id, and may have been corrected.
    return trial.problem != "identity"


def _run_and_store(
    jobs: Sequence[Job], warehouse: Warehouse, workers: int | None, budget_s: float | None
) -> list[Trial]:
    if not jobs:
        return []
    warehouse.create()  # If that is impossible, fail before any work is done.
    sources = {c.bundle.id: Source(c.bundle, str(c.path.absolute())) for (c, _), _ in jobs}
    fresh: list[Trial] = []
    stored, stored_at = 0, -math.inf
    trials, count = run_trials(jobs, workers, budget_s), sum(len(job.keys) for job in jobs)
    # An interrupt reaches only the main thread, so it cannot cut the writer short.
    with ThreadPoolExecutor(1) as writer, progress(count) as advance, closing(trials):
        try:
            for trial in trials:
                if trial:
                    fresh.append(trial)
                    advance(trial.label, 1)
                if stored < len(fresh) and time.monotonic() - stored_at >= _STORE_INTERVAL_S:
                    pending, stored, stored_at = fresh[stored:], len(fresh), time.monotonic()
                    writer.submit(store, warehouse, pending, sources).result()
        finally:
            if stored < len(fresh):
                store(warehouse, fresh[stored:], sources)
    return fresh
