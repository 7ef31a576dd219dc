"""Saving an unfinished sweep. A checkpoint is not a fact, so no view or command shows it."""

import logging
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..exceptions import SystemFailure
from ..warehouse.files import publishing
from .plan import WHOLE, Plan, Shard
from .tally import SweepTally

log = logging.getLogger(__name__)

_INTERVAL_S = 1.0


class Checkpoint:
    """One kernel's saved tally. The path must change with anything that the tally depends on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._prefix = f"{path.stem}."
        self._saved_at = time.monotonic()

    def of_shard(self, shard: Shard) -> "Checkpoint":
        stem = f"{self._path.stem}.{shard.number}-of-{shard.total}"
        return self if shard == WHOLE else Checkpoint(self._path.with_stem(stem))

    def of_round(self, plan: Plan) -> "Checkpoint":
        """For one round of the search whose first stage this is for."""
        return Checkpoint(self._path.with_stem(f"{self._path.stem}.{plan.fingerprint[:16]}"))

    def load(self, plan: Plan) -> SweepTally:
        self._saved_at = time.monotonic()
        try:
            with np.load(self._path) as saved:
                return SweepTally(**saved)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            log.warning(
                "starting %s again: %s is damaged (%s)", plan.kernel.name, self._path, error
            )
        return SweepTally.empty(plan)

    def save_if_due(self, tally: SweepTally) -> None:
        if time.monotonic() - self._saved_at >= _INTERVAL_S:
            self.save(tally)

    def save(self, tally: SweepTally) -> None:
        try:
            with publishing(self._path, label=self._prefix) as draft, draft.open("wb") as file:
                np.savez(file, **vars(tally))
        except SystemFailure as failure:
            # The same sweep may have ended in another process, and discarded this draft.
            if not isinstance(failure.__context__, FileNotFoundError):
                raise
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Delete the file, those of its shards and rounds, and drafts that a kill left."""
        with suppress(FileNotFoundError):
            for path in self._path.parent.iterdir():
                if path.name.removeprefix(".").startswith(self._prefix):
                    path.unlink(missing_ok=True)
