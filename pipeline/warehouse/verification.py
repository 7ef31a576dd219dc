"""Holding every file of a warehouse against its manifest."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ..lanes.identity import ID_DIGITS
from . import index, log, references, stamps
from .files import DRAFT_SUFFIX, Damage, StoredFile, passes
from .segments import Segments, manifest_path
from .store import Warehouse

Problem = Literal["damaged", "missing", "orphaned", "abandoned"]

_OWNER = re.compile(rf"([0-9a-f]{{{ID_DIGITS}}})\.")


class Finding(NamedTuple):
    path: Path
    problem: Problem
    detail: str


class Check(NamedTuple):
    """One file to look at."""

    path: Path
    #: What it is, in words.
    what: str
    is_whole: Callable[[], bool]

    def findings(self) -> Iterator[Finding]:
        if not self.path.exists():
            yield Finding(self.path, "missing", self.what)
        elif not self.is_whole():
            yield Finding(self.path, "damaged", self.what)


def checks(warehouse: Warehouse, tables: Iterable[str]) -> list[Check]:
    """A check for each manifest, for each file that one names, and for each derived file."""
    indexed = index.stored(warehouse)  # Before the listing, as in `index.load`.
    names = set(log.listing(warehouse))
    known = set() if indexed is None else set(indexed["manifest"].to_pylist())
    found: dict[Path, Check] = {}

    def add(path: Path, what: str, is_whole: Callable[[], bool]) -> None:
        found.setdefault(path, Check(path, what, is_whole))

    def vouched(file: StoredFile, what: str) -> None:
        add(warehouse.root / file.path, what, partial(passes, file.checked, warehouse.root))

    def stamped(path: Path, what: str) -> None:
        add(path, what, partial(passes, stamps.checked, path))

    def remembered(name: str) -> Iterable[log.Fact]:
        return () if name not in known else index.facts_of(indexed, name)

    readable = set()
    for name in sorted(names | known):
        try:
            facts = log.load(warehouse.log / name)
            readable.add(name)
        except Damage:
            facts = list(remembered(name))
        add(warehouse.log / name, "a manifest", partial(readable.__contains__, name))
        for fact in facts:
            for role, file in fact.body.get("files", {}).items():
                vouched(StoredFile(**file), f"the {role} of {fact.kind} {fact.key}")
    if index.path_for(warehouse).exists():
        stamped(index.path_for(warehouse), "the index")
    for table in tables:
        try:
            segments = Segments.stored(warehouse, table)
        except Damage:
            add(manifest_path(warehouse, table), f"the manifest of {table}", lambda: False)
            continue
        for part in segments.parts if segments else ():
            vouched(part.file, f"rows of {table}")
    for path in sorted(references.folder(warehouse).glob("*.parquet")):
        stamped(path, "a reference")
    return list(found.values())


def abandoned(warehouse: Warehouse, named: set[Path], age_s: float) -> Iterator[Finding]:
    """Old drafts, data that no manifest names, and references of an older oracle.

    Data of a fact that the warehouse does not have at all is `orphaned`: its manifest may be lost.
    """
    now = time.time()
    owners = {None, *(_owner(path) for path in named if path.parent == warehouse.data)}
    for path in _files(warehouse):
        try:
            status = path.stat()
        except FileNotFoundError:
            continue
        if path.name.endswith(DRAFT_SUFFIX):
            what, changed = "a draft", status.st_mtime
        elif path.suffix == ".parquet" and path not in named and not _is_cache(warehouse, path):
            # A copy keeps its source's time, and its manifest may be on the way.
            what, changed = "no manifest names it", max(status.st_mtime, status.st_ctime)
        else:
            continue
        if now - changed >= age_s:
            is_orphan = path.parent == warehouse.data and _owner(path) not in owners
            yield Finding(path, "orphaned" if is_orphan else "abandoned", what)


def _owner(path: Path) -> str | None:
    """The id of the fact that a data file is named for."""
    match = _OWNER.match(path.name)
    return match[1] if match else None


def _files(warehouse: Warehouse) -> Iterator[Path]:
    """Only ulpmap's own places: the folder may hold anything else beside them."""

    def refuse_unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise Damage(f"cannot list {error.filename}, so cannot check it: {error.strerror}")

    yield from warehouse.root.glob(f".{'[0-9a-f]' * 32}{DRAFT_SUFFIX}")
    for top in (warehouse.data, warehouse.log, warehouse.derived, warehouse.unfinished):
        for folder, _, names in os.walk(top, onerror=refuse_unreadable):
            yield from (Path(folder, name) for name in sorted(names))


def _is_cache(warehouse: Warehouse, path: Path) -> bool:
    return path == index.path_for(warehouse) or path.parent == references.folder(warehouse)
