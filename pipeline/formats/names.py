"""Kernel names as files give them."""

from .. import catalogue
from ..exceptions import InputError

MAX_KERNELS = 4096
MAX_NAME_CHARACTERS = 128


def canonical_name(name: str) -> str | None:
    """The catalogue's name for it, else the name in lower case. None if it cannot be a name."""
    name = name.strip().lower()
    if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable() and "|" not in name):
        return None
    known = catalogue.find(name)
    return known.name if known else name


def require_few_kernels(count: int) -> None:
    if count > MAX_KERNELS:
        raise InputError(f"expected at most {MAX_KERNELS:,} kernels in one file; found more")
