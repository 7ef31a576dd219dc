"""Copying the facts that one warehouse has and another lacks.

A manifest is copied only after its data files have been written and read back. So the target is a
whole warehouse at every moment, and a sync that is stopped carries on from there the next time.
"""

import hashlib
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import IO, NamedTuple, TypeVar

from ..exceptions import InputError, SystemFailure
from ..parallel.progress import with_progress
from . import log
from .fact_folders import FactFolder
from .files import Damage, StoredFile, reading
from .log import Fact

Item = TypeVar("Item")
Result = TypeVar("Result")

_LOG, _DATA = "facts/log", "facts/data"
# A manifest may come from anywhere, so it must not be able to name a path outside the data folder.
_DATA_PATH = re.compile(rf"{_DATA}/[0-9a-f]+\.[0-9a-f]+\.\w+\.parquet")
_THREADS = 8
_MOST_BYTES_IN_MEMORY = 1 << 24
_ADVICE = "Run `ulpmap verify` there"


@dataclass
class Synced:
    #: How many were copied.
    manifests: int = 0
    data_files: int = 0
    bytes: int = 0
    #: What is wrong with each file of the source that could not be copied.
    damaged: list[str] = field(default_factory=list)


class _Manifest(NamedTuple):
    name: str
    content: bytes
    facts: list[Fact]


def copy_missing(source: FactFolder, target: FactFolder, *, verify: bool) -> Synced:
    """With `verify`, the target's existing files are read and checked, and not only their sizes."""
    expected = source.known_manifests()  # Before the listing, so that a new one cannot seem lost.
    names = [name for name in source.sizes(_LOG) if log.is_manifest(name)]
    if not (source.stated_format() or names):
        raise InputError(f"there is no warehouse at {source.name}")
    result, manifests = Synced(), list[_Manifest]()
    for read in _in_threads(lambda name: _or_damage(lambda: _read(source, name)), names, "reading"):
        result.damaged.append(str(read)) if isinstance(read, Damage) else manifests.append(read)
    result.damaged += (
        f"{source.name}/{_LOG}/{name} is missing" for name in sorted(expected - set(names))
    )
    target.create(max((log.format_for(manifest.facts) for manifest in manifests), default=1))
    copier = _Copier(source, target, manifests, verify)
    # A purge or a retirement goes before its run, which must never seem damaged or live meanwhile.
    is_early = [manifest.facts[0].kind == "retirement" for manifest in manifests]
    for wanted in (True, False):
        some = [each for each, early in zip(manifests, is_early, strict=True) if early == wanted]
        some.sort(key=lambda manifest: manifest.facts[0].at)
        copied = _in_threads(
            lambda each: _or_damage(lambda: copier.copy_data(each)), some, "copying"
        )
        for manifest, outcome in zip(some, copied, strict=True):
            if isinstance(outcome, Damage):
                result.damaged.append(str(outcome))
                continue
            result.data_files += len(outcome.files)
            result.bytes += sum(file.bytes for file in outcome.files)
            if outcome.name:  # One at a time and oldest first, so the target has an earlier state.
                copier.copy_manifest(manifest, outcome.name, replace=outcome.is_replacement)
                result.manifests += 1
    target.remember_manifests()
    return result


class _Copied(NamedTuple):
    files: list[StoredFile]
    #: The name to give the manifest at the target. None if the target has all of its facts.
    name: str | None
    is_replacement: bool = False


