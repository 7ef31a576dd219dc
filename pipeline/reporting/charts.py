"""The JSON data from which the page's scripts draw the charts."""

from typing import Any

import numpy as np

from ..analysis.check import SHIPPED, limits, load_profile
from ..catalogue import Kernel
from ..floats import FORMATS, Doubles, FloatFormat
from ..floats.distance import ERROR_BINS, Class
from . import replay
from .content import Content, Row, grouped, is_by_older_rules, label

#: What the page needs to know of a format, to show its values and its binades.
_FORMAT_FIELDS = ("name", "width", "fraction_width", "bias", "binades", "top", "infinity")


def data(content: Content) -> dict[str, Any]:
    meanings = {(cell["series"], cell["kernel"]): content.kernel_of(cell) for cell in content.cells}
    curves = {
        key: _curve(row, meanings[key].operand_dtype)
        for row in content.curves
        for key in [(row["series"], row["kernel"])]
    }
    by_kernel: dict[Kernel, list[Row]] = {}
    for cell in content.cells:
        by_kernel.setdefault(meanings[cell["series"], cell["kernel"]], []).append(cell)
    verdicts = grouped(content.verdicts, "series", "kernel")
    kernels = {}
    for kernel, cells in sorted(by_kernel.items(), key=lambda item: content.headings[item[0]]):
        keys = [(cell["series"], kernel.name) for cell in cells]
        kernels[content.headings[kernel]] = {
            "name": kernel.name,
            "meaning": replay.meaning_options(kernel),
            "dtype": kernel.dtype.name,
            "operandDtype": kernel.operand_dtype.name,
            "definition": kernel.definition,
            "arity": kernel.arity,
            "floatOperands": kernel.float_operands,
            "endsWithInteger": kernel.ends_with_integer,
            "givesFloat": kernel.is_float or kernel.whole_float,
            "limits": _limits(content, kernel, [row for key in keys for row in verdicts[key]]),
            "entries": [
                _entry(cell, verdicts[key]) | {"curve": curves.get(key)}
                for cell, key in zip(cells, keys, strict=True)
            ],
        }
    is_sweep = {cell["run_id"]: cell["is_sweep"] for cell in content.cells}
    return {
        "labels": {row["series"]: label(row) for row in content.series},
        "replay": {i: replay.template(i, content.provenance[i], is_sweep[i]) for i in is_sweep},
        "formats": {
            name: {field: getattr(dtype, field) for field in _FORMAT_FIELDS}
            for name, dtype in FORMATS.items()
        },
        "classes": list(Class),
        "bins": ERROR_BINS,
        "kernels": kernels,
        "fixtures": content.fixtures,
        "trials": content.trials,
    }


def _limits(content: Content, kernel: Kernel, verdicts: list[Row]) -> dict[str, list[int]]:
    """The curve of allowed error for each `profile_id` among a kernel's verdicts.

    A user's own profile has none, and nor do older rules, since only their verdicts are stored.
    """
    shipped = (row for row in verdicts if row["profile"] in SHIPPED)
    curves = {}
    for rules_id, (row, *_) in sorted(grouped(shipped, "profile_id").items()):
        profile = load_profile(row["profile"], content.provenance[row["run_id"]])
        if profile.rules_id(kernel.name) == rules_id:
            curves[rules_id] = _encoded(limits.by_binade(profile, kernel))
    return curves


def _entry(cell: Row, verdicts: list[Row]) -> Row:
    lanes = [["furthest from the reference", *_worst_lane(cell)]] if cell["diverged"] else []
    if cell["incomparable"]:
        lanes.append(["NaN against a number", cell["incomparable_inputs"], None, None])
    violating: dict[tuple[Any, ...], list[str]] = {}
    for row in (row for row in verdicts if row["worst_inputs"]):
        violating.setdefault(_worst_lane(row), []).append(row["profile"])
    lanes += [[f"violates {', '.join(names)}", *lane] for lane, names in violating.items()]
    kept = ("series", "run_id", "coverage", "max_error", "classes", "histogram")
    return {name: cell[name] for name in kept} | {
        "worst": lanes,
        "verdicts": [
            [row["profile"], row["profile_id"], row["verdict"], is_by_older_rules(row)]
            for row in verdicts
        ],
    }


def _worst_lane(row: Row) -> tuple[Any, ...]:
    return tuple(row["worst_inputs"] or ()), row["worst_output"], row["worst_reference"]


def _curve(row: Row, dtype: FloatFormat) -> list[int]:
    """A curve has a slot for each combination of the first operand's sign and exponent bits."""
    slots = np.array(row["binades"]) + dtype.bias + np.array(row["negatives"]) * dtype.binades // 2
    errors = np.full(dtype.binades, np.nan)
    errors[slots] = np.array(row["errors"], float)
    return _encoded(errors)


def _encoded(errors: Doubles) -> list[int]:
    """Pack errors as small integers, to three digits and never finer than hundredths.

    The code 1000 p + d stands for d * 10^(p - 2). The code -2 means that there is no value, and -1
    that a NaN was compared with a number.
    """
    known = np.where(np.isfinite(errors), errors, -2)
    power = np.floor(np.log10(np.maximum(known * 1.0006, 1)))
    codes = np.where(known < 0, known, 1000 * power + np.rint(known / 10 ** (power - 2)))
    return list(codes.astype(int).tolist())
