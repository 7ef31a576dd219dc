"""Signs that a file, or a line of it, has lost its end."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..exceptions import InputError
from ..floats import F32
from ..floats.text import decimal_text
from ..lanes import Lanes
from .estimates import estimated
from .lines import Block

WRAPPED = "its last value seems to go on in the next line, as if a terminal had wrapped it"

_SHORT_HEX_AT_END = re.compile(r"(?i)[|,;\s](0(?:x[0-9a-f]{0,7})?)$")
_WHOLE_HEX = re.compile(r"(?i)0x[0-9a-f]{8}")


@dataclass
class StatedLength:
    """What the exports in a file say of their length. Each marks its start and its end."""

    #: How to make the file readable, for one who has shortened it on purpose.
    remedy: str
    starts: int = 0
    ends: int = 0
    lanes: int = 0

    def end(self, lanes: int) -> None:
        self.ends += 1
        self.lanes += lanes

    def require(self, rows: int) -> None:
        """`rows` counts the lines that were set aside too."""
        if self.starts > self.ends:
            fault = f"it ends after {rows:,} lanes, before the count that closes an export"
        elif rows < self.lanes:
            fault = f"it says that it has {self.lanes:,} lanes, and has {rows:,}"
        else:
            return
        raise InputError(
            f"it is an export that was cut short: {fault}. Copy or export it again. If you left "
            f"lanes out on purpose, {self.remedy}."
        )


def wrapped_lines(block: Block, others: pl.DataFrame) -> list[int]:
    """The lines that end in part of a hex value whose other digits are the whole next line."""
    is_rest = others["text"].str.contains("^[xX]?[0-9a-fA-F]{1,8}$")
    if not is_rest.any():
        return []
    rests = others.filter(is_rest, pl.col("line") > block.first_line)
    before = block.lines(rests["line"] - 1)
    return [
        line
        for (line, text), rest in zip(before.iter_rows(), rests["text"], strict=True)
        if (start := _SHORT_HEX_AT_END.search(text)) and _WHOLE_HEX.fullmatch(start[1] + rest)
    ]


def is_cut_output(text: str, lane: Lanes) -> bool | None:
    """Whether a decimal that ends the file is only the start of its lane's right output.

    None if the output is not the right one, and may have been cut or not.
    """
    (value,), (known,) = estimated(lane)
    if not known:
        return None
    right = F32.cast([value])
    if right[0] == lane.out_bits[0] or (np.isnan(value) and "n" in text.lower()):
        return False
    forms = (decimal_text(int(right[0])), f"{value:.9g}", f"{value:.17g}", f"{value:.18e}")
    text = text.lower().replace(",", ".")
    return any(form.startswith(text) for form in forms) or None
