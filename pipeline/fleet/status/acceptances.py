"""An acceptance: the stored fact that someone has looked at a change, and why they let it stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ...lanes.identity import content_id
from ...warehouse import Facts, Run
from ...warehouse.log import Fact
from ..timelines import Appearance, Timeline

KIND = "acceptance"


def new(host: str | None, last: Appearance | None, failure_ids: Sequence[str], reason: str) -> Fact:
    """The fact that makes a timeline's last run its baseline, and dismisses some failures."""
    now = datetime.now(UTC)
    body = {
        "host": host,
        "run_id": last and last.run.run_id,
        "seen_at": last and last.time.isoformat(),
        "failure_ids": [*failure_ids],
        "reason": reason,
    }
    return Fact(KIND, content_id(body, now.isoformat()), now, body)


@dataclass(frozen=True)
class Acceptances:
    #: A run's id and time, since a run with no date may come back after its fault was mended.
    _appearances: set[tuple[str, datetime]]
    failure_ids: set[str]

    @classmethod
    def of(cls, facts: Facts) -> "Acceptances":
        bodies = [fact.body for fact in facts.of_kind(KIND)]
        return cls(
            {(b["run_id"], datetime.fromisoformat(b["seen_at"])) for b in bodies if b["run_id"]},
            {failure_id for body in bodies for failure_id in body["failure_ids"]},
        )

    def split(self, timeline: Timeline) -> tuple[list[Run], list[Appearance]]:
        """The runs of the last accepted capture, if any, and the timeline from that capture on."""
        every = timeline.appearances
        times = [time for time, run in every if (run.run_id, time) in self._appearances]
        if not times:
            return [], every
        last = max(
            p for p, (time, run) in enumerate(every) if (run.run_id, time) in self._appearances
        )
        accepted = [run for time, run in every[: last + 1] if time == times[-1]]
        return accepted, [appearance for appearance in every if appearance.time >= times[-1]]
