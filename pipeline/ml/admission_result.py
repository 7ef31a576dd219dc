"""`AdmissionResult`: what `admit` and `tune` return, for one key or for many."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from ..exceptions import InputError
from .cache import ranking
from .gates.trial import GATES, DeviceId, Trial
from .ops.key import Key
from .stored_trials import as_table


@dataclass(frozen=True)
class AdmissionResult:
    tolerance: str
    device_id: DeviceId
    #: For each key, one trial for each config that has a verdict, from now or earlier.
    by_key: Mapping[Key, list[Trial]] = field(repr=False)
    #: The ids of the trials that were run now.
    ran: Collection[str]
    #: How many configs the budget left without a verdict.
    untried: int
    #: For each range that the admitted configs' constraints cover only in part: a shape left out.
    gaps: Mapping[Key, str]

    @property
    def key(self) -> Key:
        if len(self.by_key) > 1:
            raise InputError(f"there are {len(self.by_key)} keys: use `winners` or `by_key`")
        return next(iter(self.by_key))

    @property
    def trials(self) -> list[Trial]:
        return [trial for trials in self.by_key.values() for trial in trials]

    @property
    def admitted(self) -> bool:
        """Whether every config was admitted."""
        return all(self.by_key.values()) and all(trial.admitted for trial in self.trials)

    def __bool__(self) -> bool:
        raise TypeError("test whether all were `admitted`, or whether there is a `winner`")

    @property
    def ranked(self) -> list[Trial]:
        """Key by key: the admitted trials, fastest first, and then the rejected ones."""
        return [trial for trials in self.by_key.values() for trial in sorted(trials, key=_order)]

    @property
    def winners(self) -> dict[Key, Trial | None]:
        """Each key's fastest admitted trial. A range's is the fastest at its largest shape."""
        return {
            key: min((trial for trial in trials if trial.admitted), key=_order, default=None)
            for key, trials in self.by_key.items()
        }

    @property
    def winner(self) -> Trial | None:
        return self.winners[self.key]

    def bucket_winners(self, key: Key) -> dict[int, Trial]:
        """For a range: by each bucket's last length, its fastest trial, with that bucket's time."""
        return ranking.bucket_winners(trial for trial in self.by_key[key] if trial.admitted)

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


def _order(trial: Trial) -> tuple[bool, bool, int, str]:
    return not trial.admitted, trial.warm_ns is None, trial.warm_ns or 0, trial.trial_id
