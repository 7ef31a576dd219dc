"""What `admit` and `tune` do: reuse the stored verdicts, run the other configs, and store those."""

import logging
import math
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import pyarrow as pa
from msgspec import structs

from ..parallel.progress import progress
from ..warehouse import Warehouse
from ..wording import plural
from .cache import ranking
from .cache.certified_kernel import read_changes
from .candidates.candidate import CandidateConfig, ConfigId
from .gates.settings import TrialSettings
from .gates.trial import GATES, LATENCY, NUMERICAL, DeviceId, Trial
from .gates.trial_pool import run_trials
from .ops.key import Key
from .stored_trials import Source, StoredTrials, as_table, store

log = logging.getLogger(__name__)

#: Trials that end in quick succession are stored together. None waits longer than this.
_STORE_INTERVAL_S = 1


@dataclass(frozen=True)
class AdmissionResult:
    key: Key
    tolerance: str
    device_id: DeviceId
    #: One trial for each config that has a verdict, whether it was run now or earlier.
    trials: list[Trial] = field(repr=False)
    #: The ids of the trials that were run now.
    ran: Collection[str]
    #: How many configs the budget left without a verdict.
    untried: int

    @property
    def admitted(self) -> bool:
        """Whether every config was admitted."""
        return bool(self.trials) and all(trial.admitted for trial in self.trials)

    def __bool__(self) -> bool:
        raise TypeError("test whether all were `admitted`, or whether there is a `winner`")

    @property
    def ranked(self) -> list[Trial]:
        """The admitted trials, fastest first, and then the rejected ones."""
        return sorted(
            self.trials, key=lambda t: (not t.admitted, t.warm_ns is None, t.warm_ns, t.trial_id)
        )

    @property
    def winner(self) -> Trial | None:
        return next((trial for trial in self.ranked if trial.admitted), None)

    def origin(self, trial: Trial) -> str:
        """`run`, `cached` or `inherited`."""
        if trial.trial_id in self.ran:
            return "run"
        return "cached" if trial.is_own(self.device_id) else "inherited"

    @property
    def rows(self) -> pa.Table:
        """The columns of the `trials` view, and `origin`. The rows are in the order of `ranked`."""
        ranked = self.ranked
        rows = as_table(ranked).drop_columns(["imported_from", "rank"])
        for position, gate in enumerate(GATES):
            results = [trial.gates[position].result for trial in ranked]
            rows = rows.append_column(f"{gate}_gate", pa.array(results, pa.string()))
        rows = rows.append_column("is_current", pa.array([t.is_current for t in ranked], "bool"))
        return rows.append_column("origin", pa.array(map(self.origin, ranked), pa.string()))


def judge(
    configs: Sequence[CandidateConfig],
    settings: TrialSettings,
    warehouse: Warehouse,
    again: bool,
    *,
    use_imported: bool = False,
    workers: int | None = None,
    budget_s: float | None = None,
    max_trials: int | None = None,
) -> AdmissionResult:
    """Run the configs that have no usable verdict, or with `again` all of them."""
    by_id, here = {each.id: each for each in configs}, settings.device_id
    histories = _histories(warehouse, settings, by_id)
    if duplicates := len(configs) - len(by_id):
        log.info("skipped %s that another candidate has too", plural(duplicates, "config"))
    known = {}
    for config_id, (candidate, _) in () if again else by_id.items():
        trial = _stored_verdict(histories.get(config_id, []), settings, use_imported)
        # A candidate's built-in settings are not in its id, so they may have changed since.
        if trial and not (trial.admitted and candidate.setting_conflict(settings.key)):
            known[config_id] = structs.replace(trial, candidate=candidate.name)
    todo = [each for config_id, each in by_id.items() if config_id not in known]
    fresh = _run_and_store(todo[:max_trials], settings, warehouse, workers, budget_s)
    for trial in fresh:
        # A pass does not clear an earlier numerical rejection on the same device.
        rejection = ranking.rejection([*histories.get(trial.config_id, []), trial], here)
        known[trial.config_id] = rejection if trial.admitted and rejection else trial
    trials = [known[config_id] for config_id in by_id if config_id in known]
    ran, untried = {trial.trial_id for trial in fresh}, len(todo) - len(fresh)
    return AdmissionResult(settings.key, settings.tolerances.name, here, trials, ran, untried)


def _histories(
    warehouse: Warehouse, settings: TrialSettings, wanted: Collection[ConfigId]
) -> dict[ConfigId, list[Trial]]:
    """Each config's stored trials that still apply, oldest first."""
    tolerance_id = settings.tolerances.id_of(settings.key.op_name)
    past = ranking.without_copies(
        trial
        for trial in StoredTrials(warehouse).trials(settings.key)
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
        return budget_ns is None or (trial.warm_ns is not None and trial.warm_ns <= budget_ns)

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
    configs: Sequence[CandidateConfig],
    settings: TrialSettings,
    warehouse: Warehouse,
    workers: int | None,
    budget_s: float | None,
) -> list[Trial]:
    if not configs:
        return []
    warehouse.create()  # If that is impossible, fail before any work is done.
    sources = {c.bundle.id: Source(c.bundle, str(c.path.absolute())) for c, _ in configs}
    fresh: list[Trial] = []
    stored, stored_at = 0, -math.inf
    trials = run_trials(configs, settings, workers, budget_s)
    # An interrupt reaches only the main thread, so it cannot cut the writer short.
    with ThreadPoolExecutor(1) as writer, progress(len(configs)) as advance, closing(trials):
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
