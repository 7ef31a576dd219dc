"""Giving each row of a file to the parser for its format and its definitions.

One file may hold runs of several formats. What a value or a kernel's name means differs between
them, and so does the evidence of how their values were written.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from ...catalogue import Catalogue
from ...catalogue.definitions import Definitions
from ...exceptions import InputError
from ...floats import F32, FORMATS
from ...lanes.provenance import MAX_RUNS_IN_A_FILE
from ..reading import Reading
from .fields import FieldParser
from .narrow_bits import NarrowBitsCheck
from .plausibility import StatedLength

#: The column that holds the position of each row's `Stated`.
STATED = "stated"


class Stated(NamedTuple):
    """What a file says that some of its rows mean."""

    #: A format's name, or None if the file does not say. Any other text is why they are skipped.
    dtype: str | None = None
    definitions: Definitions = ()


@dataclass
class Parsers:
    """The parsers of one file."""

    reading: Reading
    length: StatedLength
    make: Callable[[Catalogue], FieldParser]
    _parsers: dict[Catalogue, FieldParser] = field(default_factory=dict)

    def split(
        self, fast: pl.DataFrame, others: pl.DataFrame, stated: Sequence[Stated]
    ) -> Iterator[tuple[FieldParser, pl.DataFrame, pl.DataFrame]]:
        """Divide a block's rows among their parsers. Rows of an unwanted format are counted.

        Unless `stated` has only one item, both frames have the column `STATED`.
        """
        if len(stated) == 1:
            counts = {0: len(fast) + len(others)}
        else:
            keys = pl.concat(rows.select("line", STATED) for rows in (fast, others)).sort("line")
            counts = dict(keys.group_by(STATED, maintain_order=True).len().rows())
        names = {key: self._dtype_name(stated[key]) for key, count in counts.items() if count}
        wanted = self.reading.choose_dtypes(names.values())
        groups: dict[FieldParser, list[int]] = {}
        for key, name in names.items():
            if name in wanted:
                groups.setdefault(self._parser(name, stated[key]), []).append(key)
            else:
                self.reading.skip_dtype(name, counts[key])
        for parser, its_keys in groups.items():
            parts = (fast, others)
            if len(its_keys) < len(names):
                parts = fast.filter(is_its := pl.col(STATED).is_in(its_keys)), others.filter(is_its)
            yield parser, parts[0].drop(STATED, strict=False), parts[1].drop(STATED, strict=False)

    def finish(self, is_export: bool) -> None:
        """Make the checks that need the whole file."""
        left_out = self.reading.rejects.count + self.reading.skipped.total()
        self.length.require(left_out + sum(parser.lanes for parser in self._parsers.values()))
        wanted = self.reading.choose_dtypes(catalogue.dtype.name for catalogue in self._parsers)
        for catalogue, parser in self._parsers.items():
            if catalogue.dtype.name in wanted:
                parser.finish(is_export)

    def _dtype_name(self, stated: Stated) -> str:
        """An export states its dtype unless that is float32."""
        return stated.dtype or (F32 if self.length.starts else self.reading.catalogue.dtype).name

    def _parser(self, dtype: str, stated: Stated) -> FieldParser:
        catalogue = self.reading.catalogue_for(FORMATS[dtype], stated.definitions)
        if catalogue not in self._parsers:
            if len(self._parsers) == MAX_RUNS_IN_A_FILE:
                raise InputError(
                    f"expected at most {MAX_RUNS_IN_A_FILE} runs in one file; found more"
                )
            parser = self._parsers[catalogue] = self.make(catalogue)
            if not (stated.dtype or self.length.starts) and self.reading.dtype is None:
                parser.narrow_bits = NarrowBitsCheck(catalogue)
        return self._parsers[catalogue]
