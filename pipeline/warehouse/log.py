"""The log of facts. A manifest is one JSON file, so its facts are published all at once."""

import hashlib
import json
import os
from collections.abc import Sequence, Set
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from . import first_format
from .files import StoredFile, passes, publishing, reading
from .store import FORMAT, Warehouse, check_format


class Fact(NamedTuple):
    #: The name of a `kinds.Kind`, or `retirement`, `purge`, `failure` or `acceptance`.
    kind: str
    #: Facts of one kind with one key are the same fact, and the earliest one counts.
    key: str
    at: datetime
    #: Anything that JSON can hold. Its `files`, if any, are `StoredFile`s by role.
    body: dict[str, Any]

    @property
    def files(self) -> dict[str, StoredFile]:
        return {role: StoredFile(**file) for role, file in self.body.get("files", {}).items()}

    def is_purged(self, purged_runs: Set[str]) -> bool:
        """Whether this is a purged run, or an arrival that gave only purged runs."""
        if self.kind == "arrival":
            return purged_runs >= set(self.body["run_ids"])
        return self.kind == "run" and self.key in purged_runs


def publish(warehouse: Warehouse, facts: Sequence[Fact]) -> None:
    """Write one manifest, which is named for its first fact.

    If several writers publish the same fact, the first manifest wins, unless it is damaged.
    """
    version = format_for(facts)
    warehouse.create(version)
    listed = [fact._asdict() | {"at": fact.at.isoformat()} for fact in facts]
    manifest = {"format": version, "sha256": _checksum(listed, version), "facts": listed}
    path = warehouse.log / name_for(facts[0])
    with publishing(path, replace=path.exists() and not passes(load, path)) as draft:
        draft.write_text(json.dumps(manifest) + "\n")


def format_for(facts: Sequence[Fact]) -> int:
    return 1 if all(first_format.can_hold(fact.kind, fact.body) for fact in facts) else 2


def name_for(first: Fact) -> str:
    return f"{first.kind}-{first.key}.json"


def first_fact_of(name: str) -> tuple[str, str]:
    """The kind and the key that a manifest's name gives."""
    kind, _, key = name.partition(".")[0].partition("-")
    return kind, key


def listing(warehouse: Warehouse) -> dict[str, str]:
    """Each manifest's name, and its file's status, which changes whenever the file is written."""
    if not warehouse.log.exists():
        return {}
    with reading(warehouse.log), os.scandir(warehouse.log) as entries:
        return {entry.name: status_of(entry) for entry in entries if is_manifest(entry.name)}


def is_manifest(name: str) -> bool:
    return name.endswith(".json") and not name.startswith(".")


def status_of(manifest: os.DirEntry[str] | Path) -> str:
    try:
        status = manifest.stat()
    except OSError as error:
        return f"error {error.errno}"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def load(path: Path) -> list[Fact]:
    with reading(path):
        return parse(path.read_bytes(), path.name, path)


def parse(content: bytes, name: str, where: Path | str) -> list[Fact]:
    """The facts in a manifest of this name. Call it within `reading`, which reports damage."""
    manifest = json.loads(content)
    version, listed, checksum = manifest["format"], manifest.get("facts"), manifest.get("sha256")
    if version > FORMAT or checksum != _checksum(listed, version):
        if any(checksum == _checksum(listed, known) for known in range(1, FORMAT + 1)):
            raise ValueError(f"its checksum is for another format than the stated {version}")
        check_format(version, where)
        raise ValueError("its checksum does not match")
    facts = [Fact(**f | {"at": datetime.fromisoformat(f["at"])}) for f in listed]
    if name_for(facts[0]).removesuffix(".json") not in name:
        raise ValueError(f"it is a copy of {name_for(facts[0])}")
    return facts


def _checksum(facts: list[dict[str, Any]], version: int) -> str:
    """From format 2 on, the checksum covers the version, so damage is not taken for an upgrade."""
    covered = facts if version == 1 else [version, facts]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()
