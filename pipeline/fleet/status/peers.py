"""Whether a host differs from its peers: the hosts with its device model, variant and driver."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..timelines import Capture, Timeline
from .comparisons import Comparisons, results_of
from .lane_changes import Change
from .problem import Problem, first_few, kernel_options

#: A device model, a variant and a driver.
_Setup = tuple[str | None, str, str | None]


class _Results(NamedTuple):
    """One kernel's results, and the hosts that gave exactly those."""

    #: One of those hosts' timelines, and its capture.
    timeline: Timeline
    capture: Capture
    hosts: list[str]


class Peers:
    """A peer that now has another driver still counts, with its last results under this one."""

    def __init__(self, timelines: Sequence[Timeline], comparisons: Comparisons) -> None:
        self._comparisons = comparisons
        #: By setup, then by kernel, then by fingerprint.
        self._results: dict[_Setup, dict[str, dict[str, _Results]]] = {
            _setup(timeline, timeline.last): {} for timeline in timelines
        }
        for timeline in timelines:
            for (setup, kernel), (capture, fingerprint) in self._last_results(timeline).items():
                by_fingerprint = self._results[setup].setdefault(kernel, {})
                results = by_fingerprint.setdefault(fingerprint, _Results(timeline, capture, []))
                results.hosts.append(timeline.host or "")

    def problems(self, timeline: Timeline, accepted: Capture | None) -> Iterator[Problem]:
        """Results that the `accepted` capture had too are no problem."""
        ours, comparisons = timeline.last, self._comparisons
        excused = comparisons.fingerprints(accepted) if accepted else {}
        found: dict[Capture, list[tuple[str, _Results, Change]]] = {}
        for kernel, fingerprint in comparisons.fingerprints(ours).items() if timeline.host else ():
            every = [*self._results[_setup(timeline, ours)][kernel].values()]
            is_open = len(every) > 1 and excused.get(kernel) != fingerprint
            if is_open and (outvoting := self._outvoting(kernel, ours, every)):
                found.setdefault(outvoting[0].capture, []).append((kernel, *outvoting))
        for theirs, differences in found.items():
            kernels = sorted(kernel for kernel, _, _ in differences)
            kernel, other, change = max(differences, key=lambda each: each[2].most_worsening)
            evidence = (
                f"{first_few(kernels)}: differs from {first_few(sorted(other.hosts))}, with the "
                f"same device and driver{change.example and '; '}{change.example}"
            )
            since = max(
                comparisons.unchanged_since(timeline, ours, kernel),
                comparisons.unchanged_since(other.timeline, theirs, kernel),
            )
            run_ids = comparisons.runs_that_show(theirs, ours, kernel)
            command = ["diff", *run_ids, "--common", *kernel_options(kernels)]
            yield Problem("regressed", since, evidence, command)

    def _last_results(self, timeline: Timeline) -> dict[tuple[_Setup, str], tuple[Capture, str]]:
        found: dict[tuple[_Setup, str], tuple[Capture, str]] = {}
        seen = set()
        for capture in reversed(timeline.captures) if timeline.host else ():
            setup = _setup(timeline, capture)
            if setup in self._results and (setup, results_of(capture)) not in seen:
                seen.add((setup, results_of(capture)))
                for kernel, fingerprint in self._comparisons.fingerprints(capture).items():
                    found.setdefault((setup, kernel), (capture, fingerprint))
        return found

    def _outvoting(
        self, kernel: str, ours: Capture, every: list[_Results]
    ) -> tuple[_Results, Change] | None:
        """Results that differ from ours and have more hosts, or as many and are no worse.

        Other fingerprints need not mean other outputs, since hosts may have run other inputs.
        """

        def difference(before: Capture, after: Capture) -> Change | None:
            change = self._comparisons.between(before, after, [kernel]).get(kernel)
            return change if change and change.changed else None

        def votes(capture: Capture) -> int:
            return sum(len(each.hosts) for each in every if not difference(each.capture, capture))

        our_votes = votes(ours)
        for other in sorted(every, key=lambda other: (-len(other.hosts), other.hosts)):
            change = difference(other.capture, ours)
            if change and (votes(other.capture), change.worsening) >= (our_votes, 0):
                return other, change
        return None


def _setup(timeline: Timeline, capture: Capture) -> _Setup:
    return timeline.device, timeline.variant, capture.driver
