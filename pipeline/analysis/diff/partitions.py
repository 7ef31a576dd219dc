"""Cutting runs into parts that fit in memory, so that equal inputs land in the same part."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...floats import Bits
from ...lanes import Lanes, Signature

PART_LANES = 1 << 20

_ROW_WORDS = 5  # The kernel's number, three operands, the output.
_HASH_FACTORS = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F], np.uint32)


def partitions(
    sides: Sequence[Iterable[Lanes]], numbers: Mapping[Signature, int], lanes: int
) -> Iterator[list[Bits]]:
    """Yield each part, as an array of rows for each side. `lanes` is the longer side's count."""
    parts = -(-lanes // PART_LANES)
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as scratch:
        paths = [[Path(scratch, f"{s}-{part}") for part in range(parts)] for s in range(len(sides))]
        for batches, files in zip(sides, paths, strict=True):
            for batch in batches:
                _scatter(batch, numbers, files)
        for part in range(parts):
            yield [_gather(files[part]) for files in paths]


def _scatter(lanes: Lanes, numbers: Mapping[Signature, int], files: list[Path]) -> None:
    codes = lanes.recoded(numbers).view(np.uint32)
    rows = np.column_stack([codes, *lanes.operand_bits, lanes.out_bits])
    hashed = (rows[:, :-1] * _HASH_FACTORS).sum(axis=1, dtype=np.uint32)
    part = (hashed.astype(np.uint64) * len(files) >> 32).astype(np.intp)
    ends = np.bincount(part, minlength=len(files)).cumsum()
    pieces = np.split(rows[np.argsort(part, kind="stable")], ends[:-1])
    for path, piece in zip(files, pieces, strict=True):
        with path.open("ab") as file:
            file.write(piece.tobytes())


def _gather(path: Path) -> Bits:
    words = np.fromfile(path, np.uint32) if path.exists() else np.empty(0, np.uint32)
    return words.reshape(-1, _ROW_WORDS)