class _Copier:
    def __init__(
        self, source: FactFolder, target: FactFolder, manifests: list[_Manifest], verify: bool
    ) -> None:
        self._source, self._target, self._verify = source, target, verify
        self._logged = target.sizes(_LOG)
        self._data = {f"{_DATA}/{name}": size for name, size in target.sizes(_DATA).items()}
        self._purged = _purged_by(manifests) | _purged_at(target, self._logged)

    def copy_data(self, manifest: _Manifest) -> _Copied:
        """Copy the data files that the target needs for this manifest, and say what to do next."""
        name, files = manifest.name, self._files(manifest.facts)
        if name not in self._logged:
            return _Copied(self._copy_files(files), name)
        is_same_size = self._logged[name] == len(manifest.content)
        if (
            is_same_size
            and not self._verify
            and all(self._data.get(f.path) == f.bytes for f in files)
        ):
            return _Copied([], None)
        theirs = _or_damage(lambda: _read(self._target, name))
        if isinstance(theirs, Damage):
            return _Copied(self._copy_files(files), name, is_replacement=True)
        if _identities(manifest.facts) <= _identities(theirs.facts):
            named_there = self._files(theirs.facts)
            return _Copied(self._copy_files(file for file in files if file in named_there), None)
        # Two sites gave one name to manifests with different facts, so the target keeps both.
        other = name.replace(".json", f".{hashlib.sha256(manifest.content).hexdigest()[:12]}.json")
        return self.copy_data(manifest._replace(name=other))

    def copy_manifest(self, manifest: _Manifest, name: str, *, replace: bool) -> None:
        self._target.write(f"{_LOG}/{name}", io.BytesIO(manifest.content), replace=replace)
        _read(self._target, name)

    def _files(self, facts: Sequence[Fact]) -> list[StoredFile]:
        return [
            f for fact in facts if not fact.is_purged(self._purged) for f in fact.files.values()
        ]

    def _copy_files(self, files: Iterable[StoredFile]) -> list[StoredFile]:
        """A file that an earlier, stopped sync left is checked, and kept if it is whole."""
        needed = [file for file in files if not (file.path in self._data and self._has(file))]
        for file in needed:
            # An upload cannot be taken back, so the content is checked before it starts.
            with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as copy:
                with reading(f"{self._source.name}/{file.path}", _ADVICE):
                    with self._source.open(file.path) as original:
                        shutil.copyfileobj(original, copy, 1 << 20)
                    if copy.seek(0) or _sha256(copy) != file.sha256:
                        raise ValueError("its checksum does not match")
                copy.seek(0)
                self._target.write(file.path, copy)
            if not self._has(file):
                raise SystemFailure(
                    f"{self._target.name}/{file.path} differs from what was written"
                )
        return needed

    def _has(self, file: StoredFile) -> bool:
        try:
            with self._target.open(file.path) as copy:
                return _sha256(copy) == file.sha256
        except FileNotFoundError:
            return False


def _read(folder: FactFolder, name: str) -> _Manifest:
    where = f"{folder.name}/{_LOG}/{name}"
    with reading(where, _ADVICE), folder.open(f"{_LOG}/{name}") as file:
        content = file.read()
        facts = log.parse(content, name, where)
        for path in (file.path for fact in facts for file in fact.files.values()):
            if not _DATA_PATH.fullmatch(path):
                raise ValueError(f"it names {path!r}, which is not a data file")
    return _Manifest(name, content, facts)


def _purged_at(folder: FactFolder, names: Iterable[str]) -> set[str]:
    """A purge is always in a manifest that is named for a retirement."""
    retirements = [name for name in names if name.startswith("retirement-")]
    read = _in_threads(lambda name: _or_damage(lambda: _read(folder, name)), retirements, "reading")
    return _purged_by(manifest for manifest in read if not isinstance(manifest, Damage))


def _purged_by(manifests: Iterable[_Manifest]) -> set[str]:
    return {fact.key for manifest in manifests for fact in manifest.facts if fact.kind == "purge"}


def _identities(facts: Sequence[Fact]) -> set[tuple[str, str]]:
    return {(fact.kind, fact.key) for fact in facts}


def _sha256(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


def _or_damage(call: Callable[[], Result]) -> Result | Damage:
    """A damaged file stops only its own manifest. Any other failure stops the sync."""
    try:
        return call()
    except Damage as damage:
        return damage


def _in_threads(
    call: Callable[[Item], Result], items: Sequence[Item], label: str
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for future in with_progress([pool.submit(call, item) for item in items], label):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
