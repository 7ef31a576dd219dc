"""A cache on disk for arrays that are slow to compute. Deleting its files loses nothing."""

import hashlib
import io
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

#: A file is a checksum of its key and content, and then that content, which is an `.npz` archive.
_CHECKSUM_BYTES = 32


def cached(name: str, key_parts: Iterable[object], build: Callable[[], Arrays]) -> Arrays:
    """Load the arrays that are stored under `name`, or else build and store them.

    Each name has one file, which is replaced if it is damaged or has other `key_parts`. Those must
    cover all that the arrays depend on, including the code that builds them: see `digest_of`.
    """
    key_parts = list(key_parts)
    if (found := stored(name, key_parts)) is not None:
        return found
    arrays, path, content = build(), _path(name), io.BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    draft = path.with_name(f".{uuid.uuid4().hex}")
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(key_parts, content.getvalue()) + content.getvalue())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return arrays


def stored(name: str, key_parts: Iterable[object]) -> Arrays | None:
    """The arrays, if the cache has them under this key, and not a bit of them has changed."""
    try:
        with _path(name).open("rb") as file:
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(key_parts, content):
        return None
    with np.load(io.BytesIO(content)) as arrays:
        return dict(arrays)


def digest_of(*paths: Path) -> str:
    """A hash of these Python files, and of all those in these folders."""
    files = (file for path in paths for file in sorted(path.glob("*.py")) or [path])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _checksum(key_parts: Iterable[object], content: bytes) -> bytes:
    return hashlib.sha256(repr(list(key_parts)).encode() + content).digest()


def _path(name: str) -> Path:
    return platformdirs.user_cache_path("ulpmap") / f"{name}.arrays"
