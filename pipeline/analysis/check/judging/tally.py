"""One kernel's counts and witnesses, over as many batches as it has."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ....catalogue import Kind
from ....floats import Bits, Mask
from ....warehouse.sweep_facts import VERDICT_COLUMNS
from .lane_verdicts import Judged

#: An allowed lane is badly wrong if its error is over this, which loses half its digits.
BADLY_WRONG = 2.0**12

_COUNTS = [column.name for column in VERDICT_COLUMNS if column.type == pa.int64()]

#: A row of `VERDICT_COLUMNS`.
Verdict = dict[str, Any]


@dataclass
class Tally:
    name: str
    counts: Counter[str] = field(default_factory=Counter)
    #: For `worst` and `badly_wrong`: the lane to show, as a sort key (least wins) and its columns.
    witnesses: dict[str, tuple[tuple[float, ...], Verdict]] = field(default_factory=dict)

    def add(self, judged: Judged) -> None:
        add_by_run({0: self}, judged)

    def add_unseen(self, lanes: int, unjudged: int) -> None:
        """Count lanes that are not examined, and that include no known violation."""
        self.counts.update(lanes=lanes, unjudged=unjudged)

    def merge(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        for role, witness in other.witnesses.items():
            self.consider(role, *witness)

    def add_witnesses(self, judged: Judged) -> None:
        """Keep any of these lanes that is the worst so far, without counting them."""
        _add_witnesses({0: self}, judged)

    def consider(self, role: str, key: tuple[float, ...], columns: Verdict) -> None:
        """Keep a witness if it is the best so far in its role."""
        if role not in self.witnesses or key < self.witnesses[role][0]:
            self.witnesses[role] = key, columns

    def row(self, coverage: str, note: str | None = None) -> Verdict:
        counts = {name: self.counts[name] for name in _COUNTS}
        counts["judged"] = counts["lanes"] - counts["unjudged"]
        has_passed = counts["judged"] and coverage != "partial"
        verdict = "fail" if counts["violations"] else "pass" if has_passed else "unjudged"
        row: Verdict = dict.fromkeys(VERDICT_COLUMNS.names) | counts
        for _, columns in self.witnesses.values():
            row |= columns
        return row | {"kernel": self.name, "verdict": verdict, "coverage": coverage, "note": note}


def add_by_run(tallies: Mapping[int, Tally], judged: Judged) -> None:
    """Add each lane to the tally that has its run's number."""
    sample = judged.sample
    differs = _is_legal(judged) & ~judged.unjudged & ~sample.is_right
    masks = {
        "lanes": np.ones(len(sample), bool),
        "violations": judged.violates,
        "unjudged": judged.unjudged,
        "flushed": judged.flushed,
        "observations": differs & (sample.kernel.kind is not Kind.APPROXIMATE),
        "badly_wrong": _is_badly_wrong(judged),
    }
    for name, mask in masks.items():
        counts = sample.count_by_run(mask)
        for run, tally in tallies.items():
            tally.counts[name] += counts[run]
    _add_witnesses(tallies, judged)


def _add_witnesses(tallies: Mapping[int, Tally], judged: Judged) -> None:
    sample = judged.sample

    def offer(role: str, among: Mask, size: NDArray[Any], more: dict[str, Bits]) -> None:
        shown = {f"{role}_output": sample.out_bits, f"{role}_reference": sample.right.bits} | more
        runs = sample.runs
        for lane in sample.foremost_of_groups(among, runs, size).tolist():
            inputs = sample.operand_bits[:, lane].tolist()
            columns = {name: int(bits[lane]) for name, bits in shown.items()}
            key = (-float(size[lane]), *inputs)
            tallies[runs[lane]].consider(role, key, columns | {f"{role}_inputs": inputs})

    if judged.violates.any():
        dtype = sample.kernel.dtype
        out, low, high = map(dtype.ordinal, (sample.out_bits, judged.low_bits, judged.high_bits))
        is_incomparable = dtype.is_nan(sample.out_bits) != dtype.is_nan(sample.right.bits)
        beyond = np.where(is_incomparable, np.inf, np.maximum(low - out, out - high))
        size = beyond if sample.kernel.is_float else np.zeros(len(out))
        allowed = {"allowed_low": judged.low_bits, "allowed_high": judged.high_bits}
        offer("worst", judged.violates, size, allowed)
    if (badly_wrong := _is_badly_wrong(judged)).any():
        offer("badly_wrong", badly_wrong, np.nan_to_num(judged.error, nan=np.inf), {})


def _is_legal(judged: Judged) -> Mask:
    return ~judged.violates & judged.sample.right.defined & ~judged.flushed


def _is_badly_wrong(judged: Judged) -> Mask:
    return _is_legal(judged) & ~(judged.error <= BADLY_WRONG)
