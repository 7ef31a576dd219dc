"""Whether the variables, files and switches that a callable was judged under have changed."""

import functools
import json
from collections.abc import Callable

from ..candidates import environment, reads
from ..gates.trial import Trial


def changes_since(trial: Trial) -> str:
    """Describe the changes, leaving out what the callable sets itself. "" means no change."""
    return read_changes(trial) or _switch_check(trial.switches)()


def read_changes(trial: Trial) -> str:
    if trial.reads is None:
        return ""
    return ", ".join(reads.checker(trial.reads, trial.candidate_id, False).changes())


def checks_when_loaded(trial: Trial) -> tuple[Callable[[], list[str]], Callable[[], str]]:
    """Checks of the reads and of the switches, which are quick enough for every call."""
    required = {name: after for name, (_, after) in json.loads(trial.switches).items()}
    of_reads = reads.checker(trial.reads, trial.candidate_id, True).changes if trial.reads else list
    return of_reads, environment.SwitchCheck(required).changes


@functools.cache
def _switch_check(switches: str) -> Callable[[], str]:
    both = json.loads(switches).items()
    return environment.SwitchCheck({n: now for n, (before, now) in both if before == now}).changes
