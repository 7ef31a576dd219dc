"""Saving an unfinished sweep. A checkpoint is no fact: no view or command ever shows one."""

import logging
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..exceptions import SystemFailure
from ..warehouse.files import publishing
from .plan import WHOLE, Plan, Share
from .tally import Tally

log = logging.getLogger(__name__)

_INTERVAL_S = 1.0


class Checkpoint:
    """One kernel's saved tally. Its path must name all that the tally depends on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._label = f"{path.stem}."
        self._saved_at = time.monotonic()

    def of_share(self, share: Share) -> "Checkpoint":
        stem = f"{self._path.stem}.{share.number}-of-{share.of}"
        return self if share == WHOLE else Checkpoint(self._path.with_stem(stem))

    def load(self, plan: Plan) -> Tally:
        self._saved_at = time.monotonic()
        try:
            with np.load(self._path) as saved:
                return Tally(**saved)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            log.warning(
                "starting %s again: %s is damaged (%s)", plan.kernel.name, self._path, error
            )
        return Tally.empty(plan)

    def save_if_due(self, tally: Tally) -> None:
        if time.monotonic() - self._saved_at >= _INTERVAL_S:
            self.save(tally)

    def save(self, tally: Tally) -> None:
        try:
            with publishing(self._path, label=self._label) as draft, draft.open("wb") as file:
                np.savez(file, **vars(tally))
        except SystemFailure as failure:
            # The same sweep may have ended in another process, and discarded this draft.
            if not isinstance(failure.__context__, FileNotFoundError):
                raise
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """With those of its shares, however many there have been, and drafts that a kill left."""
        with suppress(FileNotFoundError):
            for path in self._path.parent.iterdir():
                if path.name.removeprefix(".").startswith(self._label):
                    path.unlink(missing_ok=True)
