"""Text files as blocks of numbered lines."""

import io
import zlib
from collections.abc import Iterator

import polars as pl

from ..exceptions import InputError
from .encoding import decoded

_BLOCK_CHARACTERS = 1 << 23
MAX_LINE_CHARACTERS = 1 << 22

# Colour codes, and the byte-order marks that joining files leaves in the middle.
_INVISIBLE = "\x1b\\[[0-9;]*[A-Za-z]|\ufeff"


def blocks(file: io.BufferedReader) -> Iterator[pl.DataFrame]:
    """Frames of `line` (from 1), `text` (trimmed) and `unterminated`."""
    try:
        with decoded(file) as text:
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
