"""Text files as blocks of numbered lines."""

import codecs
import io
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from ..exceptions import InputError

MAX_LINE_BYTES = 1 << 22

_BLOCK_CHARACTERS = 1 << 23
_MOST_BLOCK_LINES = 1 << 19

# Colour codes, and the byte-order marks that joining files leaves in the middle.
_INVISIBLE = "\x1b\\[[0-9;]*[A-Za-z]|\ufeff"

# A line of ours begins each block, so that 16 bytes can be read before the end of any cell.
_LEAD = "-" * 16 + "\n"

Offsets = NDArray[np.intp]


@dataclass(frozen=True)
class Block:
    first_line: int
    #: `_LEAD`, then whole lines in UTF-8. Only a file's last line may lack its line break.
    data: bytes
    #: The offset after each line break, which is where the next line starts.
    starts: Offsets

    @property
    def count(self) -> int:
        return len(self.starts) - self.data.endswith(b"\n")

    @property
    def unterminated_line(self) -> int:
        """The number of the line that has no line break, or 0."""
        return 0 if self.data.endswith(b"\n") else self.first_line + self.count - 1

    def lines(self, numbers: pl.Series) -> pl.DataFrame:
        """`line` and `text` (trimmed) for some of its lines, in rising order."""
        indices = numbers.to_numpy() - self.first_line
        ends = np.append(self.starts[1:] - 1, len(self.data))
        text = texts_between(self.data, self.starts[indices], ends[indices])
        text = text.str.replace_all(_INVISIBLE, "").str.strip_chars(" \u00a0\x00\x1a")
        return pl.DataFrame({"line": numbers, "text": text})

    def head(self, count: int) -> pl.DataFrame:
        return self.lines(pl.int_range(min(count, self.count), eager=True) + self.first_line)

    def other_lines(self, taken: pl.Series) -> pl.DataFrame:
        """All its lines but those with these numbers, and the empty ones."""
        wanted = np.diff(self.starts, append=len(self.data) + 1) > 1
        wanted[taken.to_numpy() - self.first_line] = False
        return self.lines(pl.Series(np.flatnonzero(wanted) + self.first_line))


def texts_between(data: bytes, starts: Offsets, ends: Offsets) -> pl.Series:
    """Pieces of UTF-8, in rising order."""
    edges = np.append(np.stack([starts, ends], axis=1), len(data))
    with_gaps = pa.LargeStringArray.from_buffers(len(edges) - 1, *map(pa.py_buffer, (edges, data)))
    return pl.Series(with_gaps.take(np.arange(0, len(with_gaps), 2)))


def blocks(file: io.BufferedReader) -> Iterator[Block]:
    first_line = 1
    _skip_padding(file)
    with decoded(file) as text:
        while piece := text.read(_BLOCK_CHARACTERS):
            _require_one_encoding(piece, text.encoding)
            if piece.isspace() and piece.endswith("\n") and len(piece) == _BLOCK_CHARACTERS:
                first_line += piece.count("\n")
                continue
            data = "".join([_LEAD, piece, text.readline(MAX_LINE_BYTES + 1)]).encode()
            starts = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
            too_long = np.diff(starts, append=len(data) + 1) > MAX_LINE_BYTES + 1
            if too_long.any():
                raise InputError(
                    f"line {first_line + too_long.argmax()} is longer than {MAX_LINE_BYTES:,} "
                    f"bytes, so this is not a corpus"
                )
            whole = Block(first_line, data, starts)
            yield from _cut(whole)
            first_line += whole.count


def ahead(
    blocks: Iterable[Block], parse: Callable[[Block], pl.DataFrame]
) -> Iterator[tuple[Block, pl.DataFrame]]:
    """Each block with its `parse`, which runs while the blocks before it are being stored."""
    with ThreadPoolExecutor(2) as pool:
        pending = []
        for block in blocks:
            pending.append((block, pool.submit(parse, block)))
            if len(pending) > 2:
                oldest, parsing = pending.pop(0)
                yield oldest, parsing.result()
        yield from ((block, parsing.result()) for block, parsing in pending)


def _skip_padding(file: io.BufferedReader) -> None:
    """A serial console's log, or one that was rotated while open, begins with NUL bytes."""
    while (head := file.peek(1)).startswith(b"\0") and b"\0" not in head.lstrip(b"\0")[:4]:
        file.read(len(head) - len(head.lstrip(b"\0")))


def _require_one_encoding(piece: str, encoding: str) -> None:
    """Records that were appended in another encoding would pass for a log's other text."""
    if encoding.startswith("utf-8"):
        is_mixed = "\0" in piece and "O\0B\0S\0" in piece.upper()
    else:
        is_mixed = any(b"OBS|" in piece.encode(f"utf-16-{end}").upper() for end in ("le", "be"))
    if is_mixed:
        raise InputError("part of it is UTF-16 and part is not: split it, or convert that part")


def _cut(block: Block) -> Iterator[Block]:
    """Memory goes by lines, so a block of very short ones is cut into several."""
    if block.count <= _MOST_BLOCK_LINES:
        yield block
        return
    for first in range(0, block.count, _MOST_BLOCK_LINES):
        starts = block.starts[first : first + _MOST_BLOCK_LINES + 1]
        end = starts[-1] if len(starts) > _MOST_BLOCK_LINES else len(block.data)
        data = _LEAD.encode() + block.data[starts[0] : end]
        yield Block(block.first_line + first, data, starts - starts[0] + len(_LEAD))


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """What is not UTF-8 was nearly always saved by Windows."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ulpmap-windows", _as_windows_text)


def decoded(raw: io.BufferedReader) -> io.TextIOWrapper:
    """The file as text, with every kind of line ending as a newline."""
    return io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), "ulpmap-windows")
