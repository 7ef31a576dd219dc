"""The columns of a table of lanes, whether it is CSV or Parquet, and its rows as runs."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from ..exceptions import InputError
from ..records import Lanes, Provenance
from ..records.lanes import OPERAND_COLUMNS
from ..records.provenance import MAX_RUNS_IN_A_FILE, STATED_FIELDS
from .fields import VALUE_COLUMNS, FieldParser, Texts
from .reading import Notation, Reading
from .values import Column

# Each column's headings: in lower case, without punctuation or a last word that names a notation.
# Operands are taken in this order, whichever of them are there.
_OPERANDS = (
    ("input", "in", "operand", "arg", "x", "a", "in0", "input0", "operand0", "arg0", "x0"),
    ("in1", "input1", "operand1", "arg1", "x1", "y", "b"),
    ("in2", "input2", "operand2", "arg2", "x2", "z", "c"),
    ("in3", "input3", "operand3", "arg3", "x3"),
)
_HEADINGS = {
    "kernel": ("kernel", "function", "func", "fn", "op", "operation"),
    "inputs": ("inputs", "operands"),
    "out_bits": ("output", "out", "result"),
    "label:from_run": ("runid",),
    **{name: (name.replace("_", ""),) for name in ("lane", "dtype", "provenance", *STATED_FIELDS)},
    **{f"operand {rank}": headings for rank, headings in enumerate(_OPERANDS)},
}
_COLUMN_OF = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
_NOTATION_WORD = re.compile("(bits|hex|value|decimal)$")

_FLOAT32 = r"(?i)^(np\.|numpy\.|torch\.)?(float32|f32|fp32|float|single|binary32)$"
_OTHER_TYPE = r"(?i)^(np\.|numpy\.|torch\.)?(b?(float|fp|f|binary)(8|16|64|128)|half|double)$"
_NUMPY_SET = re.compile(r"umath-validation-set-([a-z0-9]+)")

#: A leading quote keeps a spreadsheet from running a name. One is taken off again here.
_GUARDED = r"^'('*[=+\-@#])"


def meaning(heading: str) -> str | None:
    if label := re.fullmatch(r'[\s"]*label[:.]\s*([^"]*[^\s"])[\s"]*', heading, re.IGNORECASE):
        return f"label:{label[1]}"
    word = re.sub(r"[\W_]+", "", heading.lower())
    plainer = re.sub(r"[\W_]+", "", re.sub(r"\(.*\)|\[.*\]", "", heading.lower()))
    return _COLUMN_OF.get(word) or _COLUMN_OF.get(_NOTATION_WORD.sub("", plainer))


@dataclass(frozen=True)
class Layout:
    headings: tuple[str, ...]
    #: The position of each column that is read, by what it means.
    positions: dict[str, int]

    @classmethod
    def of(cls, headings: Sequence[str]) -> Self | None:
        """None if these are not the headings of a table of lanes."""
        found = [(name, at) for at, heading in enumerate(headings) if (name := meaning(heading))]
        positions = dict(found)
        operands = sorted(name for name in positions if name.startswith("operand "))
        if "out_bits" not in positions or not (operands or "inputs" in positions):
            return None
        clashes = len(operands) > (0 if "inputs" in positions else len(OPERAND_COLUMNS))
        if clashes or len(positions) < len(found):
            raise InputError(f"two columns have the same meaning: {', '.join(headings)!r}")
        plain = [heading.strip(' "').lower() for heading in headings]
        if {"x", "y"} <= set(plain) and plain.index("y") < plain.index("x"):
            raise InputError(
                "y comes before x, so either may be the first operand: name them in0 and in1"
            )
        for name, operand in zip(OPERAND_COLUMNS, operands, strict=False):
            positions[name] = positions.pop(operand)
        return cls(tuple(headings), positions)

    def heading(self, name: str) -> str:
        position = self.positions.get(name, self.positions.get("inputs"))
        return "" if position is None else self.headings[position].lower()


class TableReader:
    """Turns one table's rows into lanes, block by block."""

    def __init__(
        self,
        layout: Layout,
        reading: Reading,
        notations: dict[str, Notation] | None = None,
        decimal_comma: bool = False,
    ) -> None:
        self._layout, self._reading = layout, reading
        kernel = None if "kernel" in layout.positions else _only_kernel(reading)
        optional = ("lane", "dtype", "provenance", *OPERAND_COLUMNS)
        self._defaults = dict.fromkeys(optional, pl.lit(None, pl.String))
        self._defaults["kernel"] = pl.lit(kernel, pl.String)
        self._stated = [n for n in layout.positions if n in STATED_FIELDS or n.startswith("label:")]
        self._recorded: str | None = None
        columns = {}
        for name in VALUE_COLUMNS:
            heading = layout.heading(name)
            headed: Notation | None = "hex" if "hex" in heading else None
            columns[name] = Column(
                "the output" if name == "out_bits" else "an operand",
                (notations or {}).get(name) or reading.values or headed,
                holds_bits="bits" in heading or "hex" in heading,
                decimal_comma=decimal_comma,
            )
        self.parser = FieldParser(reading, columns, padded=True)

    def fields(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Adds each column under its meaning to cells that are named by their positions."""
        positions = self._layout.positions
        named = {name: pl.col(str(position)) for name, position in positions.items()}
        if "inputs" in named:
            parts = named.pop("inputs").str.extract_all(r"[^\s,;\[\]()]+")
            for index, name in enumerate(OPERAND_COLUMNS):  # A fourth makes the third unreadable.
                part = parts.list.slice(index, 2 if name == OPERAND_COLUMNS[-1] else 1)
                named[name] = part.list.join(" ").replace("", None)
        return cells.with_columns(**self._defaults | named)

    def plain(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those rows of `Cells.rows` whose other cells also need no closer look."""
        rows = rows.with_columns(
            **{n: e for n, e in self._defaults.items() if n not in rows.columns}
        )
        is_float32 = pl.col("dtype").is_in(["f32", "float32", "np.float32"])
        return rows.filter(
            is_float32 if "dtype" in self._layout.positions else True,
            ~pl.col("kernel").str.starts_with("'"),
        ).with_columns(pl.col("provenance").str.strip_chars().replace("", None))

    def runs(
        self, plain: pl.DataFrame | None, fields: pl.DataFrame, texts: Texts
    ) -> Iterator[tuple[Provenance, Lanes]]:
        """A block's lanes, by provenance. `plain` and `fields` are as for `FieldParser.parse`."""
        recorded = pl.concat(
            part.select("line", "provenance").drop_nulls()
            for part in (plain, fields)
            if part is not None
        )
        rows, lanes = self.parser.parse(plain, self._checked(fields), texts)
        if not len(rows):
            self._recorded = [self._recorded, *recorded.sort("line")["provenance"]][-1]
            return
        records = recorded.sort("line")
        # A `provenance` cell holds until the next one, even if its own row is set aside.
        held = pl.Series([self._recorded, *records["provenance"]], dtype=pl.String)
        self._recorded = held[-1]
        if not self._stated and held.n_unique() == 1:
            yield _provenance({"provenance": held[0]}, rows["line"][0]), lanes
            return
        rows = rows.select(
            "line",
            *(pl.col(name).str.strip_chars().replace("", None) for name in self._stated),
            provenance=held.gather(records["line"].search_sorted(rows["line"], "right")),
        )
        keys = ["provenance", *self._stated]
        groups = rows.with_row_index().group_by(keys, maintain_order=True).agg("index")
        if len(groups) > MAX_RUNS_IN_A_FILE:
            raise InputError(
                f"expected at most {MAX_RUNS_IN_A_FILE} runs in one file; found more, told apart "
                f"by the columns {', '.join(self._stated) or 'provenance'}"
            )
        for stated, where in zip(groups.select(keys).to_dicts(), groups["index"], strict=True):
            yield _provenance(stated, rows["line"][where[0]]), lanes[where.to_numpy()]

    def _checked(self, fields: pl.DataFrame) -> pl.DataFrame:
        is_other = pl.col("dtype").str.contains(_OTHER_TYPE).fill_null(False)
        self._reading.skipped.update(dict(fields.filter(is_other)["dtype"].value_counts().rows()))
        gap = pl.col("in1_bits").is_null() & pl.col("in2_bits").is_not_null()
        is_typed = pl.col("dtype").str.contains(_FLOAT32).fill_null(False)
        return fields.filter(~is_other).with_columns(
            pl.col("kernel").str.replace(_GUARDED, "${1}"),
            pl.col("lane").fill_null(pl.lit("" if "lane" in self._layout.positions else None)),
            reason=pl.coalesce(
                "reason",
                pl.when(pl.col("in0_bits").is_null() | pl.col("out_bits").is_null() | gap)
                .then(pl.lit("an input or the output is missing"))
                .when(~is_typed & ("dtype" in self._layout.positions))
                .then(pl.lit("expected a float type, such as float32")),
            ),
        )


def _only_kernel(reading: Reading) -> str:
    if reading.kernel:
        return reading.kernel
    if numpy_set := _NUMPY_SET.match(reading.name.lower()):
        return numpy_set[1]
    raise InputError(
        "expected a column named kernel. For a table of one kernel, give `ulpmap ingest --kernel`."
    )


def _provenance(cells: dict[str, str | None], line: int) -> Provenance:
    labels = {n.removeprefix("label:"): text for n, text in cells.items() if ":" in n and text}
    try:
        stated = Provenance.from_text({name: cells.get(name) for name in STATED_FIELDS}, labels)
        if recorded := cells["provenance"]:
            recorded_one = Provenance.from_json(json.loads(recorded))
            return replace(stated, failures=recorded_one.failures).completed_by(recorded_one)
    except (InputError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"line {line}: its provenance cannot be read: {error}") from None
    return stated
