"""A kernel's time, as people write and read it."""

import re

from ...exceptions import InputError

_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def duration_text(ns: int) -> str:
    unit = next((unit for unit, size in _NS.items() if ns >= size), "ns")
    return f"{ns / _NS[unit]:.4g} {unit}"


def parse_latency(text: str) -> int:
    """Return the time in ns. The text must state its unit."""
    spelt = str(text).strip().lower().replace("\N{MICRO SIGN}", "u")
    match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?) ?([mun]?s)", spelt, re.ASCII)
    if not match or (ns := round(float(match[1]) * _NS[match[2]])) < 1:
        raise InputError(f"expected a latency such as 50us or 1.5ms; found {text!r}")
    return ns
