"""The options for reading one file, and the record of what was left out of it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict, get_args

import pyarrow as pa

from ..catalogue import Catalogue, Define
from ..catalogue.definitions import Definitions
from ..exceptions import InputError
from ..floats import F32, FORMATS, FloatFormat
from ..wording import plural
from .decoding import decoder_for

#: What bare digits are: bits in hex, a value in decimal, or bits as an unsigned integer.
Notation = Literal["hex", "decimal", "uint"]

REJECTS = pa.schema([("line", pa.int64()), ("text", pa.string()), ("reason", pa.string())])

_SHOWN = 5
_TEXT_SHOWN = 100


class Reject(NamedTuple):
    line: int
    text: str
    reason: str

    def __str__(self) -> str:
        text = self.text if len(self.text) <= _TEXT_SHOWN else self.text[:_TEXT_SHOWN] + "..."
        return f"line {self.line}: {self.reason}: {text!r}"


@dataclass
class Rejects:
    """How many lines of a file were set aside, and the first few."""

    #: Called with all the rejected lines, in tables that have the schema `REJECTS`.
    keep: Callable[[pa.Table], None] | None = None
    count: int = 0
    first: list[Reject] = field(default_factory=list)

    def extend(self, rejects: pa.Table) -> None:
        self.count += len(rejects)
        self.first += (Reject(**row) for row in rejects[: _SHOWN - len(self.first)].to_pylist())
        if self.keep and len(rejects):
            self.keep(rejects.cast(REJECTS))

    def __str__(self) -> str:
        lines = [f"{plural(self.count, 'line')} set aside", *map(str, self.first)]
        if self.count > len(self.first):
            lines.append(f"and {self.count - len(self.first):,} more")
        return "\n  ".join(lines)


class ReadOptions(TypedDict, total=False):
    """The user's options for a file that could be read in several ways. See `Reading`."""

    values: Notation | None
    round_float64: bool
    empty_is_nan: bool
    encoding: str | None
    dtype: object
    define: Define


@dataclass
class Reading:
    """The options for one file. Its reader fills in the fields that say what was left out."""

    #: The file's name, without its folder.
    name: str = ""
    values: Notation | None = None
    #: The kernel of a table that has no column for one.
    kernel: str | None = None
    rejects: Rejects = field(default_factory=Rejects)
    #: Counts of valid rows that were left out. A key follows its count: "of type float64".
    skipped: Counter[str] = field(default_factory=Counter)
    #: Warnings about lanes that were read, but may be wrong.
    warnings: list[str] = field(default_factory=list)
    #: The headings of a table's columns that were not read.
    unread: list[str] = field(default_factory=list)
    #: Whether a transcript has lanes before it first names a device.
    has_leading_lanes: bool = False
    #: Whether to round wider values to the run's format. Without it they are refused.
    round_float64: bool = field(default=False, kw_only=True)
    #: Whether an empty cell or a null is a NaN, as pandas writes one.
    empty_is_nan: bool = field(default=False, kw_only=True)
    #: The encoding of text that has no byte-order mark. None means UTF-8.
    encoding: str | None = field(default=None, kw_only=True)
    #: The format of lanes that do not state one. Lanes that state another are skipped.
    dtype: object = field(default=None, kw_only=True)
    #: The user's own kernels.
    define: Define = field(default=None, kw_only=True)
    #: More of them, which have been read already.
    definitions: Definitions = field(default=(), kw_only=True)
    #: Whether only one run is wanted. With no `dtype`, float32 is then chosen if the file has any.
    is_one_run: bool = field(default=False, kw_only=True)
    #: What the options say that the lanes mean.
    catalogue: Catalogue = field(init=False)
    #: The names of the formats that have been met, whether they were read or skipped.
    dtypes: dict[str, None] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        if self.values not in (None, *get_args(Notation)):
            raise InputError(f"expected --values to be hex, decimal or uint; found {self.values!r}")
        decoder_for(self.encoding)  # Refuse an unknown name, even if the file is not text.
        given = Catalogue.of(self.dtype, self.define)
        self.catalogue = Catalogue(given.dtype, given.definitions + self.definitions)

    def catalogue_for(self, dtype: FloatFormat, own: Definitions) -> Catalogue:
        """What the names mean in a run that has these definitions of its own."""
        return Catalogue(dtype, tuple(sorted(dict(self.catalogue.definitions + own).items())))

    def choose_dtypes(self, met: Iterable[str] = ()) -> set[str]:
        """Note more of the file's formats, and give the names of those that are to be read."""
        self.dtypes |= dict.fromkeys(name for name in met if name in FORMATS)
        if self.dtype is not None or (self.is_one_run and F32.name in self.dtypes):
            return {self.catalogue.dtype.name}
        return set(FORMATS)

    def skip_dtype(self, name: str, rows: int) -> None:
        self.skipped[f"of type {name}"] += rows
