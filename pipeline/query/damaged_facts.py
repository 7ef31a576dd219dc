"""Which facts' rows a query must not be given, because a file is damaged or is not checked."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from ..commands.schema import TABLES
from ..warehouse import integrity, kinds, tables
from ..warehouse.facts import Facts
from .sources import DERIVED, FACT_FILES


def by_source(
    facts: Facts,
    names: Iterable[str],
    run_ids: Collection[str],
    fresh: tables.Refreshed,
    unchecked: Mapping[str, str],
) -> dict[str, dict[str, str]]:
    """For each of these names that is a source: the keys to withhold, and the reason for each."""

    @cache
    def damaged(kind: str, role: str) -> dict[str, str]:
        owners = facts.files(kind, run_ids if kind == kinds.RUN.name else None)
        files = {path: sha256 for each in owners for path, sha256 in each.in_role(role).items()}
        faults = integrity.damaged(facts.warehouse, files)
        reasons = {
            each.key: facts.damage(kind, each.key) or faults.get(path)
            for each in owners
            for path in each.in_role(role)
        }
        return {key: reason for key, reason in reasons.items() if reason}

    withheld = {}
    for source in names:
        if source in FACT_FILES:
            kind, role = FACT_FILES[source]
            reasons = damaged(kind.name, role)
        elif source in DERIVED:
            kind, stored = TABLES[DERIVED[source]].kind, fresh.tables[DERIVED[source]]
            failures = (item for item in fresh.failures.items() if item[0][0] == kind.name)
            reasons = {key: reason for (_, key), reason in failures if key not in stored.keys}
        else:
            continue
        withheld[source] = {
            **reasons,
            **(unchecked if kind is kinds.RUN else facts.unknown(kind.name)),
        }
    return withheld
