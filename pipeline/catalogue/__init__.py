"""Every kernel, declared once. Inputs, the oracle, the commands and the docs derive from it."""

import difflib
from collections.abc import Iterable

from ..exceptions import InputError
from . import arithmetic, conversions, exponential, powers, trigonometry
from .kernel import Kernel, Kind, RealFunction

__all__ = ["CATALOGUE", "NUMBERS", "Kernel", "Kind", "RealFunction", "find", "select"]

CATALOGUE: dict[str, Kernel] = {
    kernel.name: kernel
    for family in (arithmetic, powers, trigonometry, exponential, conversions)
    for kernel in family.KERNELS
}

#: Positions in the catalogue, for keys that are never stored.
NUMBERS = {name: number for number, name in enumerate(CATALOGUE)}

_BY_ANY_NAME = {
    name: kernel for kernel in CATALOGUE.values() for name in (kernel.name, *kernel.aliases)
}


def find(name: str) -> Kernel | None:
    """The kernel with this name or alias, in any letter case, with or without C's `f` suffix."""
    word = name.strip().lower()
    if word == "roundf":  # C's function, unlike the probe's `round`, sends ties away from zero.
        return CATALOGUE["roundaway"]
    return _BY_ANY_NAME.get(word) or _BY_ANY_NAME.get(word.removesuffix("f"))


def select(names: Iterable[str]) -> list[Kernel]:
    """The named kernels, each once; the whole catalogue when none is named."""
    chosen = {}
    for name in [names] if isinstance(names, str) else names:
        kernel = find(name)
        if kernel is None:
            near = difflib.get_close_matches(name.lower(), _BY_ANY_NAME, n=3)
            hint = f"did you mean {' or '.join(near)}? " if near else ""
            raise InputError(f"unknown kernel {name!r}: {hint}`ulpmap kernels` lists them all")
        chosen[kernel.name] = kernel
    return list((chosen or CATALOGUE).values())
