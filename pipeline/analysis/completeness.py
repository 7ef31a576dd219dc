"""What a gate was asked to judge, what it judged, and what it left out.

Every gate (`check`, `diff`, `sweep --profile`, `verify` and the assertions) keeps this record, and
may pass only if the record has no `problems`.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..warehouse import Run
from ..wording import plural

#: The start of the note on a stored verdict whose rules have changed since the sweep.
OLDER_RULES = "judged by older rules"
#: The note on a kernel that the catalogue lacks, or has with another number of operands.
UNKNOWN_KERNEL = "an unknown kernel, which has no reference"


@dataclass(frozen=True)
class SkipReason:
    """Why something was left out. It is shown after a count: `3 lines that could not be read`."""

    unit: str
    wording: str
    #: Set if what was left out could have changed the answer. The gate then fails, and shows this.
    remedy: str | None = None


UNREADABLE = SkipReason("line", "that could not be read", "give --allow-rejects to accept that")
UNKNOWN = SkipReason(
    "lane", "of an unknown kernel", "correct the name, or give --allow-unknown-kernels"
)
DID_NOT_RUN = SkipReason("kernel", "that did not run", "choose the others with --kernel")
NOT_KEPT = SkipReason("lane", "that the sweep did not keep", "`sweep --profile` judges them all")
NOT_IN_SWEEP = SkipReason(
    "lane", "that the sweep did not keep", "compare two sweeps, or two samples"
)
CUT_UNEQUALLY = SkipReason(
    "shared input", "in blocks that the ranges cut unequally", "sweep the same range on both sides"
)
OUTDATED = SkipReason(
    "kernel", OLDER_RULES, "only the device can judge it again: run `sweep --profile`"
)
NO_REFERENCE = SkipReason("lane", "with no reference")
NOT_PROMISED = SkipReason("lane", "with no reference or outside the profile's promise")

#: An export uses this label to record how many lines of its source file could not be read.
UNREADABLE_LABEL = "unreadable_lines"

_MOST_KERNELS_SHOWN = 8
_MOSTLY = 20


@dataclass
class Completeness:
    #: The kernels that were asked for by name. At least one lane of each must be judged.
    named: Collection[str] = ()
    #: The reasons that the user has accepted, with an option such as `--allow-rejects`.
    waived: Collection[SkipReason] = ()
    #: The number of judged lanes, by kernel.
    judged: Counter[str] = field(default_factory=Counter)
    #: For each reason, a count by kernel. What belongs to no kernel is under the empty name.
    left_out: dict[SkipReason, Counter[str]] = field(default_factory=dict)
    #: Why no lane of a kernel was judged, where that is known.
    explanations: dict[str, str] = field(default_factory=dict)

    def leave_out(self, reason: SkipReason, count: int, kernel: str = "") -> None:
        if count:
            self.left_out.setdefault(reason, Counter())[kernel] += count

    def count_as_without_reference(self, kernel: str, lanes: int) -> None:
        """Say why some of the lanes that a verdict calls unjudged were not judged."""
        if lanes := min(lanes, self.left_out.get(NOT_PROMISED, Counter())[kernel]):
            self.left_out[NOT_PROMISED] -= Counter({kernel: lanes})
            self.left_out = {reason: counts for reason, counts in self.left_out.items() if counts}
            self.leave_out(NO_REFERENCE, lanes, kernel)

    def add_reading(self, run: Run) -> None:
        """Count the lines and rows of the run's file that did not become lanes."""
        self.leave_out(UNREADABLE, unreadable_lines(run))
        for wording, rows in run.skipped.items():
            self.leave_out(SkipReason("row", wording), rows)

    def add_verdicts(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            name = row["kernel"]
            self.judged[name] += row["judged"]
            if (row["note"] or "").startswith(OLDER_RULES):
                self.leave_out(OUTDATED, 1, name)
            elif row["note"] == UNKNOWN_KERNEL:
                self.leave_out(UNKNOWN, row["lanes"], name)
            else:
                reason = NOT_KEPT if row["coverage"] == "partial" else NOT_PROMISED
                self.leave_out(reason, row["unjudged"], name)
            if row["note"] and not row["judged"]:
                self.explanations[name] = row["note"]

    @property
    def omissions(self) -> list[str]:
        """Everything that was left out, in words."""
        return [self._described(reason) for reason in self.left_out]

    @property
    def unaccepted_omissions(self) -> list[str]:
        """What was left out and could have changed the answer, each with its remedy."""
        return [f"left out {self._described(r)}: {r.remedy}" for r in self._unaccepted]

    @property
    def problems(self) -> list[str]:
        """Why the gate cannot pass, even if every judged lane is right."""
        found = self.unaccepted_omissions
        # A definition such as 0 / 0 still has a reference for each NaN, which proves nothing.
        for name, lanes in self.left_out.get(NO_REFERENCE, {}).items():
            if lanes > _MOSTLY * self.judged[name] > 0:
                found.append(f"nearly all the lanes of {name} have no reference")
        if lacking := [name for name in self.named if not self.judged[name]]:
            found.append(f"nothing was judged of {', '.join(lacking)}{self._why(lacking)}")
        elif not self.judged.total():
            found.append(f"nothing was judged{self._why(list(self.explanations))}")
        return found

    @property
    def incomplete_kernels(self) -> set[str]:
        """The kernels that the problems are about."""
        unjudged = {name for name in self.named if not self.judged[name]}
        return unjudged.union(*(self.left_out[reason] for reason in self._unaccepted)) - {""}

    @property
    def _unaccepted(self) -> list[SkipReason]:
        return [reason for reason in self.left_out if reason.remedy and reason not in self.waived]

    def _described(self, reason: SkipReason) -> str:
        counts = self.left_out[reason]
        text = f"{plural(counts.total(), reason.unit)} {reason.wording}"
        names = sorted(filter(None, counts))
        if names and (reason.remedy or len(names) <= _MOST_KERNELS_SHOWN):
            more = ["..."] * (len(names) > _MOST_KERNELS_SHOWN)
            text += f" ({', '.join(names[:_MOST_KERNELS_SHOWN] + more)})"
        return text

    def _why(self, kernels: Sequence[str]) -> str:
        notes = dict.fromkeys(self.explanations[k] for k in kernels if k in self.explanations)
        return f" ({'; '.join(note.splitlines()[0] for note in [*notes][:3])})" if notes else ""


def unreadable_lines(run: Run) -> int:
    """The unreadable lines of the run's file, and of any file that it was exported from."""
    earlier = dict(run.provenance.labels).get(UNREADABLE_LABEL, "")
    return run.set_aside + (int(earlier) if earlier.isdecimal() else 0)


def waivers(allow_rejects: bool, allow_unknown_kernels: bool) -> list[SkipReason]:
    return [UNREADABLE] * allow_rejects + [UNKNOWN] * allow_unknown_kernels
