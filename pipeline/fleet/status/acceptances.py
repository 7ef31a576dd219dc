"""An acceptance: the stored fact that someone has looked at a change, and why they let it stand."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ...lanes.identity import content_id
from ...warehouse import Facts
from ...warehouse.log import Fact
from ..timelines import Capture, Timeline

KIND = "acceptance"

_TimedId = tuple[datetime, str]


def new(host: str | None, last: Capture | None, failure_ids: Sequence[str], reason: str) -> Fact:
    """The fact that makes a timeline's last capture its baseline, and dismisses some failures."""
    now, others = datetime.now(UTC), last.timed_runs[:-1] if last else []
    body = {
        "host": host,
        "run_id": last and last.run.run_id,
        "seen_at": last and last.time.isoformat(),
        "other_runs": [[at.isoformat(), run.run_id] for at, run in others],
        "failure_ids": [*failure_ids],
        "reason": reason,
    }
    return Fact(KIND, content_id(body, now.isoformat()), now, body)


class Acceptances:
    def __init__(self, facts: Facts) -> None:
        bodies = [fact.body for fact in facts.of_kind(KIND)]
        self.failure_ids = {failure_id for body in bodies for failure_id in body["failure_ids"]}
        # The time counts too, since a run with no date may come back after its fault was mended.
        self._seen_together: dict[_TimedId, list[set[_TimedId]]] = {}
        for body in bodies:
            stored = [(body["seen_at"], body["run_id"]), *body.get("other_runs", ())]
            seen = {(datetime.fromisoformat(at), run_id) for at, run_id in stored if run_id}
            for each in seen:
                self._seen_together.setdefault(each, []).append(seen)

    def split(self, timeline: Timeline) -> list[list[Capture]]:
        """The captures to compare in turn, split at each acceptance.

        Each list begins with its baseline, which for all but the first is what was accepted. A
        baseline has only the runs that were stored at the time, so that a part of the same capture
        which arrives later is still held to it.
        """
        first = timeline.captures[0].timed_runs
        periods = [[Capture([each for each in first if each[0] == first[0][0]])]]
        for capture in timeline.captures:
            periods += ([baseline] for baseline in self._accepted_in(capture))
            periods[-1].append(capture)
        return periods

    def _accepted_in(self, capture: Capture) -> list[Capture]:
        """What each acceptance saw of a capture. A later one saw more, so it comes later."""
        runs = {(time, run.run_id): (time, run) for time, run in capture.timed_runs}
        seen = {
            tuple(key for key in runs if key in together)
            for each in runs
            for together in self._seen_together.get(each, ())
        }
        return [Capture([runs[key] for key in keys]) for keys in sorted(seen, key=len)]
