"""What a report shows, as the statements in sql/report give it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..analysis.check import OLDER_RULES
from ..lanes import Provenance

Row = dict[str, Any]

#: Only so many devices and variants have their errors drawn binade by binade, which is most of
#: the file's size.
MOST_CURVES = 100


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
    #: Of the runs in `cells`, by id.
    provenance: Mapping[str, Provenance]


def is_by_older_rules(verdict: Row) -> bool:
    """Whether it is a sweep's old verdict, which only its device can renew."""
    return str(verdict["note"]).startswith(OLDER_RULES)


def grouped(rows: Iterable[Row], *keys: str) -> dict[Any, list[Row]]:
    """By one column's value, or by a tuple of several."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        key = row[keys[0]] if len(keys) == 1 else tuple(row[name] for name in keys)
        groups.setdefault(key, []).append(row)
    return groups


def label(series: Row) -> str:
    return " · ".join(filter(None, (series["device"], series["variant"])))
