"""Wording that the jobs' notes share."""

from collections.abc import Mapping


def counted(counts: Mapping[str, int], unit: str = "lane") -> str:
    """`sin (3 lanes), cos (1 lane)`."""
    return ", ".join(f"{name} ({n:,} {unit}{'s' * (n != 1)})" for name, n in sorted(counts.items()))
