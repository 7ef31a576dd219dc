"""Which facts are affected when a manifest is missing or damaged.

If the index has the manifest, the answer is exact. Otherwise only the manifest's name is left,
which gives the kind and the key of its first fact.
"""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from . import log
from .store import Warehouse


def only_in_index(table: pa.Table, lost: Mapping[str, str]) -> dict[tuple[str, str], str]:
    """The kind and key of each indexed fact that no readable manifest holds, and the reason."""
    if not lost:
        return {}
    rows = table.select(["manifest", "kind", "key"]).to_pylist()
    # After two warehouses are merged, a fact may be in several manifests.
    readable = {(row["kind"], row["key"]) for row in rows if row["manifest"] not in lost}
    return {
        (row["kind"], row["key"]): lost[row["manifest"]]
        for row in rows
        if (row["kind"], row["key"]) not in readable
    }


def unknown(
    warehouse: Warehouse, table: pa.Table, lost: Mapping[str, str], kind: str
) -> dict[str, str]:
    """The keys of the facts of a kind that a lost manifest, never indexed, may add or change."""
    if not lost:
        return {}
    known = set(zip(table["kind"].to_pylist(), table["key"].to_pylist(), strict=True))
    turns = last_turns(key for its_kind, key in known if its_kind == "retirement")
    found: dict[str, str] = {}
    for name, reason in lost.items():
        first_kind, key = log.first_fact_of(name)
        if (first_kind, key) in known:
            continue
        if first_kind == kind:
            found[key] = reason
        elif kind == "run" and first_kind == "arrival":
            # The arrival's new runs are known from their data files. It may also have restored an
            # old run. We cannot tell which, so the arrival's own key stands in for that run.
            owners = (
                path.name.partition(".")[0] for path in warehouse.data.glob("*.lanes.parquet")
            )
            new = [run_id for run_id in owners if ("run", run_id) not in known]
            found |= dict.fromkeys([*new, f"arrival {key}"], reason)
        elif kind == "run" and first_kind == "retirement":
            for run_id, turn in last_turns([key]).items():
                if turn > turns.get(run_id, 0):
                    found[run_id] = reason
    return found


def last_turns(retirement_keys: Iterable[str]) -> dict[str, int]:
    """The number of each run's last retirement, from keys of the form `<run id>-<turn>`."""
    turns: dict[str, int] = {}
    for run_id, _, turn in (key.partition("-") for key in retirement_keys):
        if turn.isdecimal():
            turns[run_id] = max(turns.get(run_id, 0), int(turn))
    return turns
