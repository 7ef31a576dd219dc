"""Fitting text to the terminal. A line is broken only between words, and never in a command."""

import os
import re
import sys
from typing import TextIO

#: The width of a file or a pipe, where each row and sentence stays on one line for `grep`.
UNLIMITED = sys.maxsize

# These stay whole: a command in backquotes, a bit pattern with its value, and any other word.
_WORD = re.compile(r"\s*(?:\S*`[^`]+`\S*|\S*0x[0-9a-f]+ -?(?:\d(?!x)|inf|nan)\S*|\S+)")
# The start of a line that is set in columns, such as "left:  ". The rest is aligned after it.
_LABEL = re.compile(r".{0,20}\S  +")
_COMMAND = re.compile(r"\s*(\S*/|\S+ -m )?ulpmap [a-z]+( |$)")


def table_width(stream: TextIO) -> int:
    """$COLUMNS if it is set, or else the width of the terminal that the stream goes to."""
    stated = os.environ.get("COLUMNS", "")
    return (int(stated) if stated.isdecimal() else 0) or _terminal_width(stream) or UNLIMITED


def sentence_width(stream: TextIO) -> int:
    """In a pipe a sentence stays whole, since a parent may export $COLUMNS without being asked."""
    return table_width(stream) if _terminal_width(stream) else UNLIMITED


def _terminal_width(stream: TextIO) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or UNLIMITED
    except (OSError, ValueError):
        return 0


def words(line: str) -> list[str]:
    """The pieces of a line that are never broken, each with the spaces before it."""
    return _WORD.findall(line)


def filled(pieces: list[str], width: int, indent: str = "") -> list[str]:
    """Join pieces into lines of at most `width`. A piece that is longer has a line to itself."""
    lines = pieces[:1] or [""]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) <= width:
            lines[-1] += piece
        else:
            lines.append(indent + piece.lstrip())
    return lines


def wrapped(text: str, width: int) -> str:
    """A command is left whole, so that it can be copied from however many lines it fills."""
    lines = []
    for line in text.split("\n"):
        if len(line) <= width or _COMMAND.match(line):
            lines.append(line)
        else:
            label = _LABEL.match(line)
            indent = label.end() if label else len(line) - len(line.lstrip()) + 2
            lines += filled(words(line), width, " " * indent)
    return "\n".join(lines)
