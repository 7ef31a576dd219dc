"""Which certificates stand, and in what order. sql/views/autotune_cache.sql is the same."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from ..gates.trial import LATENCY, NUMERICAL, Place, Trial

Group = TypeVar("Group", bound=Hashable)


def grouped(trials: Iterable[Trial], by: Callable[[Trial], Group]) -> dict[Group, list[Trial]]:
    groups: dict[Group, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[by(trial)].append(trial)
    return dict(groups)


def each_once(trials: Iterable[Trial]) -> list[Trial]:
    """Oldest first. A trial outranks its imported copies; of those, the one with most rivals."""
    best_last = sorted(trials, key=lambda trial: (trial.imported_from is None, trial.rank or 0))
    return sorted({trial.trial_id: trial for trial in best_last}.values(), key=_age)


def standing(trials: Iterable[Trial], here: Place | None) -> list[Trial]:
    """The passes that count here, best first, of one key, tolerance matrix and oracle version.

    This device's own come first, by time. Then come each other device's, in that device's order.
    """
    histories = grouped(each_once(trials), lambda trial: trial.subject).values()
    passes = [trial for history in histories for trial in _passes(history, here)]
    lately = {trial.place: trial.tried_at.timestamp() for trial in sorted(passes, key=_age)}

    def order(trial: Trial) -> tuple[object, ...]:
        nearness = (trial.place != here, here is None or trial.device != here[0])
        return (*nearness, -lately[trial.place], trial.place, *on_its_device(trial))

    return sorted(passes, key=order)


def on_its_device(trial: Trial) -> tuple[bool, int, str]:
    """The order of one device's passes."""
    is_imported = trial.imported_from is not None
    return is_imported, (trial.rank if is_imported else trial.warm_ns) or 0, trial.trial_id


def latest_passes(history: Sequence[Trial]) -> list[Trial]:
    """Of one subject's trials, oldest first: the last pass on each device at each tier."""
    passes = (trial for trial in history if trial.admitted)
    return list({(t.place, t.tier, t.imported_from is None): t for t in passes}.values())


def objection(history: Sequence[Trial], here: Place | None) -> Trial | None:
    """The trial that outweighs every pass of this subject, this device's own included.

    To miss one user's latency budget is no objection for those who have another, or none.
    """
    own = [trial for trial in history if trial.is_own(here) and trial.problem != LATENCY]
    wrong = [trial for trial in history if trial.problem == NUMERICAL and trial.place == here]
    return next((trial for trial in (*wrong[-1:], *own[-1:]) if not trial.admitted), None)


def _passes(history: Sequence[Trial], here: Place | None) -> Iterator[Trial]:
    if objection(history, here) is None:
        is_wrong_somewhere = any(trial.problem == NUMERICAL for trial in history)
        yield from (t for t in latest_passes(history) if t.is_own(here) or not is_wrong_somewhere)


def _age(trial: Trial) -> tuple[datetime, str]:
    return trial.tried_at, trial.trial_id
