"""Checking many stored files quickly, before DuckDB reads them.

Every byte is read every time, because damage need not change a file's size or times. SHA-256 would
take several times as long as most queries. So once a file has matched its SHA-256, its XXH3 hash is
saved in derived/checked.json, and later checks compare that. If a saved hash is missing or differs,
the SHA-256 decides, so checked.json needs no checksum of its own.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import xxhash

from . import footer_checksums
from .files import Damage, WriteFailure, checked_against, publishing, reading
from .store import Warehouse

# The SHA-256 of a smaller file takes less time than DuckDB needs to open the file.
_LEAST_QUICK_BYTES = 1 << 15
# Threads help with larger files. With smaller ones they only wait for each other.
_LEAST_THREADED_BYTES = 1 << 20
_MOST_THREADS = 16


def damaged(warehouse: Warehouse, files: Mapping[str, str | None]) -> dict[str, str]:
    """What is wrong with each of these files that is damaged or missing.

    `files` maps each path, relative to the warehouse, to the file's SHA-256, or to None if the file
    has its checksum in its own footer.
    """
    sizes = {name: size_of(warehouse.root / name) for name in files}
    is_any_large = any(size >= _LEAST_QUICK_BYTES for size in sizes.values())
    saved = _load(warehouse) if is_any_large else {}
    learnt: dict[str, str] = {}
    found: dict[str, str] = {}

    def check(name: str) -> None:
        path, sha256 = warehouse.root / name, files[name]
        try:
            quick = _quick_hash(path, sha256) if sizes[name] >= _LEAST_QUICK_BYTES else None
            if quick is None or quick != saved.get(name):
                footer_checksums.checked(path) if sha256 is None else checked_against(path, sha256)
                if quick:
                    learnt[name] = quick
        except Damage as damage:
            found[name] = str(damage)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        large = pool.map(check, [name for name in files if sizes[name] >= _LEAST_THREADED_BYTES])
        for name in files:
            if sizes[name] < _LEAST_THREADED_BYTES:
                check(name)
        list(large)
    if learnt:
        _save(warehouse, saved | learnt)
    return {name: found[name] for name in files if name in found}


def forget_deleted(warehouse: Warehouse) -> None:
    """Drop the saved hashes of files that no longer exist."""
    saved = _load(warehouse)
    present = {name: quick for name, quick in saved.items() if (warehouse.root / name).exists()}
    if present != saved:
        _save(warehouse, present)


def _quick_hash(path: Path, sha256: str | None) -> str:
    """The hash covers the expected SHA-256 too, so it is void if another file is expected."""
    with reading(path), path.open("rb", buffering=0) as file:
        digest = xxhash.xxh3_128((sha256 or "").encode())
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _hashes_path(warehouse: Warehouse) -> Path:
    return warehouse.derived / "checked.json"


def _load(warehouse: Warehouse) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_hashes_path(warehouse).read_bytes()))
    return {}


def _save(warehouse: Warehouse, hashes: Mapping[str, str]) -> None:
    with suppress(WriteFailure), publishing(_hashes_path(warehouse)) as draft:
        draft.write_text(json.dumps(hashes))
