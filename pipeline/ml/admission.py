"""What `admit` and `tune` return."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field

import pyarrow as pa

from . import facts
from .gates.trial import GATES, Place, Trial
from .ops.key import Key


@dataclass(frozen=True)
class Verdicts:
    key: Key
    tolerance: str
    #: The device's name and driver.
    here: Place
    #: One for each config that has a verdict, whether it was run now or earlier.
    trials: list[Trial] = field(repr=False)
    #: The ids of those that were run now.
    ran: Collection[str]
    #: Configs that the budget left without a verdict.
    untried: int

    @property
    def admitted(self) -> bool:
        """Whether every one was."""
        return bool(self.trials) and all(trial.admitted for trial in self.trials)

    def __bool__(self) -> bool:
        raise TypeError("test whether all were `admitted`, or whether there is a `winner`")

    @property
    def ranked(self) -> list[Trial]:
        """The admitted first, and the fastest of them first."""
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
        return "cached" if trial.is_own(self.here) else "inherited"

    @property
    def rows(self) -> pa.Table:
        """The columns of the `trials` view, in the order of `ranked`; and `origin`."""
        ranked = self.ranked
        rows = pa.Table.from_pylist(list(map(asdict, ranked)), facts.TRIALS)
        rows = rows.drop_columns(["imported_from", "rank"])
        for place, gate in enumerate(GATES):
            results = [trial.gates[place].result for trial in ranked]
            rows = rows.append_column(f"{gate}_gate", pa.array(results, pa.string()))
        rows = rows.append_column("is_current", pa.array([t.is_current for t in ranked], "bool"))
        return rows.append_column("origin", pa.array(map(self.origin, ranked), pa.string()))
