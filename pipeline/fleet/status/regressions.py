"""Whether a timeline is worse than it was, or has lost coverage.

Each kernel has a baseline, which is its last results that were no worse than the baseline before.
Later captures are held to that, so a fault still shows after a second night with the same fault.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ...warehouse import Run
from ...wording import plural
from ..timelines import Capture
from .comparisons import Comparisons, results_of
from .lane_changes import Change
from .problem import Problem, first_few, kernel_options


@dataclass(frozen=True)
class _Setback:
    kernel: str
    baseline: Capture
    #: The first of the captures, up to the latest, that fall short of the baseline.
    first: Capture
    #: The first of those that fall short in the same way as the latest.
    first_alike: Capture
    #: None if the latest capture lacks the kernel.
    change: Change | None

    @property
    def what(self) -> str:
        if self.change is None:
            return "missing"
        return "worse" if self.change.worse else "short of inputs"


def problems(periods: Sequence[Sequence[Capture]], comparisons: Comparisons) -> Iterator[Problem]:
    """The `periods` are those between acceptances. Only the last can have a problem."""
    baselines: dict[str, Capture] = {}
    for captures in periods:
        found, baselines = _setbacks(captures, baselines, comparisons)
    groups: dict[tuple[str, Capture], list[_Setback]] = {}
    for each in found:
        groups.setdefault((each.what, each.baseline), []).append(each)
    for (what, baseline), setbacks in groups.items():
        kernels = sorted(each.kernel for each in setbacks)
        first = min((each.first_alike for each in setbacks), key=lambda capture: capture.time)
        changes = [each.change for each in setbacks if each.change]
        evidence = f"{first_few(kernels)}: {what} since {first}, against {baseline}"
        if what == "worse":
            count = plural(sum(c.worse for c in changes), "binade" if first.run.sweep else "input")
            evidence += f", on {count}; {max(changes, key=lambda c: c.most_worsening).example}"
        elif changes:
            evidence += f"; {plural(sum(change.lost for change in changes), 'input')} lost"
        run_ids = comparisons.runs_that_show(baseline, periods[-1][-1], kernels[0])
        command = ["diff", *run_ids, *kernel_options(kernels)]
        since = min(each.first.time for each in setbacks)
        yield Problem("regressed", since, evidence, command, baseline=baseline.runs)
    accepted = periods[-1][0].runs if len(periods) > 1 else []
    yield from _not_tried_again(periods[-1], accepted, {each.kernel for each in found})


def _not_tried_again(
    captures: Sequence[Capture], accepted: Collection[Run], reported: Collection[str]
) -> Iterator[Problem]:
    """Kernels that failed to run, and were then left out. They may never have had a baseline."""
    failed_in: dict[str, tuple[Capture, Run]] = {}
    for capture in captures:
        for run in capture.runs:
            for name in failed_in.keys() & run.arities if failed_in else ():
                del failed_in[name]
            if run.failures and run not in accepted:
                failed_in |= dict.fromkeys(run.failures, (capture, run))
    by_run: dict[str, list[str]] = {}
    for name, (_, run) in failed_in.items():
        if name not in reported:
            by_run.setdefault(run.run_id, []).append(name)
    for names in map(sorted, by_run.values()):
        capture, run = failed_in[names[0]]
        if run not in captures[-1].runs:  # The last capture fails its check instead.
            evidence = f"{first_few(names)}: did not run on {capture}, and not tried since"
            command = ["check", run.run_id, "--profile=exact", *kernel_options(names)]
            yield Problem("regressed", capture.time, evidence, command, baseline=[run])


def _setbacks(
    captures: Sequence[Capture], earlier_baselines: Mapping[str, Capture], comparisons: Comparisons
) -> tuple[list[_Setback], dict[str, Capture]]:
    """What the last capture falls short in, and each kernel's baseline by then.

    Inputs whose loss was accepted are not missed, but if they return they have their old baseline.
    """
    with_lost = _with_lost_inputs(captures[0], earlier_baselines, comparisons)
    baselines: dict[str, Capture] = {}
    setbacks: dict[str, _Setback] = {}
    for _, equal in groupby(captures, results_of):  # Most nights repeat the night before.
        streak = [*equal]
        first, last = streak[0], streak[-1]
        present = comparisons.fingerprints(last)
        falling_short: dict[str, tuple[Capture, Change | None]] = {
            name: (baselines[name], None) for name in baselines.keys() - present.keys()
        }
        for name, baseline, change in _changes(baselines, last, comparisons):
            if change.worse or change.lost:
                falling_short[name] = baseline, change
        for name, baseline, change in _changes(with_lost, last, comparisons):
            if change.worse:
                falling_short[name] = baseline, change
            elif not change.lost:
                del with_lost[name]
        baselines |= dict.fromkeys(present.keys() - falling_short.keys(), last)
        earlier, setbacks = setbacks, {}
        for name, (baseline, shortfall) in falling_short.items():
            setback = _Setback(name, baseline, first, first, shortfall)
            before = earlier.get(name, setback)
            alike = before if before.what == setback.what else setback
            setbacks[name] = replace(setback, first=before.first, first_alike=alike.first_alike)
    return [setbacks[name] for name in sorted(setbacks)], baselines | with_lost


def _with_lost_inputs(
    accepted: Capture, baselines: Mapping[str, Capture], comparisons: Comparisons
) -> dict[str, Capture]:
    """For each kernel that an accepted capture lacks some or all of, a baseline that is whole."""
    present = comparisons.fingerprints(accepted)
    return {name: each for name, each in baselines.items() if name not in present} | {
        name: Capture([*accepted.timed_runs, *baseline.timed_runs])
        for name, baseline, change in _changes(baselines, accepted, comparisons)
        if change.lost
    }


def _changes(
    baselines: Mapping[str, Capture], capture: Capture, comparisons: Comparisons
) -> Iterator[tuple[str, Capture, Change]]:
    """Each kernel of the capture that has a baseline, with that baseline and its change from it."""
    by_baseline: dict[Capture, list[str]] = {}
    for name in filter(baselines.__contains__, comparisons.fingerprints(capture)):
        by_baseline.setdefault(baselines[name], []).append(name)
    for baseline, names in by_baseline.items():
        changes = comparisons.between(baseline, capture, names)
        yield from ((name, baseline, changes.get(name, Change())) for name in names)
