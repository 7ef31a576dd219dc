"""A cache on disk for arrays that are slow to compute. Deleting its files loses nothing."""

import hashlib
import uuid
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def cached(name: str, key_parts: Iterable[object], build: Callable[[], Arrays]) -> Arrays:
    """Load the arrays that are stored under `name`, or else build and store them.

    Each name has one file, which is replaced if it is damaged or has other `key_parts`. Those must
    cover all that the arrays depend on, including the code that builds them: see `digest_of`.
    """
    key_parts = list(key_parts)
    if (found := stored(name, key_parts)) is not None:
        return found
    arrays, path = build(), _path(name)
    draft = path.with_name(f".{uuid.uuid4().hex}.npz")
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.savez(draft, allow_pickle=False, cache_key=_key(key_parts), **arrays)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return arrays


def stored(name: str, key_parts: Iterable[object]) -> Arrays | None:
    """The arrays, if they are in the cache. The file's CRCs are checked as it is read."""
    damage = (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile)
    with suppress(*damage), np.load(_path(name)) as file:
        if file["cache_key"] == _key(key_parts):
            return {each: file[each] for each in file if each != "cache_key"}
    return None


def digest_of(*paths: Path) -> str:
    """A hash of these Python files, and of all those in these folders."""
    files = (file for path in paths for file in sorted(path.glob("*.py")) or [path])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _key(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


def _path(name: str) -> Path:
    return platformdirs.user_cache_path("ulpmap") / f"{name}.npz"
