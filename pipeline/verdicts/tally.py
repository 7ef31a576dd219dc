"""One kernel's counts and witnesses, over as many batches as it has."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..catalogue import Kernel, Kind
from ..floats.bits import Bits, Mask, is_nan, ordinal
from .judging import Judged

#: A lane that is no violation is badly wrong if its error is over this: half of a float's digits.
BADLY_WRONG = 2.0**12

_COUNTS = ("lanes", "judged", "violations", "unjudged", "flushed", "observations", "badly_wrong")

SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("kernel", "verdict", "coverage")),
        *((name, pa.int64()) for name in _COUNTS),
        ("worst_inputs", pa.list_(pa.uint32())),
        *((name, pa.uint32()) for name in ("worst_output", "worst_reference")),
        *((name, pa.uint32()) for name in ("allowed_low", "allowed_high")),
        ("badly_wrong_inputs", pa.list_(pa.uint32())),
        *((name, pa.uint32()) for name in ("badly_wrong_output", "badly_wrong_reference")),
        ("note", pa.string()),
    ]
)

#: A row of `SCHEMA`.
Verdict = dict[str, Any]


@dataclass
class Tally:
    name: str
    counts: Counter[str] = field(default_factory=Counter)
    #: For `worst` and `badly_wrong`: a key that is smallest for the lane to show, and its columns.
    _witnesses: dict[str, tuple[tuple[float, ...], Verdict]] = field(default_factory=dict)

    def add(self, kernel: Kernel, judged: Judged) -> None:
        differs = _is_legal(judged) & ~judged.unjudged & (judged.out_bits != judged.ref_bits)
        masks = {
            "violations": judged.violates,
            "unjudged": judged.unjudged,
            "flushed": judged.flushed,
            "observations": differs & (kernel.kind is not Kind.APPROXIMATE),
            "badly_wrong": _is_badly_wrong(judged),
        }
        self.counts.update({name: int(np.count_nonzero(mask)) for name, mask in masks.items()})
        self.counts["lanes"] += len(differs)
        self.nominate(kernel, judged)

    def leave_unjudged(self, lanes: int) -> None:
        self.counts.update(lanes=lanes, unjudged=lanes)

    def nominate(self, kernel: Kernel, judged: Judged) -> None:
        """Consider lanes as witnesses, without counting them."""
        if judged.violates.any():
            out = ordinal(judged.out_bits)
            beyond = np.maximum(ordinal(judged.low_bits) - out, out - ordinal(judged.high_bits))
            is_odd = is_nan(judged.out_bits) != is_nan(judged.ref_bits)
            size = np.where(is_odd, np.inf, beyond) if kernel.is_float else np.zeros(len(out))
            allowed = {"allowed_low": judged.low_bits, "allowed_high": judged.high_bits}
            self._consider("worst", judged, judged.violates, size, allowed)
        if (badly_wrong := _is_badly_wrong(judged)).any():
            size = np.nan_to_num(judged.error, nan=np.inf)
            self._consider("badly_wrong", judged, badly_wrong, size, {})

    def row(self, coverage: str, note: str | None = None) -> Verdict:
        counts = {name: self.counts[name] for name in _COUNTS}
        counts["judged"] = counts["lanes"] - counts["unjudged"]
        verdict = "fail" if counts["violations"] else "pass" if counts["judged"] else "unjudged"
        row: Verdict = dict.fromkeys(SCHEMA.names) | counts
        for _, columns in self._witnesses.values():
            row |= columns
        return row | {"kernel": self.name, "verdict": verdict, "coverage": coverage, "note": note}

    def _consider(
        self, role: str, judged: Judged, among: Mask, size: NDArray[Any], more: dict[str, Bits]
    ) -> None:
        """The largest in size, and then the one with the smallest operand bits."""
        lanes = np.flatnonzero(among & (size == size[among].max()))
        lane = lanes[np.lexsort(judged.operand_bits[::-1, lanes])[0]]
        inputs = judged.operand_bits[:, lane].tolist()
        key = (-float(size[lane]), *inputs)
        if role not in self._witnesses or key < self._witnesses[role][0]:
            shown = {f"{role}_output": judged.out_bits, f"{role}_reference": judged.ref_bits} | more
            columns = {name: int(bits[lane]) for name, bits in shown.items()}
            self._witnesses[role] = key, columns | {f"{role}_inputs": inputs}


def _is_legal(judged: Judged) -> Mask:
    return ~judged.violates & judged.has_reference & ~judged.flushed


def _is_badly_wrong(judged: Judged) -> Mask:
    return _is_legal(judged) & ~(judged.error <= BADLY_WRONG)
