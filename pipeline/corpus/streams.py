"""A file's content as a stream of bytes: decompressed within a limit, counted and hashed."""

import gzip
import hashlib
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ..exceptions import InputError
from ..text_files import open_input

#: Real corpora compress 3 to 20 times. To stop a decompression bomb, a file may expand only to
#: the allowance plus this many times its size.
MAX_EXPANSION = 250
EXPANSION_ALLOWANCE_BYTES = 16 << 20

_BUFFER_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # A frame, or pzstd's skippable one.


class _CountingReader(io.RawIOBase):
    """Counts bytes. Each read fills its buffer, so `peek` sees as much of a pipe as of a file."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._source.readinto(buffer)
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or f"the file is damaged: {error}"
            raise InputError(reason) from None
        self._on_read(memoryview(buffer)[:count])
        self.size += count
        return count

    def _on_read(self, piece: memoryview) -> None:
        pass


class Content(_CountingReader):
    """A file's decompressed bytes. `size` and `sha256` cover what has been read from `file`."""

    def __init__(self, stored: IO[bytes], prefix_bytes: int) -> None:
        self._stored, self._compressed = stored, _CountingReader(stored)
        packed = io.BufferedReader(self._compressed)
        magic = packed.peek(4)
        self._is_plain = not magic.startswith((_GZIP_MAGIC, *_ZSTD_MAGICS))
        if self._is_plain:
            super().__init__(packed)
        elif magic.startswith(_GZIP_MAGIC):
            super().__init__(gzip.GzipFile(fileobj=packed))
        else:
            super().__init__(pa.CompressedInputStream(packed, "zstd"))
        self._hash, self._prefix_bytes = hashlib.sha256(), prefix_bytes
        #: The hash of the first `prefix_bytes`, or None if the content is no longer than that.
        self.prefix_sha256: str | None = None
        raw: io.RawIOBase = self
        self.file: io.BufferedReader = io.BufferedReader(raw, _BUFFER_BYTES)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def check_expanded_size(self, expanded_bytes: int) -> None:
        if expanded_bytes > EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION * self._compressed.size:
            raise InputError(
                f"the file expands to over {MAX_EXPANSION} times its size, which no corpus does. "
                f"If it really is a corpus, decompress it first."
            )

    @contextmanager
    def seekable_file(self) -> Iterator[IO[bytes]]:
        """The whole content as a file, for a format that is read from its end."""
        if self._is_plain and self._stored.seekable():
            while self.file.read(_BUFFER_BYTES):
                pass
            yield self._stored
            return
        with tempfile.TemporaryFile(prefix="ulpmap-") as copy:
            shutil.copyfileobj(self.file, copy, _BUFFER_BYTES)
            yield copy

    def _on_read(self, piece: memoryview) -> None:
        self.check_expanded_size(self.size + len(piece))
        cut = self._prefix_bytes - self.size
        if 0 <= cut < len(piece):
            prefix = self._hash.copy()
            prefix.update(piece[:cut])
            self.prefix_sha256 = prefix.hexdigest()
        self._hash.update(piece)


@contextmanager
def opened(path: Path, prefix_bytes: int = 0) -> Iterator[Content]:
    """Open a file or standard input. An InputError raised in the block gains the file's name."""
    with open_input(path) as stored:
        yield Content(stored, prefix_bytes)
