"""`cache lookup`, `cache export` and `cache import`."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..exceptions import InputError, SystemFailure
from ..ml import export
from ..ml.cache import cache_file, ranking
from ..ml.cache.cache_file import CacheSummary
from ..ml.cache.lookup import Hit, Miss, Request, look_up, op_among
from ..ml.candidates import device_choice, discovery
from ..ml.candidates.description import read_candidate
from ..ml.gates.tiers import tier_named
from ..ml.gates.trial import DeviceId
from ..ml.ops.cases import CONTIGUOUS
from ..ml.ops.key import Key
from ..ml.ops.op_choice import NamedOp
from ..ml.ops.spelling import Shape
from ..ml.ops.tolerances import STRICT, load_tolerances
from ..ml.stored_trials import Source, StoredTrials, store
from ..query.run_names import Location
from ..warehouse import Warehouse
from ..wording import plural

log = logging.getLogger(__name__)


def cache_lookup(
    candidates: discovery.Named = (),
    *,
    backend: str,
    op: NamedOp,
    shape: Shape,
    dtype: object = "f32",
    batch: int = 1,
    quant: str = "none",
    layout: str = CONTIGUOUS,
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    same_device: bool = False,
    batch_invariant: bool = False,
    file: Location = None,
    warehouse: Location = None,
) -> Hit | Miss:
    """Find the best certified kernel in the warehouse, or in an exported `file`. Nothing is run."""
    stored = StoredTrials(Warehouse.at(warehouse)) if file is None else None
    contents = None if file is None else cache_file.read(Path(file))
    by_key = ranking.grouped(contents.certificates, lambda trial: trial.key) if contents else {}
    known = stored.keys() if stored else list(by_key)
    if isinstance(chosen := op_among(op, known), Miss):
        return chosen
    key = Key.of(backend, chosen, dtype, shape, batch, quant)
    request = Request(
        key, load_tolerances(tolerance), layout, tier_named(oracle),
        discovery.named(candidates, [key])[key] if candidates else None,
        _this_device(key, device), same_device, batch_invariant,
    )  # fmt: skip
    if contents:
        return look_up(request, by_key, contents.bundles)
    assert stored
    # Only the trials that could answer are read. The other keys serve to explain a miss.
    related = ranking.grouped(stored.trials(key, any_shape=True), lambda trial: trial.key)
    by_key, sources = {each: related.get(each, []) for each in known}, stored.sources()
    answer = look_up(request, by_key, {name: source.bundle for name, source in sources.items()})
    if answer and not candidates:
        _warn_if_edited(answer, sources)
    return answer


def cache_export(output: str | os.PathLike[str], *, warehouse: Location = None) -> CacheSummary:
    """Write each certificate that counts on other devices, with its source, to one file."""
    return export.write(Warehouse.existing(warehouse), export.checked_path(output))


def cache_import(file: str | os.PathLike[str], *, warehouse: Location = None) -> CacheSummary:
    """Store all the certificates of an exported file. If the file is damaged, store none."""
    contents, target = cache_file.read(Path(file)), Warehouse.at(warehouse)
    had = {(t.trial_id, t.imported_from and t.rank) for t in StoredTrials(target).trials()}
    new = [
        trial
        for trial in contents.certificates
        if not {(trial.trial_id, None), (trial.trial_id, trial.rank)} & had
    ]
    if other := sum(not trial.is_current for trial in new):
        log.warning("no look-up will hit %s %s", plural(other, "certificate"), export.OTHER_GATES)
    if new:
        store(target, new, {name: Source(each, None) for name, each in contents.bundles.items()})
    return cache_file.summary(contents.certificates, len(new))


def _this_device(key: Key, wanted: str | None) -> DeviceId | None:
    """A look-up works without a device, unless the user names one."""
    try:
        device = device_choice.device_for(key.backend, wanted)
    except SystemFailure:
        if wanted is not None:
            raise
        return None
    return device.name, device.driver


def _warn_if_edited(hit: Hit, sources: Mapping[str, Source]) -> None:
    path = sources[hit.bundle.id].path
    with suppress(InputError):
        if path and (changed := read_candidate(Path(path)).bundle.differences(hit.bundle)):
            log.warning(
                "the hit is the stored %s, and %s has since changed in its %s. "
                "Name that file to look up its current version.",
                hit.candidate, path, " and ".join(changed),
            )  # fmt: skip
