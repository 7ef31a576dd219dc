"""Judging a whole binade of a sweep from its statistics, where they prove the verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ....catalogue import Kernel, Kind
from ....floats import F32, Mask
from ....floats.distance import ERROR_BINS, Class
from ....floats.mode import default_mode
from ....oracle import Sample
from ..profiles.clauses import Clause
from ..profiles.formulas import UNKNOWN, Span
from ..profiles.profile import Profile
from .allowed_outputs import allowed
from .exact_value import UNCERTAINTY, Exact
from .lane_verdicts import judge
from .prescribed import is_prescribed
from .tally import BADLY_WRONG, Tally

#: A row of a sweep's statistics.
Row = Mapping[str, Any]

# The fractions to probe in a binade: its two ends, and each fraction with one bit set. These
# include the binade's first half-integer. If a catalogue function has a NaN, a pole, an overflow or
# a prescribed result anywhere in a binade, it has one at a probe.
_PROBES = np.array(
    [0, *(1 << bit for bit in range(F32.fraction_width)), F32.fraction_mask], np.uint32
)

# In the binades below this one, every catalogue function is monotonic.
_MONOTONIC_BELOW = -1


def from_statistics(
    profile: Profile, rows: Iterable[Row], kept: Sample
) -> tuple[Tally, dict[int, int]]:
    """The tally of the proven binades, and the lane count of each other one by `_position`."""
    tally, unproven = Tally(kept.kernel.name), {}
    for row in rows:
        if (counts := _proven(profile, kept.kernel, row)) is None:
            unproven[_position(row)] = row["lanes"]
        else:
            tally.counts += counts
    tally.add_witnesses(judge(profile, kept[~lie_in(kept, unproven)]))
    return tally, unproven


def lie_in(lanes: Sample, binades: Iterable[int]) -> Mask:
    return np.isin(lanes.operand_bits[0] >> F32.fraction_width, list(binades))


def _position(row: Row) -> int:
    """A binade's sign bit and exponent field, as one number."""
    sign = (row["sign"] == "-") * (F32.sign >> F32.fraction_width)
    return int(sign + row["binade"] + F32.max_exponent)


def _proven(profile: Profile, kernel: Kernel, row: Row) -> Counter[str] | None:
    """The counts of a `Tally` for the binade. None if its lanes must be looked at."""
    with default_mode():
        binade = _Binade.of(kernel, row)
        clauses = _possible_clauses(profile, kernel, binade.spans)
        outcomes = {binade.outcome(profile, clause) for clause in clauses}
    if outcomes not in ({"pass"}, {"unjudged"}):
        return None
    counts = Counter(lanes=row["lanes"])
    if kernel.is_float:
        first_bad = ERROR_BINS.index(BADLY_WRONG) + 1
        counts["badly_wrong"] = row["incomparable"] + sum(row["histogram"][first_bad:])
    if "unjudged" in outcomes:
        counts["unjudged"] = row["lanes"]
    elif kernel.kind is not Kind.APPROXIMATE:
        counts["observations"] = row["lanes"] - binade.classes[Class.SAME]
    return counts


def _possible_clauses(
    profile: Profile, kernel: Kernel, spans: list[Span]
) -> Iterator[Clause | None]:
    """Each clause that may take some of these operands, and None if some may find no clause."""
    for clause in profile.clauses.get(kernel.name, ()):
        least, most = clause.where.span(spans) if clause.where else (1, 1)
        if not least == most == 0:
            yield clause
        if least > 0:
            return
    yield None


@dataclass(frozen=True)
class _Binade:
    row: Row
    classes: dict[Class, int]
    #: The probes represent the whole binade only if the kernel is unary.
    probes: Exact
    spans: list[Span]

    @classmethod
    def of(cls, kernel: Kernel, row: Row) -> Self:
        bits = _PROBES | np.uint32(_position(row) << F32.fraction_width)
        probes = Exact.of(kernel, np.tile(bits, (kernel.arity, 1)))
        first = float(probes.operands[0].min()), float(probes.operands[0].max())
        classes = dict(zip(Class, row["classes"], strict=False))
        return cls(row, classes, probes, [first, *[UNKNOWN] * (kernel.arity - 1)])

    def outcome(
        self, profile: Profile, clause: Clause | None
    ) -> Literal["pass", "unjudged"] | None:
        """What holds for every lane that the clause takes. None if the statistics cannot tell."""
        if clause is None or clause.rules.outcome == "unjudged":
            return "unjudged"
        kernel, row, special = self.probes.kernel, self.row, self.probes.is_special
        is_regular = kernel.arity == 1 and not special.any()
        if clause.rules.specials == "undefined" and not is_regular:
            return "unjudged" if kernel.arity == 1 and special.all() else None
        if clause.may_reject_reference or self._may_overflow(profile, clause):
            return None
        spans = {kind: formula.span(self.spans) for kind, formula in clause.limits.items()}
        if clause.inherited or not all(0 <= a <= b < np.inf for a, b in spans.values()):
            return None
        is_right = self.classes[Class.SAME] + self.classes[Class.NAN_BITS] == row["lanes"]
        if is_right or clause.rules.outcome == "observed":
            return "pass"
        if row["incomparable"] or not is_regular or is_prescribed(self.probes, clause.rules).any():
            return None
        least = {kind: low for kind, (low, _) in spans.items()}
        return "pass" if least and self._is_within(least) else None

    def _may_overflow(self, profile: Profile, clause: Clause) -> bool:
        """Whether some lanes may be unjudged because their allowed range passes FLT_MAX."""
        if clause.rules.overflow != "undefined" or not self.probes.kernel.is_float:
            return False
        return self.probes.kernel.arity > 1 or bool(allowed(profile, self.probes).unjudged.any())

    def _is_within(self, least: dict[str, float]) -> bool:
        """Whether the largest error meets some limit, taken at its least in the binade."""
        error = self.row["max_error"] * (1 + 2.0**-50) + UNCERTAINTY
        takes_floats = self.probes.kernel.operands == "float"
        is_monotonic = takes_floats and self.row["binade"] < _MONOTONIC_BELOW
        widest_gap = self.probes.gap.max() if is_monotonic else np.inf
        is_normal = (self.probes.ref_bits & F32.magnitude_mask >= F32.smallest_normal_bits).all()
        return bool(
            error < least.get("ulp", 0)
            or self.row["max_ulp"] <= least.get("steps", -1)
            or error * widest_gap < max(least.get("abs", 0), least.get("abs_below", 0))
            or (is_normal and error * F32.epsilon < least.get("relative", 0))
        )
