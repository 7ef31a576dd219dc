"""Where tasks leave data files, until their job takes them into the warehouse and publishes them.

A task that dies, or is run twice, can therefore leave nothing but files that are thrown away.
"""

import logging
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from . import Run, Warehouse
from .files import StoredFile, move, passes, storage_errors, sync

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage(Warehouse):
    """To a writer it is the warehouse, but its data goes to a hidden folder."""

    name: str

    @property
    def data(self) -> Path:
        return super().data / self.name

    def take(self, files: Mapping[str, StoredFile]) -> dict[str, StoredFile]:
        """Move files to where a manifest may name them."""
        taken = {role: self._taken(file) for role, file in files.items()}
        with storage_errors(f"write to the warehouse {self.root}"):
            for role, file in files.items():
                move(self.root / file.path, self.root / taken[role].path)
            if files:
                sync(self.data.parent)
        return taken

    def renamed(self, files: Mapping[str, StoredFile], owner: str) -> dict[str, StoredFile]:
        """Name staged files for the fact with this id. The views read the id from a file's name."""
        named = {}
        for role, file in files.items():
            path = self.data / f"{owner}.{Path(file.path).name.partition('.')[2]}"
            with storage_errors(f"write to the warehouse {self.root}"):
                move(self.root / file.path, path)
            named[role] = replace(file, path=path.relative_to(self.root).as_posix())
        return named

    def take_run(self, run: Run, target: Warehouse) -> Run:
        """The run as it is to be published. The job's clock dates it, so `latest` is its last."""
        files = self.take(run.files)
        return replace(run, root=target.root, files=files, ingested_at=datetime.now(UTC))

    def lend(self, run: Run) -> Run:
        """The run, with its lanes where workers can read them. A file's are in a folder of ours."""
        if run.root.absolute() == self.root:
            return replace(run, root=self.root)
        copy = self.data / run.path().name
        with storage_errors(f"write to the warehouse {self.root}"):
            self.data.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(run.path(), copy)
        lanes = replace(run.files["lanes"], path=copy.relative_to(self.root).as_posix())
        return replace(run, root=self.root, files={"lanes": lanes})

    def mend(self, stored: Mapping[str, StoredFile], copies: Mapping[str, StoredFile]) -> None:
        """For a fact that the warehouse has already: put back those files that are damaged."""
        for role, copy in copies.items():
            if role in stored and not passes(stored[role].checked, self.root):
                outcome = "this copy differs, so cannot replace it"
                if self._taken(copy) == stored[role]:
                    self.take({role: copy})
                    outcome = "has been put back"
                log.warning("%s was damaged or missing, and %s", stored[role].path, outcome)
            (self.root / copy.path).unlink(missing_ok=True)

    def _taken(self, file: StoredFile) -> StoredFile:
        path = self.data.parent / Path(file.path).name
        return replace(file, path=path.relative_to(self.root).as_posix())


@contextmanager
def staging(target: Warehouse, *, is_remote: bool) -> Iterator[Stage]:
    """Its folder is made when something is written, and removed with whatever is left in it."""
    stage = Stage(target.root.absolute() if is_remote else target.root, f".{uuid.uuid4().hex}")
    try:
        yield stage
    finally:
        shutil.rmtree(stage.data, ignore_errors=True)
