"""Counts and names as they are written in messages."""

import re
from collections.abc import Mapping, Sequence

# Control characters, bidirectional overrides, and the surrogates of a path that is not UTF-8.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plural(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'s' * (count != 1)}"


def counted(counts: Mapping[str, int], unit: str = "lane") -> str:
    """`sin (3 lanes), cos (1 lane)`."""
    return ", ".join(f"{name} ({plural(count, unit)})" for name, count in sorted(counts.items()))


def listed(names: Sequence[str]) -> str:
    """`sin, cos and tan`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file cannot control the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
