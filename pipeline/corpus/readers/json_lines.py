"""Reading JSON Lines: one object a line, whose keys are a table's headings.

Python's parser is used because it can give each number as it was written, accepts NaN and
Infinity, and lets one bad line be set aside.
"""

import functools
import json
from collections.abc import Iterable, Iterator

import polars as pl

from ...exceptions import InputError
from ...lanes import Lanes, Provenance
from ...lanes.batch import OPERAND_COLUMNS
from ..decoding import UNDECODABLE, require_decoded
from ..parsing.columns import Layout, missing_columns_message
from ..parsing.fields import NO_ROWS, VALUE_COLUMNS
from ..parsing.table import TableReader
from ..parsing.values import EMPTY
from ..reading import Reading
from .lines import TITLE_LINES, Block

MAX_COLUMNS = 256

# An object comes as a tuple of pairs, so that a repeated key is seen.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=tuple
)
_ONE_A_LINE = (
    'expected JSON Lines, with one object like {"kernel": "sin", "input": 1.0, "output": '
    "0.84147096} on each line"
)


def is_json(block: Block) -> bool:
    """Whether the block's first lines are mostly objects, or begin one JSON document."""
    text = block.head(TITLE_LINES)["text"].str.strip_chars()
    text = text.filter(~text.str.contains("^(#|//|```|$)"))
    if text.is_empty():
        return False
    is_document = text[:2].str.join(" ").str.contains(r'^(\[\s*[\[{]|\{\s*")').any()
    return is_document or 2 * text.str.contains(r'^\{\s*"').sum() >= len(text)


def read(blocks: Iterable[Block], reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    table: TableReader | None = None
    columns = _Columns()
    for block in blocks:
        lines = block.lines_except(NO_ROWS)
        lines = lines.with_columns(pl.col("text").str.strip_chars().str.strip_suffix(","))
        lines = lines.filter(~pl.col("text").str.contains(r"^(#|//|```|[\[\]]?$)"))
        if lines.is_empty():
            continue
        rows = [columns.row(line, text) for line, text in lines.iter_rows()]
        layout = columns.layout
        if layout is None:
            is_list = rows[0]["reason"] == _ONE_A_LINE or lines["text"][0] == "{"
            advice = ". To convert a JSON list, use jq -c '.[]'." if is_list else ""
            raise InputError(f"line {lines['line'][0]}: {rows[0]['reason']}{advice}")
        table = table or TableReader(layout, reading, is_json=True)
        table.add_columns(layout)
        reading.unread = list(columns.unread)
        names = [*layout.positions, "reason"]
        cells = pl.DataFrame(
            {name: [row.get(name) for row in rows] for name in names},
            dict.fromkeys(names, pl.String),
        ).with_columns(
            lines["line"],
            *(
                pl.Series(f"has/{name}", [name in row for row in rows], pl.Boolean)
                for name in OPERAND_COLUMNS[1:]
            ),
            last=pl.lit(None, pl.String),
        )
        yield from table.runs(NO_ROWS, table.fields(cells.lazy()).collect(), block.lines)
    if table:
        table.finish()


class _Columns:
    """The columns seen so far. Different objects may use different keys for one column."""

    def __init__(self) -> None:
        #: The first heading of each column, by the column's role.
        self._headings: dict[str, str] = {}
        self._layout_of = functools.lru_cache(4096)(self._add_keys)
        self.unread: dict[str, None] = {}

    @property
    def layout(self) -> Layout | None:
        if not self._headings:
            return None
        positions = {name: at for at, name in enumerate(self._headings)}
        return Layout(tuple(self._headings.values()), positions)

    def row(self, line: int, text: str) -> dict[str, str | None]:
        """A line's cells by their roles, or else the `reason` to set the line aside."""
        try:
            pairs = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            return {"reason": f"{_ONE_A_LINE} ({getattr(error, 'msg', 'nested too deep')})"}
        if not isinstance(pairs, tuple):
            return {"reason": _ONE_A_LINE}
        keys = tuple(key for key, _ in pairs)
        is_decoded = UNDECODABLE not in text
        if not is_decoded:
            require_decoded(line, "a key", *keys)
        positions = self._layout_of(keys)
        if isinstance(positions, str):
            return {"reason": _without_surrogates(positions)}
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
            record = json.loads(text)[keys[positions["provenance"]]]
            cells["provenance"] = json.dumps(record, ensure_ascii=is_decoded)
        for name, value in cells.items():
            if isinstance(value, str):
                cells[name] = _without_surrogates(value).strip() or None
            elif isinstance(value, bool):
                cells[name] = str(value).lower()
            elif value is not None:
                return {"reason": f"found a list or an object as a value, but {_ONE_A_LINE}"}
        return cells

    def _add_keys(self, keys: tuple[str, ...]) -> dict[str, int] | str:
        """Note an object's keys. Return the position of each role, or a reason to reject it."""
        keys = tuple(map(_without_surrogates, keys))
        try:
            layout = Layout.of(keys)
        except InputError as error:
            return str(error)
        if layout is None:
            return missing_columns_message(keys)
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


def _without_surrogates(text: str) -> str:
    """JSON can escape half of a surrogate pair, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode(errors="replace").decode()
