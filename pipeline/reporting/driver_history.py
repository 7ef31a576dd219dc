"""Each device across its drivers: the runs at which something changed."""

from dataclasses import dataclass

from .content import Content, Row, grouped, label

_MOST_STEPS = 20


@dataclass(frozen=True)
class History:
    label: str
    runs: int
    #: A run, and its kernels that changed. Oldest first.
    steps: list[tuple[Row, list[Row]]]
    #: Earlier steps that are not shown.
    omitted: int
    regressions: int


def of(content: Content) -> list[History]:
    """For each device and variant that has several runs; those with regressions first."""
    runs, changes = grouped(content.steps, "series"), grouped(content.changes, "position")
    histories = []
    for series in content.series:
        its_runs = runs[series["series"]]
        steps = [
            (run, changes.get(run["position"], []))
            for before, run in zip([None, *its_runs], its_runs, strict=False)
            if not before or before["driver"] != run["driver"] or run["position"] in changes
        ]
        worse = sum(c["is_worse"] and c["has_same_inputs"] for _, found in steps for c in found)
        shown = steps[-_MOST_STEPS:]
        if len(its_runs) > 1:
            histories.append(
                History(label(series), len(its_runs), shown, len(steps) - len(shown), worse)
            )
    return sorted(histories, key=lambda history: (not history.regressions, history.label))
