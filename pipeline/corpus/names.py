"""Kernel names as files give them."""

import re

from ..catalogue import Catalogue
from ..exceptions import InputError
from ..lanes import MAX_ARITY, Signature

MAX_KERNELS = 4096
MAX_NAME_CHARACTERS = 128


def canonical_name(name: str, catalogue: Catalogue) -> str | None:
    """The catalogue's name for a kernel, or else `name` in lower case. None if it is invalid."""
    name = name.strip().lower()
    if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable() and "|" not in name):
        return None
    known = catalogue.find(name)
    return known.name if known else name


def check_kernel_count(count: int) -> None:
    if count > MAX_KERNELS:
        raise InputError(f"expected at most {MAX_KERNELS:,} kernels in one file; found more")


def with_extra_operands(name: str, extra_bits: list[int]) -> str:
    """A lane holds three operands, so any more become part of its kernel's name.

    Two lanes then match only if all their operands do.
    """
    return name + "".join(f"+{bits:#010x}" for bits in extra_bits)


def without_extra_operands(kernel: Signature) -> tuple[str, list[str]]:
    """The inverse of `with_extra_operands`, with the operands in hex."""
    match = re.fullmatch(r"(.+?)((?:\+0x[0-9a-f]{8})+)", kernel.name)
    if match is None or kernel.arity != MAX_ARITY or Catalogue().find(match[1]):
        return kernel.name, []
    return match[1], match[2].split("+")[1:]
