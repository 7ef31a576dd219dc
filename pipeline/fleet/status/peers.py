"""Whether a host differs from its peers: the hosts with its device model, variant and driver."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...warehouse import Run
from ..timelines import Appearance, Timeline
from .comparisons import Comparisons, results_id
from .lane_changes import Change
from .problem import Problem, kernel_options, listed


class _Results(NamedTuple):
    """One kernel's results, and the hosts that gave exactly those."""

    run: Run
    hosts: list[str]


class Peers:
    """A peer that now has another driver still counts, with its last results under this one."""

    def __init__(self, timelines: Sequence[Timeline], comparisons: Comparisons) -> None:
        self._comparisons = comparisons
        current = {_setup(timeline, timeline.last.run) for timeline in timelines}
        #: By setup, then by kernel, then by fingerprint.
        self._results: dict[object, dict[str, dict[str, _Results]]] = {key: {} for key in current}
        for timeline in timelines:
            for (setup, kernel), run in self._last_runs(timeline).items():
                by_fingerprint = self._results[setup].setdefault(kernel, {})
                fingerprint = comparisons.fingerprints(run)[kernel]
                by_fingerprint.setdefault(fingerprint, _Results(run, [])).hosts.append(
                    timeline.host or ""
                )

    def problems(self, timeline: Timeline, accepted: Sequence[Run]) -> Iterator[Problem]:
        """Results that one of the `accepted` runs had are no problem."""
        excused = {item for run in accepted for item in self._comparisons.fingerprints(run).items()}
        found: dict[tuple[str, str], list[tuple[str, _Results, Change]]] = {}
        for kernel, run in timeline.latest_by_kernel.items() if timeline.host else ():
            fingerprint = self._comparisons.fingerprints(run).get(kernel)
            every = self._results.get(_setup(timeline, run), {}).get(kernel, {})
            if len(every) > 1 and fingerprint in every and (kernel, fingerprint) not in excused:
                for other, change in self._outvoting(
                    kernel, every[fingerprint].run, [*every.values()]
                ):
                    found.setdefault((other.run.run_id, run.run_id), []).append(
                        (kernel, other, change)
                    )
        for run_ids, differences in found.items():
            kernels = sorted(kernel for kernel, _, _ in differences)
            kernel, other, change = max(differences, key=lambda each: each[2].most_worsening)
            evidence = (
                f"{listed(kernels)}: differs from {listed(sorted(other.hosts))}, with the same "
                f"device and driver{change.example and '; '}{change.example}"
            )
            command = ["diff", *run_ids, "--common", *kernel_options(kernels)]
            yield Problem("regressed", self.first_with(timeline, kernel).time, evidence, command)

    def first_with(self, timeline: Timeline, kernel: str) -> Appearance:
        """The run since which a kernel has given the results that it gives now."""
        first, results = timeline.last, None
        for appearance in reversed(timeline.appearances):
            if fingerprint := self._comparisons.fingerprints(appearance.run).get(kernel):
                if fingerprint != (results := results or fingerprint):
                    break
                first = appearance
        return first

    def _last_runs(self, timeline: Timeline) -> dict[tuple[object, str], Run]:
        found: dict[tuple[object, str], Run] = {}
        seen = set()
        for _, run in reversed(timeline.appearances) if timeline.host else ():
            setup = _setup(timeline, run)
            if setup in self._results and (setup, results_id(run)) not in seen:
                seen.add((setup, results_id(run)))
                found = {(setup, name): run for name in run.arities} | found
        return found

    def _outvoting(
        self, kernel: str, ours: Run, every: list[_Results]
    ) -> Iterator[tuple[_Results, Change]]:
        """The results that differ from ours and have more hosts, or as many and are no worse.

        Other fingerprints need not mean other outputs, since hosts may have run other inputs.
        """

        def difference(before: Run, after: Run) -> Change | None:
            change = self._comparisons.between(before, after, [kernel]).get(kernel)
            return change if change and change.changed else None

        def votes(run: Run) -> int:
            return sum(len(other.hosts) for other in every if not difference(other.run, run))

        our_votes = votes(ours)
        for other in sorted(every, key=lambda other: (-len(other.hosts), other.run.run_id)):
            change = difference(other.run, ours)
            if change and (votes(other.run), change.worsening) >= (our_votes, 0):
                yield other, change
                return


def _setup(timeline: Timeline, run: Run) -> object:
    return timeline.device, timeline.variant, run.provenance.driver_or_name
