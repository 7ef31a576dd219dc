"""Checking every file of a warehouse against its manifest."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ..lanes import Signature
from ..lanes.identity import ID_DIGITS
from . import footer_checksums, index, log, references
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
    #: What the file is, in words.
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

    def add_listed(file: StoredFile, what: str) -> None:
        add(warehouse.root / file.path, what, partial(passes, file.checked, warehouse.root))

    def add_self_checked(path: Path, what: str) -> None:
        add(path, what, partial(passes, footer_checksums.checked, path))

    readable, kernels_by_input_set, logged = set(), {}, []
    for name in sorted(names | known):
        try:
            facts = log.load(warehouse.log / name)
            readable.add(name)
        except Damage:
            facts = index.facts_of(indexed, name) if name in known else []
        add(warehouse.log / name, "a manifest", partial(readable.__contains__, name))
        logged += facts
    purged = {fact.key for fact in logged if fact.kind == "purge"}
    for fact in logged:
        if fact.kind == "run":
            kernels_by_input_set[fact.body["input_set"]] = fact.body["kernels"]
        for role, file in fact.files.items():
            if not fact.is_purged(purged) or (warehouse.root / file.path).exists():
                add_listed(file, f"the {role} of {fact.kind} {fact.key}")
    if index.path_for(warehouse).exists():
        add_self_checked(index.path_for(warehouse), "the index")
    if warehouse.comparisons.exists():
        add_self_checked(warehouse.comparisons, "the comparisons of `status`")
    for path in sorted(warehouse.user_tables.glob("*.parquet")):
        add_self_checked(path, "one of your own tables")
    for table in tables:
        try:
            segments = Segments.stored(warehouse, table)
        except Damage:
            add(manifest_path(warehouse, table), f"the manifest of {table}", lambda: False)
            continue
        for part in segments.parts if segments else ():
            add_listed(part.file, f"rows of {table}")
    for input_set, kernels in sorted(kernels_by_input_set.items()):
        signatures = (Signature(kernel["kernel"], kernel["arity"]) for kernel in kernels)
        if (path := warehouse.root / references.file_name(input_set, signatures)).exists():
            add_self_checked(path, "a reference")
    return list(found.values())


def abandoned(warehouse: Warehouse, named: set[Path], age_s: float) -> Iterator[Finding]:
    """Old drafts, data that no manifest names, and references that have been replaced.

    The data of a fact that the warehouse does not have is `orphaned`: its manifest may be lost.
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
        elif path.suffix == ".parquet" and path not in named:
            # A copied file keeps its old mtime, and its manifest may not have been copied yet.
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
    """The files in ulpmap's own folders. The user may keep other files in the warehouse."""

    def refuse_unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise Damage(f"cannot list {error.filename}, so cannot check it: {error.strerror}")

    yield from warehouse.root.glob(f".{'[0-9a-f]' * 32}{DRAFT_SUFFIX}")
    for top in (
        warehouse.data,
        warehouse.log,
        warehouse.sequence,
        warehouse.derived,
        warehouse.unfinished,
    ):
        for folder, _, names in os.walk(top, onerror=refuse_unreadable):
            yield from (Path(folder, name) for name in sorted(names))
