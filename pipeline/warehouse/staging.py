"""A hidden folder where tasks write data files, until the command moves them into the warehouse.

A task that dies, or that runs twice, therefore leaves only files that are deleted with the folder.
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
    """Writers use a stage as a warehouse, but their data files go to the hidden folder."""

    name: str

    @property
    def data(self) -> Path:
        return super().data / self.name

    def move_in(self, files: Mapping[str, StoredFile]) -> dict[str, StoredFile]:
        """Move staged files into the warehouse, where a manifest can name them."""
        moved = {role: self._destination(file) for role, file in files.items()}
        with storage_errors(f"write to the warehouse {self.root}"):
            for role, file in files.items():
                move(self.root / file.path, self.root / moved[role].path)
            if files:
                sync(self.data.parent)
        return moved

    def renamed(self, files: Mapping[str, StoredFile], owner: str) -> dict[str, StoredFile]:
        """Name staged files for the fact with this id. The views read the id from a file's name."""
        named = {}
        for role, file in files.items():
            path = self.data / f"{owner}.{Path(file.path).name.partition('.')[2]}"
            with storage_errors(f"write to the warehouse {self.root}"):
                move(self.root / file.path, path)
            named[role] = replace(file, path=path.relative_to(self.root).as_posix())
        return named

    def move_run_in(self, run: Run, target: Warehouse) -> Run:
        """Move a run's files in. It is dated now, so that `latest` follows the order of storing."""
        files = self.move_in(run.files)
        return replace(run, root=target.root, files=files, ingested_at=datetime.now(UTC))

    def share_with_workers(self, run: Run) -> Run:
        """Copy a run's lanes to where workers can read them, if they are outside the warehouse."""
        if run.root.absolute() == self.root:
            return replace(run, root=self.root)
        copy = self.data / run.path().name
        with storage_errors(f"write to the warehouse {self.root}"):
            self.data.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(run.path(), copy)
        lanes = replace(run.files["lanes"], path=copy.relative_to(self.root).as_posix())
        return replace(run, root=self.root, files={"lanes": lanes})

    def replace_damaged(
        self, stored: Mapping[str, StoredFile], copies: Mapping[str, StoredFile]
    ) -> None:
        """Replace an existing fact's damaged files by their staged copies, and drop the rest."""
        for role, copy in copies.items():
            if role in stored and not passes(stored[role].checked, self.root):
                outcome = "this copy differs, so cannot replace it"
                if self._destination(copy) == stored[role]:
                    self.move_in({role: copy})
                    outcome = "has been put back"
                log.warning("%s was damaged or missing, and %s", stored[role].path, outcome)
            (self.root / copy.path).unlink(missing_ok=True)

    def _destination(self, file: StoredFile) -> StoredFile:
        path = self.data.parent / Path(file.path).name
        return replace(file, path=path.relative_to(self.root).as_posix())


@contextmanager
def staging(target: Warehouse, *, is_remote: bool) -> Iterator[Stage]:
    """The folder is made on the first write, and is removed at the end with anything left in it."""
    stage = Stage(target.root.absolute() if is_remote else target.root, f".{uuid.uuid4().hex}")
    try:
        yield stage
    finally:
        shutil.rmtree(stage.data, ignore_errors=True)
