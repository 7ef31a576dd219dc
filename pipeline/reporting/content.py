"""The rows that a report shows. Each list is the result of the file of that name in sql/report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..analysis.check import OLDER_RULES
from ..catalogue import Kernel
from ..floats import F32
from ..lanes import Provenance

Row = dict[str, Any]


@dataclass(frozen=True)
class Content:
    title: str
    series: list[Row]
    cells: list[Row]
    verdicts: list[Row]
    curves: Iterable[Row]
    steps: list[Row]
    changes: list[Row]
    behaviour: list[Row]
    fixtures: list[Row]
    trials: list[Row]
    #: The provenance of each run in `cells` or `changes`, by run id.
    provenance: Mapping[str, Provenance]

    def kernel_of(self, row: Row) -> Kernel:
        """What the `kernel` of a row means in the row's run."""
        return self.provenance[row["run_id"]].catalogue.named(row["kernel"])

    def heading_of(self, row: Row) -> str:
        return self.headings[self.kernel_of(row)]

    @cached_property
    def headings(self) -> dict[Kernel, str]:
        """A different text for each kernel on the page, though some have the same name.

        Examples: `exp`, `exp:bf16`, `mish:defined` and, for another definition, `mish:defined-2`.
        """
        kernels = {self.kernel_of(row) for row in (*self.cells, *self.changes)}
        headings, seen = {}, Counter[str]()
        for kernel in sorted(kernels, key=lambda kernel: kernel.definition):
            words = [kernel.dtype.name] * (kernel.dtype != F32) + ["defined"] * kernel.is_users
            heading = ":".join([kernel.name, *words])
            seen[heading] += 1
            headings[kernel] = heading + f"-{seen[heading]}" * (seen[heading] > 1)
        return headings


def is_by_older_rules(verdict: Row) -> bool:
    """Whether the rules have changed since a sweep was judged. Only its device can judge again."""
    return str(verdict["note"]).startswith(OLDER_RULES)


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """Group rows by one column's value, or by a tuple of several columns' values."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        key = row[keys[0]] if len(keys) == 1 else tuple(row[name] for name in keys)
        groups.setdefault(key, []).append(row)
    return groups


def label(series: Row) -> str:
    return " · ".join(filter(None, (series["device"], series["variant"], series["host"])))
