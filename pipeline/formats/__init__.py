"""Corpus files. A format is one module; reading tells them apart by content, writing by name."""

import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..exceptions import InputError, SystemFailure
from ..records import Lanes, Provenance
from . import obs_writer, parquet
from .encoding import decoded
from .rejects import Reject, Rejects

__all__ = ["Reject", "Rejects", "read", "read_text", "write"]


def read(path: Path, rejects: Rejects) -> Iterator[tuple[Provenance, Lanes]]:
    """A file's lanes in order, with the provenance that it states for each batch."""
    try:
        with path.open("rb") as file:
            if file.peek(4).startswith(parquet.MAGIC):
                yield from parquet.read(path)
            else:
                _need_polars(path)
                from . import text_corpus

                yield from text_corpus.read(file, path, rejects)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def read_text(path: Path) -> str:
    """A small text file, such as a user's source, however it was saved."""
    try:
        with path.open("rb") as file, decoded(file) as text:
            return text.read()
    except (OSError, EOFError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def write(path: Path, name: str, provenance: Provenance, batches: Iterable[Lanes]) -> None:
    """Write to `path` in the format that `name` calls for: Parquet by extension, else OBS."""
    if name.lower().endswith((".parquet", ".pq")):
        parquet.write(path, provenance, batches)
    else:
        with path.open("wb") as file:
            obs_writer.write(file, provenance, batches)


def _need_polars(path: Path) -> None:
    try:
        importlib.import_module("polars")
    except ImportError:
        raise SystemFailure(
            f"reading the text file {path} needs polars: install it, or export the run as Parquet"
        ) from None
