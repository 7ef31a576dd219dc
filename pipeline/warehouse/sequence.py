"""Numbering manifests in the order in which this warehouse first saw them.

A fact's own time will not do for an incremental reader, because a sync brings old facts late. So
each batch of new manifests is listed in the next file of `sequence/`. If two processes write that
file at once, the first wins and the other reads it, so no lock is needed.

Numbers start from the clock, in microseconds. A warehouse that is restored from a backup therefore
gives its facts larger numbers than before: a reader gets them again, but never misses one.
"""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from ..lanes.identity import content_id
from .files import WriteFailure, publishing
from .store import Warehouse

_FILE_NAME = re.compile(r"[0-9]{10}\.json")


def numbers(warehouse: Warehouse, known: Mapping[str, int], names: Sequence[str]) -> dict[str, int]:
    """The `known` numbers, those given out since, and new ones for any of `names` that have none.

    If the warehouse cannot be written to, new manifests stay without a number.
    """
    found = dict(known)
    while True:
        files = _file_names(warehouse)
        newest_first = (warehouse.sequence / name for name in reversed(files))
        found |= _given_after(newest_first, max(found.values(), default=0))
        new = [name for name in names if name not in found]
        if not new:
            return found
        first = max(time.time_ns() // 1000, max(found.values(), default=0) + 1)
        batch = dict(zip(new, count(first), strict=False))
        path = warehouse.sequence / f"{int(files[-1][:10]) + 1 if files else 1:010}.json"
        try:
            with publishing(path, replace=False) as draft:
                draft.write_text(json.dumps({"numbers": batch, "checksum": content_id(batch)}))
        except WriteFailure:
            return found
        if not _read(path):  # This process may not read it, so could never learn who won.
            return found


def _file_names(warehouse: Warehouse) -> list[str]:
    try:
        return sorted(filter(_FILE_NAME.fullmatch, os.listdir(warehouse.sequence)))  # noqa: PTH208
    except OSError:
        return []


def _given_after(newest_first: Iterable[Path], number: int) -> Iterator[tuple[str, int]]:
    batches = []
    for batch in filter(None, map(_read, newest_first)):
        if min(batch.values()) <= number:
            break
        batches.append(batch)
    return (item for batch in reversed(batches) for item in batch.items())


def _read(path: Path) -> dict[str, int]:
    """Nothing if the file is damaged. Its manifests then get new numbers, which is safe."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["checksum"] == content_id(stored["numbers"]):
            return dict(stored["numbers"])
    return {}
