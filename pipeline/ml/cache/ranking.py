"""Which certificates are valid, and in what order. sql/views/autotune_cache.sql does the same."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from ..gates.trial import LATENCY, NUMERICAL, DeviceId, Trial
from ..ops.key import Key

Group = TypeVar("Group", bound=Hashable)


def grouped(trials: Iterable[Trial], by: Callable[[Trial], Group]) -> dict[Group, list[Trial]]:
    groups: dict[Group, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[by(trial)].append(trial)
    return dict(groups)


def without_copies(trials: Iterable[Trial]) -> list[Trial]:
    """Each trial once, oldest first.

    An original is kept in place of its imported copies. Among copies, the one with the highest rank
    number is kept, since it was compared with the most other configs.
    """
    best_last = sorted(trials, key=lambda trial: (trial.imported_from is None, trial.rank or 0))
    return sorted({trial.trial_id: trial for trial in best_last}.values(), key=_age)


def valid_passes(trials: Iterable[Trial], here: DeviceId | None) -> list[Trial]:
    """The passes that count on this device, best first. All trials must share a key and a matrix.

    This device's own passes come first, by time. Each other device's follow, in that device's
    order.
    """
    histories = grouped(without_copies(trials), lambda trial: trial.config_id).values()
    passes = [trial for history in histories for trial in _passes(history, here)]
    last_certified = {
        trial.device_id: trial.tried_at.timestamp() for trial in sorted(passes, key=_age)
    }

    def order(trial: Trial) -> tuple[object, ...]:
        nearness = (trial.device_id != here, here is None or trial.device != here[0])
        recency = -last_certified[trial.device_id]
        return *nearness, recency, trial.device_id, *order_on_device(trial)

    return sorted(passes, key=order)


def wrong_inside(key: Key, trials: Iterable[Trial]) -> list[Trial]:
    """The numerical rejections at other shapes inside a range. Each counts against the range."""
    wrong = (t for t in trials if t.problem == NUMERICAL and t.shape != key.shape)
    return [trial for trial in wrong if key.covers(trial.key)] if key.is_range else []


def order_on_device(trial: Trial) -> tuple[bool, int, str]:
    """The sort key for the passes of one device."""
    is_imported = trial.imported_from is not None
    return is_imported, (trial.rank if is_imported else trial.warm_ns) or 0, trial.trial_id


def bucket_winners(passes: Iterable[Trial]) -> dict[int, Trial]:
    """For a range: by each bucket's last length, its fastest pass, with that bucket's time."""
    timed: dict[int, list[Trial]] = defaultdict(list)
    for trial in passes:
        for bucket in trial.buckets or ():
            timed[bucket.last].append(trial.in_bucket(bucket.last))
    return {last: min(timed[last], key=order_on_device) for last in sorted(timed)}


def latest_passes(history: Sequence[Trial]) -> list[Trial]:
    """From one config's trials, oldest first, take the last pass on each device at each tier."""
    passes = (trial for trial in history if trial.admitted)
    return list({(t.device_id, t.tier, t.imported_from is None): t for t in passes}.values())


def rejection(history: Sequence[Trial], here: DeviceId | None) -> Trial | None:
    """The failed trial, if any, that overrides every pass of this config on this device.

    A missed latency budget never does, since other users may have another budget or none.
    """
    own = [trial for trial in history if trial.is_own(here) and trial.problem != LATENCY]
    wrong = [trial for trial in history if trial.problem == NUMERICAL and trial.device_id == here]
    return next((trial for trial in (*wrong[-1:], *own[-1:]) if not trial.admitted), None)


def _passes(history: Sequence[Trial], here: DeviceId | None) -> Iterator[Trial]:
    if rejection(history, here) is None:
        is_wrong_somewhere = any(trial.problem == NUMERICAL for trial in history)
        yield from (t for t in latest_passes(history) if t.is_own(here) or not is_wrong_somewhere)


def _age(trial: Trial) -> tuple[datetime, str]:
    return trial.tried_at, trial.trial_id
