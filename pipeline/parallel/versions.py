"""The versions that a worker must share with the client, so that both give the same results."""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from importlib import metadata, resources
from importlib.resources.abc import Traversable

from .. import oracle

_PACKAGES = ("ulpmap", "ulpmap._kernels", "ulpmap._sql")
_SOURCE = (".py", ".sql", ".toml", ".cl", ".cu", ".cuh", ".wgsl")


def versions() -> dict[str, str]:
    """Two commits may have the same version number, so a hash of the source is included."""
    return {
        "ulpmap version": metadata.version("ulpmap"),
        "oracle version": str(oracle.VERSION),
        "ulpmap build": _source_hash(),
    }


def difference(theirs: Mapping[str, str]) -> str | None:
    """Describe the first of a worker's `versions` that differs from ours, if any does."""
    for name, ours in versions().items():
        if theirs.get(name) != ours:
            return f"it has {name} {theirs.get(name)}, and this machine has {ours}"
    return None


@functools.cache
def _source_hash() -> str:
    """This is cached, because a process keeps running the code that it first loaded."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for file in _sources(resources.files(package)):
            digest.update(f"{file.name}\0{file.read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()[:12]


def _sources(folder: Traversable) -> Iterator[Traversable]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and not entry.name.startswith(("_", ".")):
            yield from _sources(entry)
        elif entry.name.endswith(_SOURCE) and not entry.name.startswith("."):
            yield entry
