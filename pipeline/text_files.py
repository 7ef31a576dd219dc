"""Opening a user's file, and reading a small text file such as a query or a kernel's source."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import webencodings

from .exceptions import InputError

STANDARD_INPUT = Path("-")


def name_of(path: Path) -> str:
    """The file's name for a message. Bytes of the path that are not UTF-8 are escaped."""
    if path == STANDARD_INPUT:
        return "standard input"
    return os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, or standard input. An InputError raised in the block gains the file's name."""
    with ExitStack() as stack:
        try:
            is_piped = path == STANDARD_INPUT
            file = sys.stdin.buffer if is_piped else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        try:
            yield file
        except InputError as error:
            raise InputError(f"{name_of(path)}: {error}") from None


def read_text(path: Path, max_bytes: int = 1 << 28) -> str:
    """The text of a file in UTF-8, or in UTF-16 with a byte-order mark. Lines end in a newline."""
    with open_input(path) as file:
        try:
            data = file.read(max_bytes + 1)
        except OSError as error:
            raise InputError(f"the file cannot be read: {error.strerror}") from None
        if len(data) > max_bytes:
            raise InputError(f"expected a file of at most {max_bytes:,} bytes")
        try:
            text, _ = webencodings.decode(data, webencodings.UTF8, errors="strict")
        except UnicodeDecodeError as error:
            line = _with_newlines(error.object[: error.start].decode(error.encoding)).count("\n")
            raise InputError(
                f"line {line + 1} is not valid {error.encoding.upper()}. Save the file as UTF-8."
            ) from None
    return _with_newlines(text)


def _with_newlines(text: str) -> str:
    return io.StringIO(text, newline=None).read()
