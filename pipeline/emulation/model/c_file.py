"""Collecting the definitions of a generated C file."""

import re
import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 100


class CFile:
    """Definitions in an order in which they compile.

    In the text that is added, `$` stands for the prefix of every name. With a prefix of its own,
    each of several models can be included in one source file.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._definitions: dict[str, str] = {}
        self._numbers: dict[str, dict[object, int]] = {}

    def define(self, text: str) -> None:
        """Add a definition, unless it is there already. Whatever it calls must be added first."""
        self._definitions.setdefault(text, textwrap.dedent(text).strip())

    def function(self, comment: str, signature: str, body: Iterable[str]) -> None:
        """Add a function. Empty statements are left out, and long ones are wrapped."""
        lines = [line for statement in body if statement for line in _wrapped(statement, 4, 8)]
        self.define("\n".join([commented([comment]), signature, "{", *lines, "}"]))

    def name(self, stem: str, owner: object) -> str:
        """The name of an object's definition: `$table` for the first, then `$table2` and so on."""
        numbers = self._numbers.setdefault(stem, {})
        number = numbers.setdefault(owner, len(numbers) + 1)
        return f"${stem}{number if number > 1 else ''}"

    def text(self) -> str:
        return "\n\n".join(self._definitions.values()).replace("$", self._prefix) + "\n"


def commented(paragraphs: Sequence[str]) -> str:
    """A comment that no text can end early. A wrapped line is indented under its first word."""
    lines: list[str] = []
    for paragraph in map(_as_plain_text, paragraphs):
        indent = " " * (len(paragraph) - len(paragraph.lstrip(" -")))
        lines += textwrap.wrap(
            paragraph, WIDTH - 6, subsequent_indent=indent, break_on_hyphens=False
        ) or [""]
    if len(lines) == 1:
        return f"/* {lines[0]} */"
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


def unsigned(value: int) -> str:
    """A 32-bit pattern as a constant."""
    return f"0x{value % 2**32:08x}u"


def plus(value: int) -> str:
    """The end of a sum, such as ` - 3`. Adding zero needs none."""
    return f" {'-' if value < 0 else '+'} {abs(value)}" if value else ""


def _as_plain_text(text: str) -> str:
    """Printable ASCII with no comment marks, no trigraphs and no backslash to join two lines."""
    escaped = re.sub(r"[^ -\[\]-~]", lambda found: f"<U+{ord(found[0]):04X}>", text)
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", escaped)


def _wrapped(statement: str, indent: int, later_indent: int) -> list[str]:
    own = " " * (len(statement) - len(statement.lstrip()))
    return textwrap.wrap(
        statement,
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=own + " " * later_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
