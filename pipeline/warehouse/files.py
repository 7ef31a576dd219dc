"""Writing files so that a crash never leaves half of one, and checking them before reading."""

import errno
import hashlib
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..exceptions import SystemFailure

DRAFT_SUFFIX = ".draft"

#: The errors of a file system that does not support a kind of sync. CIFS gives EINVAL for a folder.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EBADF)
#: The waits between tries to replace a file that is open on Windows: about ten seconds in all.
_WAITS_S = tuple(0.01 * 2**turn for turn in range(10))

_READING_ERRORS = (
    OSError, pa.ArrowException, ValueError, LookupError, TypeError, AttributeError, RecursionError,
)  # fmt: skip


class Damage(SystemFailure):
    """A stored file cannot be read."""


class WriteFailure(SystemFailure):
    """A file cannot be written: the disk may be full or read-only."""


@dataclass(frozen=True)
class Checked:
    """A Parquet file whose every byte has been checked against a SHA-256.

    Parquet's own checksums leave out page headers and the footer, where one wrong bit can change
    values silently, or abort the reader.
    """

    path: Path

    @contextmanager
    def open(self) -> Iterator[pq.ParquetFile]:
        with (
            reading(self.path),
            arrow_file(self.path) as source,
            pq.ParquetFile(source, pre_buffer=False) as file,
        ):
            yield file


@dataclass(frozen=True)
class StoredFile:
    """A data file, as its manifest describes it."""

    #: Relative to the warehouse, with forward slashes.
    path: str
    bytes: int
    sha256: str

    def checked(self, root: Path) -> Checked:
        """Raises Damage unless the file is as it was stored."""
        return checked_against(root / self.path, self.sha256)


def checked_against(path: Path, sha256: str) -> Checked:
    """Raises Damage unless the file has this SHA-256."""
    with reading(path):
        if sha256_of(path) != sha256:
            raise ValueError("its checksum does not match")
    return Checked(path)


def arrow_file(path: Path, mode: str = "rb") -> pa.NativeFile:
    """Open a file for pyarrow, which would take a path like `night-T14:31/x` for a URI."""
    return pa.OSFile(os.fsencode(path.absolute()), mode)


@contextmanager
def storage_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteFailure(f"cannot {doing}: {error.strerror or error}") from None


@contextmanager
def reading(path: Path | str, advice: str = "Run `ulpmap verify`") -> Iterator[None]:
    """Report any failure to read or parse a stored file as Damage to that file."""
    try:
        yield
    except _READING_ERRORS as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise Damage(f"{path} is damaged or missing: {cause}. {advice}.") from None


def draft_in(folder: Path, label: str = "") -> Path:
    """A name that no other writer will choose, and no reader will look at."""
    make_folder(folder)
    return folder / f".{label}{uuid.uuid4().hex}{DRAFT_SUFFIX}"


def make_folder(folder: Path) -> None:
    """Make a folder and its parents durably, if they are not there."""
    if not folder.is_dir():
        lacking = [part for part in (folder, *folder.parents) if not part.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        for made in lacking:
            sync(made.parent)


@contextmanager
def publishing(path: Path, *, replace: bool = True, label: str = "") -> Iterator[Path]:
    """A draft to write, which becomes `path` only if the block succeeds.

    With `replace` off, whoever publishes first wins, and the later draft is discarded.
    A `label` follows the dot that begins the draft's name.
    """
    with storage_errors(f"write {path}"):
        draft = draft_in(path.parent, label)
        try:
            yield draft
            sync(draft)
            if replace:
                move(draft, path)
            else:
                _link(draft, path)
            sync(path.parent)
        finally:
            draft.unlink(missing_ok=True)


def passes(check: Callable[[Path], object], path: Path) -> bool:
    """Whether `check(path)` finds no damage."""
    try:
        check(path)
    except Damage:
        return False
    return True


def describe(root: Path, path: Path) -> StoredFile:
    return StoredFile(path.relative_to(root).as_posix(), path.stat().st_size, sha256_of(path))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    """Make a file's content, or a folder's names, durable."""
    is_windows = sys.platform == "win32"
    if is_windows and path.is_dir():  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        _flush(descriptor)
    except OSError as error:
        if not (error.errno in _UNSUPPORTED and path.is_dir()):
            raise
    finally:
        os.close(descriptor)


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":  # On macOS, fsync leaves the data in the drive's own cache.
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # Network file systems have only fsync.
            if error.errno not in (*_UNSUPPORTED, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def move(source: Path, target: Path) -> None:
    """Replace `target` in one step. Windows refuses while a reader has either file open."""
    if sys.platform != "win32":
        source.replace(target)
        return
    for wait_s in _WAITS_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait_s)
    try:
        source.replace(target)
    except PermissionError as error:
        advice = "Close any program that has it open, and try again"
        raise PermissionError(error.errno, f"{error.strerror}. {advice}") from None


def _link(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:
        if not path.exists():  # A file system without hard links.
            move(draft, path)
