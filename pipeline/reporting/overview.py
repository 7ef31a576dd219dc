"""The report's two tables with a row for each device: errors by kernel, and behaviour by trait."""

import bisect
import math
from collections import Counter
from dataclasses import dataclass

from ..analysis.check import default_name
from ..catalogue import CATALOGUE
from .content import Content, Row, grouped, is_by_older_rules, label

#: The largest error that each shade of a cell stands for, and its text in the legend.
SHADES = {
    0.5: "correctly rounded", 1: "≤ 1", 2: "≤ 2", 4: "≤ 4", 16: "≤ 16", 4096: "≤ 4,096",
    math.inf: "more",
}  # fmt: skip

_OFF_SCALE = 1e99  # Sorts a NaN against a number, or a wrong integer, after any error.


@dataclass(frozen=True)
class Cell:
    text: str
    shade: int
    order: float
    #: The profiles that the kernel fails.
    fails: list[str]


@dataclass(frozen=True)
class DeviceRow:
    series: Row
    label: str
    coverage: str
    #: The default profile for the run's language and options.
    profile: str | None
    #: For each profile, the number of kernels with each verdict, and judged by `older` rules.
    verdicts: dict[str, Counter[str]]
    cells: dict[str, Cell]


@dataclass(frozen=True)
class Grid:
    #: Each kernel's aliases. The kernels with the largest errors come first.
    kernels: dict[str, tuple[str, ...]]
    rows: list[DeviceRow]
    profiles: list[str]


def grid(content: Content) -> Grid:
    cells, verdicts = grouped(content.cells, "series"), grouped(content.verdicts, "series")
    rows = [
        _device_row(content, series, cells[series["series"]], verdicts[series["series"]])
        for series in sorted(content.series, key=label)
        if series["series"] in cells
    ]
    shades: dict[str, list[int]] = {}
    for row in rows:
        for kernel, cell in row.cells.items():
            shades.setdefault(kernel, []).append(cell.shade)
    kernels = sorted(shades, key=lambda kernel: (-sum(shades[kernel]), kernel))
    aliases = {name: CATALOGUE[name].aliases if name in CATALOGUE else () for name in kernels}
    return Grid(aliases, rows, sorted({row["profile"] for row in content.verdicts}))


def behaviour(content: Content) -> list[tuple[str, dict[str, list[Row]]]]:
    """Each device's label, and its findings by trait."""
    found = grouped(content.behaviour, "series")
    return [
        (label(series), grouped(found[series["series"]], "trait"))
        for series in sorted(content.series, key=label)
        if series["series"] in found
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


def _device_row(content: Content, series: Row, cells: list[Row], verdicts: list[Row]) -> DeviceRow:
    by_kernel = grouped(verdicts, "kernel")
    return DeviceRow(
        series,
        label(series),
        ", ".join(sorted({cell["coverage"] for cell in cells})),
        default_name(content.provenance[cells[0]["run_id"]]),
        {
            profile: Counter(row["verdict"] for row in rows)
            + Counter(older=sum(map(is_by_older_rules, rows)))
            for profile, rows in sorted(grouped(verdicts, "profile").items())
        },
        {cell["kernel"]: _cell(cell, by_kernel[cell["kernel"]]) for cell in cells},
    )


def _cell(cell: Row, verdicts: list[Row]) -> Cell:
    fails = [row["profile"] for row in verdicts if row["verdict"] == "fail"]
    if cell["histogram"] is None:
        is_wrong = any(cell["classes"][1:])
        text, order = ("≠", _OFF_SCALE) if is_wrong else ("=", 0.0)
    else:
        text = error_text(cell["max_error"], cell["incomparable"])
        order = _OFF_SCALE if cell["incomparable"] else cell["max_error"] or 0.0
    return Cell(text, bisect.bisect_left([*SHADES], order), order, fails)
