"""Splitting lines into cells with `pyarrow.csv`.

pyarrow needs every row to have the same number of cells, and it gives no line numbers. So the
lines are chosen by their number of cells first, and pyarrow splits those that were chosen.
"""

import re
from collections.abc import Iterable, Mapping
from string import hexdigits

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ...floats import Bits, Mask
from ...lanes.batch import OPERAND_COLUMNS
from ..parsing.fields import VALUE_COLUMNS
from .lines import Block

_NOT_HEX = 0x100
_DIGIT = np.array([int(chr(b), 16) if chr(b) in hexdigits else _NOT_HEX for b in range(256)])
#: For any two bytes, their value as two hex digits, or `_NOT_HEX`.
_PAIR = np.minimum(_DIGIT[:, None] + 16 * _DIGIT, _NOT_HEX).astype(np.uint16).ravel()
#: For n from 0 to 8, a mask of the last n bytes of a little-endian word.
_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * n) for n in range(9)], np.uint64)
_ZERO_DIGITS = np.uint64(int.from_bytes(b"00000000"))


def count_cells(block: Block, separator: str, special: str) -> NDArray[np.uint16]:
    """The number of cells in each line, or 0 for a line that cannot take the fast path.

    Those are very long or unterminated lines, and lines with a character that begins with the
    same byte as one in `special`.
    """
    data, starts = np.frombuffer(block.data, np.uint8), block.offsets[:-1]
    counts: NDArray[np.uint16] = (
        np.add.reduceat(data == ord(separator), starts, dtype=np.uint16) + 1
    )
    counts[np.diff(block.offsets) > np.iinfo(np.uint16).max] = 0
    for byte in (character.encode()[0] for character in special):
        if byte in block.data:
            counts[np.logical_or.reduceat(data == byte, starts)] = 0
    if block.unterminated_line:
        counts[-1] = 0
    return counts


def fast_rows(
    block: Block, chosen: Mask, separator: str, count: int, positions: Mapping[str, int]
) -> pl.DataFrame:
    """The fast path. Split the chosen lines, and keep those whose values are all 0x bit patterns.

    The lines must have `count` cells and no quoting. `positions` names the cells that are wanted.
    """
    data = block.data if chosen.all() else block.raw_lines.filter(chosen).buffers()[2]
    cells = _read_csv(data, separator, count, positions.values(), quoted=False)
    columns = dict(zip(positions, cells, strict=True))
    lines = np.flatnonzero(chosen) + block.first_line
    valid, arity = np.ones(len(lines), bool), np.zeros(len(lines), np.uint8)
    for index, name in enumerate(VALUE_COLUMNS):
        if name not in columns:
            columns[name] = np.zeros(len(lines), np.uint32)
            continue
        may_be_absent = name in OPERAND_COLUMNS[1:] and np.array(pc.equal(columns[name], ""))
        columns[name], is_hex = _hex_bits(columns[name])
        if name in OPERAND_COLUMNS:  # An operand counts only if those before it are there.
            is_hex &= arity == index
            arity += is_hex
        valid &= is_hex | may_be_absent
    rows = pl.DataFrame(columns | {"line": lines, "arity": arity}).filter(valid)
    if "lane" not in positions:
        return rows.with_columns(lane=pl.lit(None, pl.Int64))
    return rows.with_columns(pl.col("lane").cast(pl.Int64, strict=False)).filter(
        pl.col("lane") >= 0
    )


def _hex_bits(cells: pa.Array) -> tuple[Bits, Mask]:
    """Each cell's value, and whether the cell is 0x and one to eight hex digits.

    This reads a cell's last eight bytes as one word. The conversions in polars and pyarrow take
    twice as long, and pyarrow's fails a whole column for one bad cell.
    """
    _, offset_bytes, text = cells.buffers()
    offsets = np.frombuffer(offset_bytes, np.int32, len(cells) + 1).astype(np.intp)
    data = b"".join([bytes(8), text, bytes(8)])
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    count = np.diff(offsets) - 2
    digits = (words[offsets[1:]] ^ _ZERO_DIGITS) & _LAST_BYTES.take(count, mode="clip")
    pairs = _PAIR.take((digits ^ _ZERO_DIGITS).view(np.uint16))
    valid = (count >= 1) & (count <= 8) & (pairs.view(np.uint64) & 0x0100_0100_0100_0100 == 0)
    valid &= words[offsets[:-1] + 8] & 0xDFFF == int.from_bytes(b"0X", "little")  # Or 0x.
    return pairs.astype(np.uint8).view(">u4").astype(np.uint32) * valid, valid


def split_lines(text: pl.Series, separator: str, count: int) -> pl.Series:
    """Each line as a list of trimmed cells without their quotes. Most should have `count` cells.

    pyarrow splits the lines that have `count` cells and are quoted as RFC 4180 says. It would
    misread others: `"1"2` as 12, or a quote after a space as text. `_cell_pattern` splits those.
    """
    if separator == " ":
        text = text.str.replace_all(r"\s+", " ")
    strict = rf'("([^"]|"")*"|[^"{separator}]*)'
    is_regular = text.str.contains(f"^{strict}([{separator}]{strict})*$")
    unquoted = text.str.replace_all('"[^"]*"', "")
    is_regular &= unquoted.str.count_matches(separator, literal=True) == count - 1
    data = text.filter(is_regular).str.join("\n").item().encode()
    regular = _read_csv(data, separator, count, range(count), quoted=True)
    trimmed = [pl.Series(column).str.strip_chars() for column in regular]
    cells = pl.select(pl.concat_list(trimmed)).to_series()
    if is_regular.all():
        return cells
    found = (text.filter(~is_regular) + separator).str.extract_all(_cell_pattern(separator))
    cell = pl.element().str.strip_suffix(separator).str.strip_chars()
    inner = cell.str.extract('^"(.*)"$').str.replace_all('""', '"', literal=True)
    irregular = found.list.eval(pl.coalesce(inner, cell).str.strip_chars())
    order = pl.concat([is_regular.arg_true(), (~is_regular).arg_true()]).arg_sort()
    return pl.concat([cells, irregular]).gather(order)


def split_headings(text: str, separator: str) -> list[str]:
    """One line's cells, still with their quotes. A line that is quoted whole is split too."""
    if separator == " ":
        return text.split()
    cells = re.findall(_cell_pattern(separator), text + separator) if '"' in text else []
    return [cell[:-1] for cell in cells] if len(cells) > 1 else text.split(separator)


def _cell_pattern(separator: str) -> str:
    """A cell and the separator after it. Spaces may surround a cell's quotes."""
    return rf'(?: *"(?:[^"]|"")*" *|[^{separator}]*)[{separator}]'


def _read_csv(
    data: bytes | pa.Buffer, separator: str, count: int, positions: Iterable[int], *, quoted: bool
) -> list[pa.Array]:
    wanted = list(map(str, positions))
    if not len(data):
        return [pa.array([], pa.string())] * len(wanted)
    # One block gives each column as one array.
    table = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(count))), use_threads=False, block_size=len(data) + 1
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, quote_char='"' if quoted else False),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=wanted,
        ),
    )
    return [column.chunk(0) for column in table.columns]
