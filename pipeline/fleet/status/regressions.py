"""Whether a timeline is worse than it was, or has lost coverage.

Each kernel has a baseline, which is its last results that were no worse than the baseline before.
Later runs are held to that, so a fault still shows after a second night with the same fault.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...wording import plural
from ..timelines import Appearance
from .comparisons import Comparisons, results_id
from .lane_changes import Change
from .problem import Problem, kernel_options, listed


@dataclass(frozen=True)
class _Setback:
    kernel: str
    baseline: Appearance
    #: The first of the runs, up to the latest, that fall short of the baseline.
    first: Appearance
    latest: Appearance
    #: None if the latest capture lacks the kernel.
    change: Change | None

    @property
    def what(self) -> str:
        if self.change is None:
            return "missing"
        return "worse" if self.change.worse else "short of inputs"


def problems(appearances: Sequence[Appearance], comparisons: Comparisons) -> Iterator[Problem]:
    groups: dict[tuple[str, str, str], list[_Setback]] = {}
    for each in _setbacks(appearances, comparisons):
        key = each.what, each.baseline.run.run_id, each.latest.run.run_id
        groups.setdefault(key, []).append(each)
    for (what, baseline_id, latest_id), setbacks in groups.items():
        kernels = sorted(each.kernel for each in setbacks)
        first = min((each.first for each in setbacks), key=lambda appearance: appearance.time)
        changes = [each.change for each in setbacks if each.change]
        evidence = f"{listed(kernels)}: {what} since {first}, against {setbacks[0].baseline}"
        if what == "worse":
            count = plural(sum(c.worse for c in changes), "binade" if first.run.sweep else "input")
            evidence += f", on {count}; {max(changes, key=lambda c: c.most_worsening).example}"
        elif changes:
            evidence += f"; {plural(sum(change.lost for change in changes), 'input')} lost"
        command = ["diff", baseline_id, latest_id, *kernel_options(kernels)]
        yield Problem("regressed", first.time, evidence, command)


def _setbacks(appearances: Sequence[Appearance], comparisons: Comparisons) -> list[_Setback]:
    baselines: dict[str, Appearance] = {}
    setbacks: dict[str, _Setback] = {}

    def fall_short(kernel: str, first: Appearance, last: Appearance, change: Change | None) -> None:
        first = setbacks[kernel].first if kernel in setbacks else first
        setbacks[kernel] = _Setback(kernel, baselines[kernel], first, last, change)

    for firsts, lasts in _distinct_captures(appearances):
        # If two runs of one capture have a kernel, the later one is a correction.
        owners = {
            kernel: place
            for place, appearance in enumerate(lasts)
            for kernel in comparisons.fingerprints(appearance.run)
        }
        for kernel in baselines.keys() - owners.keys():
            fall_short(kernel, firsts[-1], lasts[-1], None)
        pairs: dict[tuple[str, int], list[str]] = {}
        for kernel, place in owners.items():
            baseline = baselines.setdefault(kernel, lasts[place])
            pairs.setdefault((baseline.run.run_id, place), []).append(kernel)
        for (_, place), kernels in pairs.items():
            changes = comparisons.between(baselines[kernels[0]].run, lasts[place].run, kernels)
            for kernel in kernels:
                if (change := changes.get(kernel)) and (change.worse or change.lost):
                    fall_short(kernel, firsts[place], lasts[place], change)
                else:
                    baselines[kernel] = lasts[place]
                    setbacks.pop(kernel, None)
    return list(setbacks.values())


def _distinct_captures(
    appearances: Sequence[Appearance],
) -> Iterator[tuple[list[Appearance], list[Appearance]]]:
    """The first and the last of each streak of captures with equal results.

    A capture is all the runs that have one time.
    """
    captures = ([*runs] for _, runs in groupby(appearances, lambda appearance: appearance.time))
    for _, equal in groupby(captures, lambda capture: [results_id(a.run) for a in capture]):
        streak = [*equal]
        yield streak[0], streak[-1]
