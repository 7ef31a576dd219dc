"""Kernel names as files give them."""

import re

from .. import catalogue

MAX_KERNELS = 4096

_NAME = re.compile(r"[^\x00-\x1f\x7f|]{1,128}")


def canonical_name(name: str) -> str | None:
    """The catalogue's name for it, else the name in lower case. None if it cannot be a name."""
    if not _NAME.fullmatch(name.strip()):
        return None
    known = catalogue.find(name)
    return known.name if known else name.strip().lower()
