"""Errors by binade, and the limits that profiles set on them.

A curve has a slot for each combination of the first operand's sign and exponent bits.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..analysis.check import SHIPPED, Profile, limits, load_profile
from ..catalogue import Kernel
from ..floats import Doubles, FloatFormat
from ..warehouse import Run
from .scope import KernelsByRun, Row, Scope, in_groups


class Limits:
    """The distinct limits on each kernel. Build options can change what one profile allows."""

    def __init__(self, scope: Scope) -> None:
        self.by_kernel: dict[Kernel, list[Row]] = defaultdict(list)
        self._numbers: dict[tuple[Kernel, str], int | None] = {}
        self._criteria = scope.criteria
        self._own: dict[str, Profile] = {}

    def number(self, run: Run, verdict: Row) -> int | None:
        """The place in `by_kernel` of the limit behind a verdict.

        A sweep's verdict by older rules or by a user's file has none, since only it is stored.
        """
        kernel, own = run.known_kernels[verdict["kernel"]], None
        if "is_own" in verdict:
            if run.run_id not in self._own:
                name = self._criteria.profile or "default"
                self._own[run.run_id] = load_profile(name, run.provenance)
            own = self._own[run.run_id]
        rules_id = own.rules_id(kernel.name) if own else verdict["profile_id"]
        if (kernel, rules_id) not in self._numbers:
            self._numbers[kernel, rules_id] = None
            if own or verdict["profile"] in SHIPPED:
                profile = own or load_profile(verdict["profile"], run.provenance)
                if kernel.is_float and profile.rules_id(kernel.name) == rules_id:
                    self._numbers[kernel, rules_id] = len(self.by_kernel[kernel])
                    self.by_kernel[kernel].append(_limit(profile, kernel))
        return self._numbers[kernel, rules_id]


def _limit(profile: Profile, kernel: Kernel) -> Row:
    errors, unjudged = limits.by_binade(profile, kernel), limits.unjudged_binades(profile, kernel)
    return {"errors": _encoded(errors), "unjudged": unjudged.astype(int).tolist()}


def by_run(scope: Scope, wanted: KernelsByRun) -> Iterator[tuple[str, Row]]:
    """In order, each run's id and its float kernels' curves and histograms."""
    for some in in_groups(wanted):
        found: dict[str, Row] = {run_id: {} for run_id in some}
        kernels = {run_id: scope.run(run_id).known_kernels for run_id in some}
        for row in scope.rows_for("curves", some):
            curve = _curve(row, kernels[row["run_id"]][row["kernel"]].operand_dtype)
            found[row["run_id"]][row["kernel"]] = {"errors": curve, "histogram": row["histogram"]}
        yield from found.items()


def _curve(row: Row, dtype: FloatFormat) -> list[int]:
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
