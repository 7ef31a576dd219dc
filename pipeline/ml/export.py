"""Writing a warehouse's certificates to a cache file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from ..exceptions import InputError
from ..warehouse import Warehouse
from ..warehouse.files import publishing
from ..wording import plural
from .cache import cache_file
from .ops.key import Key
from .stored_trials import StoredTrials

log = logging.getLogger(__name__)

OTHER_GATES = "that the gates of another version judged: run `ulpmap tune` again"


def checked_path(output: str | os.PathLike[str]) -> Path:
    if (path := Path(output)).is_dir() or not path.parent.is_dir():
        raise InputError(f"expected a file's name in a folder that exists; found {path}")
    if path.suffix in (".toml", ".py") and path.exists():
        raise InputError(f"expected a name for the cache, such as model.json; {path} would be lost")
    return path


def write(
    warehouse: Warehouse, path: Path, keys: Sequence[Key] | None = None
) -> cache_file.CacheSummary:
    """Export every key, or only `keys` and the shapes inside their ranges."""
    stored = StoredTrials(warehouse)
    trials = [t for t in stored.trials() if keys is None or any(k.covers(t.key) for k in keys)]
    current = [trial for trial in trials if trial.is_current]
    if older := len(trials) - len(current):
        log.warning("left out %s %s", plural(older, "trial"), OTHER_GATES)
    certificates = cache_file.exportable(current)
    if not certificates:
        raise InputError("there is no certificate to export: `ulpmap tune` makes them")
    bundles = {name: source.bundle for name, source in stored.sources().items()}
    with publishing(path) as draft:
        draft.write_bytes(cache_file.encoded(certificates, bundles))
    return cache_file.summary(certificates)
