"""The one reader of TOML files: candidates, tolerance matrices, profiles and known failures."""

import re
import tomllib
from pathlib import Path
from typing import Any

from .corpus.streams import opened
from .exceptions import InputError
from .text_files import decoded

MAX_CHARACTERS = 1 << 22
MAX_DEPTH = 32

_TOO_DEEP = f"expected tables and lists nested at most {MAX_DEPTH} deep; found more"
# tomllib's time and memory grow with the square of a dotted key's length, so look for one first.
_KEY_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?m)(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}")
_CURLY_QUOTES = re.compile("[\u2018\u2019\u201c\u201d\u201e]")
_LINE_SHOWN = 80


def read_toml(path: Path) -> dict[str, Any]:
    """The file's top table. Any fault is an InputError of one line that names the file."""
    with opened(path) as content, decoded(content.file) as file:
        text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"expected a TOML file of at most {MAX_CHARACTERS:,} characters")
        if _LONG_KEY.search(text):
            raise InputError(_TOO_DEEP)
        try:
            table = tomllib.loads(text)
        except RecursionError:
            raise InputError(_TOO_DEEP) from None
        except ValueError as error:
            raise InputError(f"expected TOML: {error}{_faulty_line(text, error)}") from None
        _require_within_limits(table, MAX_DEPTH)
        return table


def _faulty_line(text: str, error: ValueError) -> str:
    """The line that the error names, with advice where its fault is hard to see."""
    place = re.search(r"at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    shown = f": {line.strip(' ')[:_LINE_SHOWN]!r}"
    if _CURLY_QUOTES.search(line):
        return f"{shown}. Replace its curly quotes with straight ones."
    if "\u00a0" in line:
        return f"{shown}. Replace its no-break spaces with ordinary ones."
    if "\\" in line:
        return f"{shown}. Put text that holds a backslash in single quotes."
    return shown


def _require_within_limits(value: object, depth: int) -> None:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise InputError("expected whole numbers of at most 64 bits, as TOML has them")
    if isinstance(value, dict | list):
        if not depth:
            raise InputError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _require_within_limits(item, depth - 1)
