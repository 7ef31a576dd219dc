"""The traits on which two runs differ."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from .evidence import NOT_DETERMINED, SCHEMA, Finding

SIDES = ("left", "right")

_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("trait", "kernel", *SIDES)),
        *(SCHEMA.field(n).with_name(f"{s}_{n}") for s in SIDES for n in ("witnesses", "note")),
    ]
)


@dataclass(frozen=True)
class Comparison:
    #: A row for each trait of a kernel that differs.
    differences: pa.Table
    #: The number of traits that both runs determine, and alike.
    alike: int
    #: The number that only one run determines, and that the other's lanes do not contradict.
    undecided: int


def compare(left: Iterable[Finding], right: Iterable[Finding]) -> Comparison:
    others = {(finding.trait, finding.kernel): finding for finding in right}
    rows, alike, undecided = [], 0, 0
    for ours in left:
        if (theirs := others.get((ours.trait, ours.kernel))) is None:
            continue  # Only an approximate kernel has this trait, so `accuracy` differs.
        determined = sum(side.finding != NOT_DETERMINED for side in (ours, theirs))
        if ours.finding != theirs.finding and (determined == 2 or _contradict(ours, theirs)):
            cells = (ours.trait, ours.kernel, ours.finding, theirs.finding)
            evidence = (ours.witnesses, ours.note, theirs.witnesses, theirs.note)
            rows.append(dict(zip(_SCHEMA.names, (*cells, *evidence), strict=True)))
        else:
            alike += determined == 2
            undecided += determined == 1
    return Comparison(pa.Table.from_pylist(rows, _SCHEMA), alike, undecided)


def _contradict(ours: Finding, theirs: Finding) -> bool:
    if ours.remaining is None or theirs.remaining is None:
        return False
    return ours.remaining.isdisjoint(theirs.remaining)
