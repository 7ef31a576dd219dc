"""Finding the role of each column of a table, such as `kernel` or `out_bits`, from its heading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...exceptions import InputError
from ...lanes.batch import OPERAND_COLUMNS
from ...lanes.provenance import OTHER_NAMES, STATED_FIELDS
from .row_filters import RowFilter

# The headings for each role, in lower case, without punctuation or a last word such as `hex`.
# The operand columns that a table has become in0, in1 and in2, in the order of these rows.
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
    **{name: (name.replace("_", ""),) for name in ("lane", "provenance", *STATED_FIELDS)},
    **{f"operand {rank}": headings for rank, headings in enumerate(_OPERANDS)},
}
_ROLE_OF = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
_INDEX = re.compile(r"|index|__index_level_\d+__|Unnamed: \d+")
_NOTATION_WORD = re.compile("(bits|hex|value|decimal)$")

#: The prefix of the role of a column that may give a row's float type or rounding mode.
FILTER_ROLE = "filter "


def column_role(heading: str) -> str | None:
    if label := re.fullmatch(r'[\s"]*label[:.]\s*([^"]*[^\s"])[\s"]*', heading, re.IGNORECASE):
        return f"label:{label[1]}"
    word, plainer = _word(heading), _word(re.sub(r"\(.*\)|\[.*\]", "", heading))
    name = (
        _ROLE_OF.get(word) or OTHER_NAMES.get(word) or _ROLE_OF.get(_NOTATION_WORD.sub("", plainer))
    )
    return name or (FILTER_ROLE + word if RowFilter.of(heading) else None)


def _word(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def missing_columns_message(headings: Sequence[str]) -> str:
    """The message for headings that are not those of a table of lanes."""
    found = ", ".join(repr(heading.strip(' "')[:40]) for heading in headings[:20]) or "none"
    return (
        f"expected columns named input (or in0, in1 and in2) and output; found the headings "
        f"{found}. Rename the columns that hold the operands and the output."
    )


@dataclass(frozen=True)
class Layout:
    headings: tuple[str, ...]
    #: The position of each column that is read, by its role.
    positions: dict[str, int]

    @classmethod
    def of(cls, headings: Sequence[str]) -> Self | None:
        """None if these are not the headings of a table of lanes."""
        found = [
            (name, at) for at, heading in enumerate(headings) if (name := column_role(heading))
        ]
        # A column such as `gpu` is read only if no column, such as `device`, has a better claim.
        others = [(name, at) for name, at in found if _word(headings[at]) in OTHER_NAMES]
        found = [column for column in found if column not in others]
        found += {name: at for name, at in reversed(others) if name not in dict(found)}.items()
        positions = dict(found)
        operands = sorted(name for name in positions if name.startswith("operand "))
        if "out_bits" not in positions or not (operands or "inputs" in positions):
            return None
        if len(operands) > len(OPERAND_COLUMNS):
            raise InputError(f"expected at most 3 columns of operands; found {len(operands)}")
        if (operands and "inputs" in positions) or len(positions) < len(found):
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

    @property
    def unread(self) -> list[str]:
        """The headings of the columns that are not read, except a data frame's index."""
        others = (
            h.strip(' "#')
            for at, h in enumerate(self.headings)
            if at not in self.positions.values()
        )
        return [heading for heading in others if not _INDEX.fullmatch(heading)]
