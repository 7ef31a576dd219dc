"""The report's History view: for each device, the runs at which the driver or a result changed."""

from dataclasses import dataclass

from .content import Content, Row, grouped, label

_MAX_STEPS = 20


@dataclass(frozen=True)
class History:
    label: str
    runs: int
    #: Each step is a run and the kernels that changed in it. The oldest comes first.
    steps: list[tuple[Row, list[Row]]]
    #: How many earlier steps are not shown.
    omitted: int
    regressions: int


def histories(content: Content) -> list[History]:
    """One for each device and variant that has several runs. Those with regressions come first."""
    runs, changes = grouped(content.steps, "series"), grouped(content.changes, "position")
    found = []
    for series in content.series:
        its_runs = runs[series["series"]]
        steps = [
            (run, changes.get(run["position"], []))
            for before, run in zip([None, *its_runs], its_runs, strict=False)
            if not before or before["driver"] != run["driver"] or run["position"] in changes
        ]
        worse = sum(c["is_worse"] and c["has_same_inputs"] for _, kernels in steps for c in kernels)
        shown, omitted = steps[-_MAX_STEPS:], len(steps[:-_MAX_STEPS])
        if len(its_runs) > 1:
            found.append(History(label(series), len(its_runs), shown, omitted, worse))
    return sorted(found, key=lambda history: (not history.regressions, history.label))
