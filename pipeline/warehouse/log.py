"""The log of facts. A manifest holds those that appear together, or not at all."""

import hashlib
import json
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from .files import publishing, reading
from .store import FORMAT, Warehouse, check_format


class Fact(NamedTuple):
    #: `retirement`, or the name of one of `kinds.KINDS`.
    kind: str
    #: Facts of one kind with one key are the same fact, and the earliest stands.
    key: str
    at: datetime
    #: Anything that JSON can hold. Its `files`, if any, are `StoredFile`s by role.
    body: dict[str, Any]


def publish(warehouse: Warehouse, facts: Sequence[Fact]) -> None:
    """Named for its first fact, so of several writers with the same news only one is heard."""
    listed = [fact._asdict() | {"at": fact.at.isoformat()} for fact in facts]
    manifest = {"format": FORMAT, "sha256": _checksum(listed), "facts": listed}
    with publishing(path_for(warehouse, facts[0]), replace=False) as draft:
        draft.write_text(json.dumps(manifest) + "\n")


def path_for(warehouse: Warehouse, first: Fact) -> Path:
    return warehouse.log / f"{first.kind}-{first.key}.json"


def names(warehouse: Warehouse) -> set[str]:
    with reading(warehouse.log):
        found = os.listdir(warehouse.log) if warehouse.log.exists() else []  # noqa: PTH208
    return {name for name in found if name.endswith(".json") and not name.startswith(".")}


def load(path: Path) -> list[Fact]:
    with reading(path):
        manifest = json.loads(path.read_bytes())
        check_format(manifest["format"], path)
        if manifest["sha256"] != _checksum(manifest["facts"]):
            raise ValueError("its checksum does not match")
        return [Fact(**f | {"at": datetime.fromisoformat(f["at"])}) for f in manifest["facts"]]


def _checksum(facts: list[dict[str, Any]]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
