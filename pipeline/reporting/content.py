"""The rows that a report shows. Each list is the result of the file of that name in sql/report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..analysis.check import OLDER_RULES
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
    #: The provenance of each run in `cells`, by run id.
    provenance: Mapping[str, Provenance]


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
