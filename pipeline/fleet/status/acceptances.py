"""An acceptance: the stored fact that someone has looked at a change, and why they let it stand."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ...lanes.identity import content_id
from ...warehouse import Facts
from ...warehouse.log import Fact
from ..timelines import Capture, Timeline

KIND = "acceptance"


def new(host: str | None, last: Capture | None, failure_ids: Sequence[str], reason: str) -> Fact:
    """The fact that makes a timeline's last capture its baseline, and dismisses some failures."""
    now = datetime.now(UTC)
    body = {
        "host": host,
        "run_id": last and last.run.run_id,
        "seen_at": last and last.time.isoformat(),
        "failure_ids": [*failure_ids],
        "reason": reason,
    }
    return Fact(KIND, content_id(body, now.isoformat()), now, body)


class Acceptances:
    def __init__(self, facts: Facts) -> None:
        bodies = [fact.body for fact in facts.of_kind(KIND)]
        self.failure_ids = {failure_id for body in bodies for failure_id in body["failure_ids"]}
        # The time counts too, since a run with no date may come back after its fault was mended.
        self._seen = {
            (datetime.fromisoformat(body["seen_at"]), body["run_id"])
            for body in bodies
            if body["run_id"]
        }

    def split(self, timeline: Timeline) -> list[list[Capture]]:
        """The captures to compare in turn, split at each acceptance.

        Each list begins with its baseline, which for all but the first is what was accepted. A
        baseline may be only the start of a capture, so that a run which comes soon after it is
        still held to it.
        """
        first = timeline.captures[0].timed_runs
        periods = [[Capture([each for each in first if each[0] == first[0][0]])]]
        for capture in timeline.captures:
            for count, (time, run) in enumerate(capture.timed_runs, 1):
                if (time, run.run_id) in self._seen:
                    periods.append([Capture(capture.timed_runs[:count])])
            periods[-1].append(capture)
        return periods
