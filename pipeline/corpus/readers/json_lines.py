"""Reading JSON Lines: one object a line, whose keys are a table's headings.

Python's own parser is used since it gives each number as it was written, takes NaN and Infinity,
and fails on one line at a time.
"""

import functools
import json
from collections.abc import Iterable, Iterator

import polars as pl

from ..exceptions import InputError
from ..lanes import Lanes, Provenance
from ..lanes.batch import OPERAND_COLUMNS
from .columns import Layout, lacking_columns
from .fields import VALUE_COLUMNS
from .lines import Block
from .reading import Reading
from .table import TableReader
from .values import EMPTY

MAX_COLUMNS = 256

_TITLE_LINES = 100
# An object comes as a tuple of pairs, so that a repeated key is seen.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=tuple
)
_ONE_A_LINE = (
    'expected JSON Lines, with one object like {"kernel": "sin", "input": 1.0, "output": '
    "0.84147096} on each line"
)


def is_json(block: Block) -> bool:
    """Whether its first lines are mostly objects, or begin one JSON document."""
    text = block.head(_TITLE_LINES)["text"].str.strip_chars()
    text = text.filter(~text.str.contains("^(#|//|```|$)"))
    if text.is_empty():
        return False
    is_document = text[:2].str.join(" ").str.contains(r'^(\[\s*[\[{]|\{\s*")').any()
    return is_document or 2 * text.str.contains(r'^\{\s*"').sum() >= len(text)


def read(blocks: Iterable[Block], reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    table: TableReader | None = None
    columns = _Columns()
    for block in blocks:
        lines = block.other_lines(pl.Series(dtype=pl.Int64))
        lines = lines.with_columns(pl.col("text").str.strip_chars().str.strip_suffix(","))
        lines = lines.filter(~pl.col("text").str.contains(r"^(#|//|```|[\[\]]?$)"))
        if lines.is_empty():
            continue
        rows = [columns.row(text) for text in lines["text"]]
        layout = columns.layout
        if layout is None:
            is_list = rows[0]["reason"] == _ONE_A_LINE or lines["text"][0] == "{"
            advice = ". To convert a JSON list, use jq -c '.[]'." * is_list
            raise InputError(f"line {lines['line'][0]}: {rows[0]['reason']}{advice}")
        table = table or TableReader(layout, reading, is_json=True)
        table.widen(layout)
        reading.unread = list(columns.unread)
        names = {str(at): name for name, at in layout.positions.items()} | {"reason": "reason"}
        cells = pl.DataFrame(
            {key: [row.get(name) for row in rows] for key, name in names.items()},
            dict.fromkeys(names, pl.String),
        ).with_columns(
            lines["line"],
            *(
                pl.Series(f"has/{name}", [name in row for row in rows], pl.Boolean)
                for name in OPERAND_COLUMNS[1:]
            ),
            last=pl.lit(None, pl.String),
        )
        yield from table.runs(None, table.fields(cells.lazy()).collect(), block.lines)
    if table:
        table.finish()


class _Columns:
    """The columns that a file's objects have had so far. Each object may name them its own way."""

    def __init__(self) -> None:
        #: The first heading of each column, by its meaning.
        self._headings: dict[str, str] = {}
        self._layout_of = functools.lru_cache(4096)(self._admit)
        self.unread: dict[str, None] = {}

    @property
    def layout(self) -> Layout | None:
        if not self._headings:
            return None
        positions = {name: at for at, name in enumerate(self._headings)}
        return Layout(tuple(self._headings.values()), positions)

    def row(self, text: str) -> dict[str, str | None]:
        """A line's cells by their meanings, or else its `reason`."""
        try:
            pairs = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            return {"reason": f"{_ONE_A_LINE} ({getattr(error, 'msg', 'nested too deep')})"}
        if not isinstance(pairs, tuple):
            return {"reason": _ONE_A_LINE}
        positions = self._layout_of(tuple(key for key, _ in pairs))
        if isinstance(positions, str):
            return {"reason": _printable(positions)}
        cells = {name: pairs[at][1] for name, at in positions.items()}
        if "inputs" in cells or type(cells["in0_bits"]) is list:
            operands = cells.pop("inputs" if "inputs" in cells else "in0_bits")
            if isinstance(operands, str):
                operands = operands.replace(",", " ").split()
            if not isinstance(operands, list) or not 1 <= len(operands) <= len(OPERAND_COLUMNS):
                return {"reason": "expected a list of one to three operands"}
            listed = (EMPTY if operand is None else operand for operand in operands)
            if cells.keys() & OPERAND_COLUMNS:
                return {"reason": "expected the operands in one list, or each under its own key"}
            cells.update(zip(OPERAND_COLUMNS, listed, strict=False))
        if isinstance(cells.get("provenance"), tuple):
            cells["provenance"] = json.dumps(json.loads(text)[pairs[positions["provenance"]][0]])
        for name, value in cells.items():
            if isinstance(value, str):
                cells[name] = _printable(value).strip() or None
            elif isinstance(value, bool):
                cells[name] = str(value).lower()
            elif value is not None:
                return {"reason": f"found a list or an object as a value, but {_ONE_A_LINE}"}
        return cells

    def _admit(self, keys: tuple[str, ...]) -> dict[str, int] | str:
        """The position of each meaning among an object's keys, or why it is no lane."""
        keys = tuple(map(_printable, keys))
        try:
            layout = Layout.of(keys)
        except InputError as error:
            return str(error)
        if layout is None:
            return lacking_columns(keys)
        headings = {name: keys[at] for name, at in layout.positions.items() if name != "inputs"}
        for name in OPERAND_COLUMNS:
            headings.setdefault(name, layout.heading(name) or layout.heading("in0_bits"))
        for name in VALUE_COLUMNS:
            first = self._headings.get(name, headings[name])
            if any((w in first.lower()) != (w in headings[name].lower()) for w in ("bits", "hex")):
                return (
                    f"expected the key {first!r}, as in the lines before; found {headings[name]!r}"
                )
        self._headings |= {n: h for n, h in headings.items() if n not in self._headings}
        self.unread |= dict.fromkeys(layout.unread[: MAX_COLUMNS - len(self.unread)])
        if len(self._headings) > MAX_COLUMNS:
            raise InputError(f"expected at most {MAX_COLUMNS} keys that are read; found more")
        return layout.positions


def _printable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no UTF-8 can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
