"""Getting tables from the cache on disk, or building them on every core."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from ... import array_cache
from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BINADES
from ...exceptions import SystemFailure
from ...lanes.identity import content_id
from ...parallel import child
from ...parallel.tasks import cores
from .table import Operands, Table

#: A table for so few binades is quick to build, and is not stored.
_MOST_UNCACHED_BINADES = 32
#: A child process takes about as long to start as one table takes to build.
_LEAST_TABLES_PER_CHILD = 3


def tables_for(binades: Mapping[Kernel, Operands]) -> dict[Kernel, Table]:
    """For each unary kernel, a table that covers at least these binades."""
    found = {k: _stored(k) for k in binades}
    slow = [k for k in binades if not found[k] and len(binades[k]) > _MOST_UNCACHED_BINADES]
    children = min(cores(), len(slow) // _LEAST_TABLES_PER_CHILD)
    if children > 1:
        with ThreadPoolExecutor(children) as pool:
            list(pool.map(_store_in_child, (slow[first::children] for first in range(children))))
    return {k: found[k] or (_whole(k) if k in slow else _built(k, binades[k])) for k in binades}


def _store_in_child(kernels: Sequence[Kernel]) -> None:
    with suppress(SystemFailure):  # They are then built in this process, which shows any error.
        child.call(_store, kernels)


def _store(kernels: Sequence[Kernel]) -> None:
    for kernel in kernels:
        _whole(kernel)


def _stored(kernel: Kernel) -> Table | None:
    arrays = array_cache.stored(*_name_and_key(kernel))
    return Table(**arrays) if arrays else None


def _whole(kernel: Kernel) -> Table:
    def build() -> array_cache.Arrays:
        return vars(_built(kernel, np.arange(BINADES)))

    return Table(**array_cache.cached(*_name_and_key(kernel), build))


def _built(kernel: Kernel, binades: Operands) -> Table:
    from . import cutting  # This loads FLINT, which a sweep from cached tables never needs.

    return cutting.build(kernel, binades)


def _name_and_key(kernel: Kernel) -> tuple[str, list[object]]:
    # The cache keeps one file for each name, and a user may switch between two definitions.
    name = content_id(kernel.definition) if kernel.is_users else kernel.name
    return f"table-{name}", [kernel.formula, kernel.definition, kernel.version, _code_digest()]


@functools.cache
def _code_digest() -> str:
    package = Path(__file__).parents[2]
    parts = ("sweeps/tables", "catalogue", "oracle", "floats", "backends/sweep_protocol.py")
    return array_cache.digest_of(*(package / part for part in parts))
