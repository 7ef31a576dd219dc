"""Whether a config must be run, or its verdict is known already."""

from collections.abc import Sequence

from ..gates.settings import Terms
from ..gates.trial import LATENCY, NUMERICAL, Trial
from . import ranking


def recalled(history: Sequence[Trial], terms: Terms, *, inherits: bool) -> Trial | None:
    """From one subject's trials under these terms' key, tolerances and oracle version."""
    here = (terms.device.name, terms.device.driver)
    if against := ranking.objection(history, here):
        return against if _would_fail_again(against, terms) else None
    for trial in ranking.standing(history, here):
        serves = trial.is_own(here) or (inherits and trial.imported_from)
        if serves and terms.tier in (None, trial.tier) and _is_in_time(trial, terms):
            return trial
    slow = [trial for trial in history if trial.is_own(here) and trial.problem == LATENCY]
    return slow[-1] if slow and not _is_in_time(slow[-1], terms) else None


def _would_fail_again(trial: Trial, terms: Terms) -> bool:
    if trial.problem == NUMERICAL:
        return terms.tier in (None, trial.tier)
    if trial.problem == "timeout":
        return terms.timeout_s <= trial.timeout_s
    # What a description claims is not in a candidate's id, and may have been mended.
    return trial.problem != "identity"


def _is_in_time(trial: Trial, terms: Terms) -> bool:
    budget = terms.latency_budget_ns
    return budget is None or (trial.warm_ns is not None and trial.warm_ns <= budget)
