"""Text files as blocks of numbered lines, however they were saved."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator

import polars as pl

from ..exceptions import InputError

_BLOCK_CHARACTERS = 1 << 23
MAX_LINE_CHARACTERS = 1 << 22

_GZIP_MAGIC = b"\x1f\x8b"
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Colour codes, and the byte-order marks that joining files leaves in the middle.
_INVISIBLE = "\x1b\\[[0-9;]*[A-Za-z]|\ufeff"


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """What is not UTF-8 was nearly always saved by Windows."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ulpmap-windows", _as_windows_text)


def blocks(file: io.BufferedReader) -> Iterator[pl.DataFrame]:
    """Frames of `line` (from 1), `text` (trimmed) and `unterminated`."""
    try:
        with _decoded(file) as text:
            first_line = 1
            while block := text.read(_BLOCK_CHARACTERS):
                rest = text.readline(MAX_LINE_CHARACTERS)
                if len(rest) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"line {first_line + block.count(chr(10))} is longer than "
                        f"{MAX_LINE_CHARACTERS:,} characters, so this is not a corpus"
                    )
                lines = _split(block + rest, first_line)
                first_line += len(lines)
                yield lines
    except (EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"the file is damaged: {error}") from None


def _decoded(file: io.BufferedReader) -> io.TextIOWrapper:
    raw = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    head = raw.peek(256)[:256]
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return io.TextIOWrapper(raw, encoding, "replace")
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2 and head.count(0) <= len(high_bytes):
            return io.TextIOWrapper(raw, encoding, "replace")
    return io.TextIOWrapper(raw, "utf-8", "ulpmap-windows")


def _split(block: str, first_line: int) -> pl.DataFrame:
    text = pl.Series("text", [block.removesuffix("\n")]).str.split("\n").explode()
    if "\x1b" in block or "\ufeff" in block:
        text = text.str.replace_all(_INVISIBLE, "")
    line = pl.int_range(first_line, first_line + len(text), dtype=pl.Int64)
    last_line = first_line + len(text) - 1
    return text.to_frame().select(
        pl.col("text").str.strip_chars(" \u00a0\x00\x1a"),
        line=line,
        unterminated=(line == last_line) & (not block.endswith("\n")),
    )
