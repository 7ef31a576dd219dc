"""Checking many stored files quickly, before DuckDB reads them.

Every byte is read every time, so no damage can hide behind a file's size or times. SHA-256 would
take several times as long as most queries. So once a file has matched its SHA-256, its XXH3 hash is
noted in a derived file, and later checks compare that. Whenever a note is missing or does not
match, the SHA-256 decides, so the notes themselves need no checking.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import xxhash

from . import stamps
from .files import Damage, WriteFailure, checked_against, publishing, reading
from .store import Warehouse

# The SHA-256 of a smaller file takes less time than DuckDB needs to open the file.
_LEAST_NOTED_BYTES = 1 << 15
# Threads help with larger files. With smaller ones they only wait for each other.
_LEAST_THREADED_BYTES = 1 << 20
_MOST_THREADS = 16


def damaged(warehouse: Warehouse, files: Mapping[str, str | None]) -> dict[str, str]:
    """What is wrong with each of these files that is damaged or missing.

    A file is given by its path from the warehouse's root, with its SHA-256. That is None for a
    file that has its checksum in its own footer.
    """
    sizes = {name: _size(warehouse.root / name) for name in files}
    is_any_noted = any(size >= _LEAST_NOTED_BYTES for size in sizes.values())
    notes = _load(warehouse) if is_any_noted else {}
    learnt: dict[str, str] = {}
    found: dict[str, str] = {}

    def check(name: str) -> None:
        path, sha256 = warehouse.root / name, files[name]
        try:
            quick = _quick_hash(path, sha256) if sizes[name] >= _LEAST_NOTED_BYTES else None
            if quick is None or quick != notes.get(name):
                stamps.checked(path) if sha256 is None else checked_against(path, sha256)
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
        _save(warehouse, notes | learnt)
    return {name: found[name] for name in files if name in found}


def forget_deleted(warehouse: Warehouse) -> None:
    """Drop the notes on files that are no longer there."""
    notes = _load(warehouse)
    present = {name: note for name, note in notes.items() if (warehouse.root / name).exists()}
    if present != notes:
        _save(warehouse, present)


def _quick_hash(path: Path, sha256: str | None) -> str:
    """It covers the expected SHA-256 too, so a note holds only for what it was checked against."""
    with reading(path), path.open("rb", buffering=0) as file:
        digest = xxhash.xxh3_128((sha256 or "").encode())
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _notes_path(warehouse: Warehouse) -> Path:
    return warehouse.derived / "checked.json"


def _load(warehouse: Warehouse) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_notes_path(warehouse).read_bytes()))
    return {}


def _save(warehouse: Warehouse, notes: Mapping[str, str]) -> None:
    with suppress(WriteFailure), publishing(_notes_path(warehouse)) as draft:
        draft.write_text(json.dumps(notes))
