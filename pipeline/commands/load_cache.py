"""`load_cache`: open an exported cache in a deployment. It needs no warehouse, DuckDB or device."""

import os
from pathlib import Path

from ..exceptions import InputError
from ..ml.cache import cache_file
from ..ml.cache.lookup import Cache
from ..ml.gates.tiers import tier_named
from ..ml.ops.tolerances import STRICT, load_tolerances


def load_cache(
    file: str | os.PathLike[str],
    *,
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    driver: str | None = None,
    same_device: bool = False,
    batch_invariant: bool = False,
) -> Cache:
    """Read what `cache_export` wrote. No code in it is run until a hit's `load`.

    `device` and `driver` are spelt as in the certificates. That device's winners come first.
    With `batch_invariant`, every look-up demands a batch-invariant kernel.
    """
    if same_device and (device is None or driver is None):
        raise InputError("same_device needs the device's name and its driver")
    here = None if device is None else (device, driver or "")
    contents = cache_file.read(Path(file))
    matrix, tier = load_tolerances(tolerance), tier_named(oracle)
    return Cache(contents, matrix, tier, here, same_device, batch_invariant)
