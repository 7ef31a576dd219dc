"""The rows of the report's Overview, History and Behaviour tables, for the HTML templates."""

import bisect
import math
from collections import Counter

from ..analysis.check import default_name
from ..floats import FORMATS
from .content import Content, Row, grouped, is_by_older_rules, label

#: The largest error that each shade of a cell stands for, and its text in the legend.
SHADES = {
    0.5: "correctly rounded", 1: "≤ 1", 2: "≤ 2", 4: "≤ 4", 16: "≤ 16", 4096: "≤ 4,096",
    math.inf: "more",
}  # fmt: skip

_OFF_SCALE = 1e99  # Sorts a NaN against a number, or a wrong integer, after any error.
_MAX_STEPS = 20


def grid(content: Content) -> Row:
    """The Overview: a row for each series, and a column for each kernel.

    The kernels of one format are together, with the worst first.
    """
    cells, verdicts = grouped(content.cells, "series"), grouped(content.verdicts, "series")
    rows = [
        _device_row(content, series, cells[series["series"]], verdicts[series["series"]])
        for series in sorted(content.series, key=label)
        if series["series"] in cells
    ]
    shades = Counter[str]()
    for row in rows:
        shades.update({kernel: cell["shade"] for kernel, cell in row["cells"].items()})
    by_heading = {heading: kernel for kernel, heading in content.headings.items()}
    formats = {heading: [*FORMATS].index(k.dtype.name) for heading, k in by_heading.items()}
    headings = sorted(shades, key=lambda heading: (formats[heading], -shades[heading], heading))
    kernels = {heading: by_heading[heading] for heading in headings}
    profiles = sorted({row["profile"] for row in content.verdicts})
    return {"rows": rows, "kernels": kernels, "profiles": profiles}


def histories(content: Content) -> list[Row]:
    """One table for each series that has several runs. Those with regressions come first.

    A step is a run in which the driver or a result changed, with the kernels that changed in it.
    """
    runs, changes = grouped(content.steps, "series"), grouped(content.changes, "position")
    tables: list[Row] = []
    for series in content.series:
        its_runs = runs[series["series"]]
        steps = [
            (run, changes.get(run["position"], []))
            for before, run in zip([None, *its_runs], its_runs, strict=False)
            if not before or before["driver"] != run["driver"] or run["position"] in changes
        ]
        worse = sum(c["is_worse"] and c["has_same_inputs"] for _, kernels in steps for c in kernels)
        if len(its_runs) > 1:
            shown = {"steps": steps[-_MAX_STEPS:], "omitted": len(steps[:-_MAX_STEPS])}
            heading = {"label": label(series), "runs": len(its_runs), "regressions": worse}
            tables.append(heading | shown)
    return sorted(tables, key=lambda table: (not table["regressions"], table["label"]))


def behaviour(content: Content) -> list[tuple[str, dict[str, list[Row]]]]:
    """Each series' label, and its findings by trait."""
    findings = grouped(content.behaviour, "series")
    return [
        (label(series), grouped(findings[series["series"]], "trait"))
        for series in sorted(content.series, key=label)
        if series["series"] in findings
    ]


def error_text(error: float | None, incomparable: int = 0) -> str:
    """An error in about four characters. `!` is added if a NaN was compared with a number."""
    if error is None:
        text = ""
    elif error < 999.5:
        text = f"{error:.2f}" if 0 < error < 9.995 else f"{error:.0f}"
    else:
        text = f"{error:.0e}".replace("e+0", "e").replace("e+", "e")
    return text + "!" * bool(incomparable)


def _device_row(content: Content, series: Row, cells: list[Row], verdicts: list[Row]) -> Row:
    by_kernel = grouped(verdicts, "kernel")
    return {
        "series": series,
        "label": label(series),
        "coverage": ", ".join(sorted({cell["coverage"] for cell in cells})),
        "profile": default_name(content.provenance[cells[0]["run_id"]]),
        # For each profile, the number of kernels with each verdict, and judged by `older` rules.
        "verdicts": {
            profile: Counter(row["verdict"] for row in rows)
            + Counter(older=sum(map(is_by_older_rules, rows)))
            for profile, rows in sorted(grouped(verdicts, "profile").items())
        },
        "cells": {
            content.heading_of(cell): _cell(cell, by_kernel[cell["kernel"]]) for cell in cells
        },
    }


def _cell(cell: Row, verdicts: list[Row]) -> Row:
    fails = [row["profile"] for row in verdicts if row["verdict"] == "fail"]
    if cell["histogram"] is None:  # An integer kernel is only right or wrong.
        is_wrong = any(cell["classes"][1:])
        text, order = ("≠", _OFF_SCALE) if is_wrong else ("=", 0.0)
    else:
        text = error_text(cell["max_error"], cell["incomparable"])
        order = _OFF_SCALE if cell["incomparable"] else cell["max_error"] or 0.0
    shade = bisect.bisect_left([*SHADES], order)
    return {"text": text, "shade": shade, "order": order, "fails": fails}
