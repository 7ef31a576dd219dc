"""Reading a text file as blocks of numbered lines."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from ...exceptions import InputError
from ..decoding import decoder_for

MAX_LINE_BYTES = 1 << 22
#: A table's header or first JSON object must be within this many lines of the start.
TITLE_LINES = 100
WRAPPED = "the last value seems to continue on the next line, as if a terminal had wrapped it"

_BLOCK_BYTES = 1 << 23
#: Memory use grows with the number of lines, so a block of very short lines is cut into several.
_MAX_BLOCK_LINES = 1 << 19

# Colour codes, and the byte-order marks that remain when files are concatenated.
_INVISIBLE = "\x1b\\[[0-9;]*[A-Za-z]|\ufeff"
_SHORT_HEX_AT_END = re.compile(r"(?i)[|,;\s](0(?:x[0-9a-f]{0,7})?)$")
_WHOLE_HEX = re.compile(r"(?i)0x[0-9a-f]{8}")


@dataclass(frozen=True)
class Block:
    """Consecutive lines of a file. Only the file's last line may lack its line break."""

    first_line: int
    #: The lines in UTF-8.
    data: bytes
    #: Where each line starts in `data`, and then where the last one ends.
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, first_line: int, text: str) -> Self:
        data = text.encode()
        breaks = np.flatnonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))
        return cls(first_line, data, np.concatenate([[0], breaks + 1, [len(data)]]))

    @property
    def count(self) -> int:
        return len(self.offsets) - 1

    @property
    def unterminated_line(self) -> int:
        """The number of the line that has no line break, or 0."""
        return 0 if self.data.endswith(b"\n") else self.first_line + self.count - 1

    @property
    def raw_lines(self) -> pa.Array:
        """The lines with their line breaks. The array shares its memory with `data`."""
        buffers = map(pa.py_buffer, (self.offsets, self.data))
        return pa.LargeStringArray.from_buffers(self.count, *buffers)

    def lines(self, numbers: pl.Series) -> pl.DataFrame:
        """The `line` number and trimmed `text` of the lines with these numbers."""
        text = pl.Series(self.raw_lines.take(numbers.to_numpy() - self.first_line))
        text = text.str.replace_all(_INVISIBLE, "").str.strip_chars("\n \u00a0\x00\x1a")
        return pl.DataFrame({"line": numbers, "text": text})

    def head(self, count: int) -> pl.DataFrame:
        return self.lines(pl.int_range(min(count, self.count), eager=True) + self.first_line)

    def lines_except(self, taken: pl.DataFrame) -> pl.DataFrame:
        """The lines that are not empty, and are not in the `line` column of `taken`."""
        wanted = np.diff(self.offsets) > 1
        wanted[-1] |= bool(self.unterminated_line)
        wanted[taken["line"].to_numpy() - self.first_line] = False
        return self.lines(pl.Series(np.flatnonzero(wanted) + self.first_line))

    def divide(self, fast: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, list[int]]:
        """The fast path's rows, the other lines, and the numbers of the lines that were wrapped.

        A wrapped line looks well formed, so it is taken back from the fast path here.
        """
        others = self.lines_except(fast)
        if wrapped := self._wrapped_lines(others):
            fast = fast.filter(~pl.col("line").is_in(wrapped))
            others = self.lines_except(fast)
        return fast, others, wrapped

    def _wrapped_lines(self, others: pl.DataFrame) -> list[int]:
        """The lines that end within a hex value whose remaining digits are a line of `others`."""
        is_rest = others["text"].str.contains("^[xX]?[0-9a-fA-F]{1,8}$")
        if not is_rest.any():
            return []
        rests = others.filter(is_rest, pl.col("line") > self.first_line)
        before = self.lines(rests["line"] - 1)
        return [
            line
            for (line, text), rest in zip(before.iter_rows(), rests["text"], strict=True)
            if (start := _SHORT_HEX_AT_END.search(text)) and _WHOLE_HEX.fullmatch(start[1] + rest)
        ]


def blocks(file: io.BufferedReader, encoding: str | None) -> Iterator[Block]:
    first_line = 1
    for text in _whole_lines(file, encoding):
        if text.isspace() and text.endswith("\n") and len(text) >= _BLOCK_BYTES:
            first_line += text.count("\n")
            continue
        block = Block.of(first_line, text)
        too_long = np.diff(block.offsets) > MAX_LINE_BYTES + 1
        if too_long.any():
            raise InputError(
                f"line {first_line + too_long.argmax()} is longer than {MAX_LINE_BYTES:,} "
                f"bytes, so this is not a corpus"
            )
        for index in range(0, block.count, _MAX_BLOCK_LINES):
            offsets = block.offsets[index : index + _MAX_BLOCK_LINES + 1]
            data = block.data[offsets[0] : offsets[-1]]
            yield Block(first_line + index, data, offsets - offsets[0])
        first_line += block.count


def _whole_lines(file: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The file's text in large pieces that end at line breaks, unless a line is too long."""
    decoder = decoder_for(encoding)
    with_newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    rest, at_start = "", True
    while data := file.read(_BLOCK_BYTES) + file.readline(MAX_LINE_BYTES):
        at_end = not file.peek(1)
        text = rest + with_newlines.decode(data, at_end)
        if at_start:  # A serial console's log, or one rotated while open, begins with NULs.
            text = text.lstrip("\0")
            at_start = not text
        if text:
            _require_one_encoding(text, decoder.encoding.name)
        end = text.rfind("\n") + 1
        if at_end or len(text) - end > MAX_LINE_BYTES + 1:
            end = len(text)
        rest = text[end:]
        if end:
            yield text[:end]


def _require_one_encoding(text: str, encoding: str) -> None:
    """Records in another encoding would be ignored as a log's other text, and so be lost."""
    has_wide_records = "\0" in text and re.search("(?i)O\0+B\0+S\0", text)
    # Bytes that are decoded as UTF-16 by mistake pair up, in either order and from any offset.
    has_narrow_records = encoding.startswith("utf-16") and any(
        b"OBS|" in text.encode(f"utf-16-{order}").upper() for order in ("le", "be")
    )
    if has_wide_records or has_narrow_records:
        raise InputError(
            "some of its OBS records are in another encoding. If the file is UTF-16 with no "
            "byte-order mark, give --encoding utf-16le or utf-16be. If part of it is UTF-16 and "
            "part is not, or it is UTF-32, convert it to UTF-8."
        )


def parse_ahead(
    blocks: Iterable[Block], parse: Callable[[Block], pl.DataFrame]
) -> Iterator[tuple[Block, pl.DataFrame]]:
    """Yield each block with `parse(block)`. Threads parse later blocks while the caller works."""
    with ThreadPoolExecutor(2) as pool:
        pending = []
        for block in blocks:
            pending.append((block, pool.submit(parse, block)))
            if len(pending) > 2:
                oldest, parsing = pending.pop(0)
                yield oldest, parsing.result()
        yield from ((block, parsing.result()) for block, parsing in pending)
