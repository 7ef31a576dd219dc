"""Counts as they are written in messages."""

from collections.abc import Mapping


def plural(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'s' * (count != 1)}"


def counted(counts: Mapping[str, int], unit: str = "lane") -> str:
    """`sin (3 lanes), cos (1 lane)`."""
    return ", ".join(f"{name} ({plural(count, unit)})" for name, count in sorted(counts.items()))
