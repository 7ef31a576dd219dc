"""Whether a timeline is worse than it was, or has lost coverage.

Each kernel has a baseline, which is its last results that were no worse than the baseline before.
Later captures are held to that, so a fault still shows after a second night with the same fault.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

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


def _setbacks(
    captures: Sequence[Capture], earlier_baselines: Mapping[str, Capture], comparisons: Comparisons
) -> tuple[list[_Setback], dict[str, Capture]]:
    """What the last capture falls short in, and each kernel's baseline by then.

    A kernel whose absence was accepted is not missed, but if it returns it has its old baseline.
    """
    accepted = comparisons.fingerprints(captures[0])
    absent = {name: each for name, each in earlier_baselines.items() if name not in accepted}
    baselines: dict[str, Capture] = {}
    setbacks: dict[str, _Setback] = {}
    for _, equal in groupby(captures, results_of):  # Most nights repeat the night before.
        streak = [*equal]
        first, last = streak[0], streak[-1]
        present = comparisons.fingerprints(last)
        baselines |= {name: absent.pop(name) for name in present.keys() & absent.keys()}
        falling_short: dict[str, Change | None] = dict.fromkeys(baselines.keys() - present.keys())
        by_baseline: dict[Capture, list[str]] = {}
        for kernel in present:
            by_baseline.setdefault(baselines.get(kernel, last), []).append(kernel)
        for baseline, kernels in by_baseline.items():
            changes = comparisons.between(baseline, last, kernels).items()
            falling_short |= {
                name: change for name, change in changes if change.worse or change.lost
            }
        baselines |= dict.fromkeys(present.keys() - falling_short.keys(), last)
        earlier, setbacks = setbacks, {}
        for name, change in falling_short.items():
            setback = _Setback(name, baselines[name], first, first, change)
            before = earlier.get(name, setback)
            alike = before if before.what == setback.what else setback
            setbacks[name] = replace(setback, first=before.first, first_alike=alike.first_alike)
    return [setbacks[name] for name in sorted(setbacks)], absent | baselines
