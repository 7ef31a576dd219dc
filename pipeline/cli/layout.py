"""Laying out a table in a given width. No value is ever cut: half a bit pattern is a wrong one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text

from ..wording import printable
from .wrapping import filled, words, wrapped

Cell = str | Text

_GAP = "  "
_INDENT = "    "
_NARROWEST_WRAPPED = 12
_FEW_ROWS = 3
#: These stay in the rows even if every row has the same value, and are the last to go under them.
_ANSWERS = ("kernel", "verdict", "state", "agree", "worse", "max_ulp", "max_error")


@dataclass(frozen=True)
class Narrowing:
    """What may be done to a table that is too wide, by the headings of its columns."""

    #: Sentences, which go under their row.
    prose: Sequence[str] = ()
    #: Values that go under their row, after their heading.
    below: Sequence[str] = ()
    #: Whether the first column names groups of rows, and so can go above each group.
    is_grouped: bool = False
    #: Columns that may be left out, least useful first. With few rows, they go under their row.
    spare: Sequence[str] = ()
    #: Names and lists, which may take several lines of their column.
    wrapping: Sequence[str] = ()


@dataclass(eq=False)
class _Column:
    heading: str
    cells: list[Text]
    is_numeric: bool

    def __post_init__(self) -> None:
        self.width = max(map(cell_len, self._lines()))

    def _lines(self) -> list[str]:
        return [self.heading, *(line for cell in self.cells for line in cell.plain.split("\n"))]

    @property
    def narrowest(self) -> int:
        longest = max((cell_len(w.strip()) for x in self._lines() for w in words(x)), default=0)
        return min(self.width, max(longest, len(self.heading), _NARROWEST_WRAPPED))

    @property
    def is_constant(self) -> bool:
        return len({cell.plain for cell in self.cells}) == 1 and len(self.cells) > _FEW_ROWS

    def lines_of(self, text: str) -> list[str]:
        lines = text.split("\n")
        if all(len(line) <= self.width for line in lines):
            return lines
        return [part for line in lines for part in filled(words(line), self.width)]


def laid_out(
    headings: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    numeric: Sequence[str],
    narrowing: Narrowing,
    width: int,
) -> Iterator[Text]:
    """The table's lines."""
    cells = [[_text(cell) for cell in row] for row in rows]
    columns = [
        _Column(printable(heading), [row[place] for row in cells], heading in numeric)
        for place, heading in enumerate(headings)
    ]
    table = _Table(columns, len(cells), width)
    table.narrow(narrowing)
    return table.lines()


def _text(cell: Cell) -> Text:
    return Text(printable(cell).expandtabs()) if isinstance(cell, str) else cell


class _Table:
    """Each column is in one of these lists, unless it is empty and there was no room for it."""

    def __init__(self, columns: list[_Column], rows: int, width: int) -> None:
        self._rows, self._width = rows, width
        self._columns, self._shown = columns, [*columns]
        self._above: list[_Column] = []
        self._below: list[_Column] = []
        self._prose: list[_Column] = []
        self._constant: list[_Column] = []
        self._left_out: list[_Column] = []

    @property
    def _needed(self) -> int:
        gaps = len(self._shown) - 1 + len(self._above)
        return sum(column.width for column in self._shown) + len(_GAP) * gaps

    def narrow(self, narrowing: Narrowing) -> None:
        """Take each step only as far as is needed, starting with those that hide nothing."""
        self._move([c for c in self._shown[:0:-1] if not any(c.cells)], [])
        self._move(self._named(narrowing.prose), self._prose)
        self._move(self._named(narrowing.below)[::-1], self._below)
        self._move(self._shown[:1] * narrowing.is_grouped, self._above)
        constant = [c for c in self._shown[1:] if c.is_constant and c.heading not in _ANSWERS]
        self._move(constant[::-1], self._constant)
        has_few_rows = self._rows <= _FEW_ROWS
        self._move(self._named(narrowing.spare), self._below if has_few_rows else self._left_out)
        from_the_right = sorted(self._shown[:0:-1], key=lambda column: column.heading in _ANSWERS)
        self._move(from_the_right, self._below, narrowing.wrapping)
        wrapping = self._named(narrowing.wrapping)
        narrowest = {column: column.narrowest for column in wrapping}
        while self._needed > self._width and (
            roomy := [column for column in wrapping if column.width > narrowest[column]]
        ):
            max(roomy, key=lambda column: column.width).width -= 1

    def _named(self, headings: Sequence[str]) -> list[_Column]:
        return [c for heading in headings for c in self._shown if c.heading == heading]

    def _move(
        self, columns: list[_Column], to: list[_Column], wrapping: Sequence[str] = ()
    ) -> None:
        for column in columns:
            slack = sum(each.width - each.narrowest for each in self._named(wrapping))
            if self._needed - slack > self._width and len(self._shown) > 1:
                self._shown.remove(column)
                to.append(column)
                to.sort(key=self._columns.index)

    def lines(self) -> Iterator[Text]:
        yield from self._row([Text(column.heading, "bold") for column in self._shown])
        yield Text("─" * min(self._needed, self._width))
        for row in range(self._rows):
            for name in filter(None, (column.cells[row].plain for column in self._above)):
                yield Text(wrapped(name, self._width))
            yield from self._row([column.cells[row] for column in self._shown])
            if labelled := _labelled(self._below, row):
                yield from self._filled(_INDENT, labelled, _INDENT)
            for column in self._prose:
                for line in filter(None, column.cells[row].plain.split("\n")):
                    yield Text(wrapped(_INDENT + line, self._width))
        if self._constant:
            yield from self._filled("In each row above: ", _labelled(self._constant, 0), _GAP)
        if self._left_out:
            names = ", ".join(column.heading for column in self._left_out)
            yield Text(wrapped(f"Too wide to show: {names}. See --format csv.", self._width), "dim")

    def _filled(self, start: str, items: list[str], indent: str) -> Iterator[Text]:
        """A line is broken between items, unless one item is longer than a line."""
        pieces = [f" {item};" for item in items]
        pieces[0] = start + pieces[0][1:]
        pieces[-1] = pieces[-1][:-1]
        lines = filled(pieces, self._width, indent)
        return (Text(wrapped(line, self._width)) for line in lines)

    def _row(self, cells: list[Text]) -> Iterator[Text]:
        parts = [c.lines_of(cell.plain) for c, cell in zip(self._shown, cells, strict=True)]
        for texts in zip_longest(*parts, fillvalue=""):
            line = Text(_GAP * len(self._above))
            for column, cell, text in zip(self._shown, cells, texts, strict=True):
                padding = " " * (column.width - cell_len(text))
                line.append(padding * column.is_numeric)
                line.append(text, cell.style)
                line.append(padding * (not column.is_numeric) + _GAP)
            line.rstrip()
            yield line


def _labelled(columns: list[_Column], row: int) -> list[str]:
    lines = (filter(None, column.cells[row].plain.split("\n")) for column in columns)
    values = zip((column.heading for column in columns), map(", ".join, lines), strict=True)
    return [f"{heading}: {value}" if heading else value for heading, value in values if value]
