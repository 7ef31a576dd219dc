"""Every kernel, declared once. Inputs, device source, the oracle and the docs derive from this."""

import copyreg
import difflib
from collections.abc import Iterable

from ..exceptions import InputError
from . import arithmetic, conversions, exponential, powers, trigonometry
from .kernel import Code, Kernel, Kind, RealFunction

__all__ = ["CATALOGUE", "Code", "Kernel", "Kind", "RealFunction", "find", "select"]

#: A new kernel may go anywhere in this order, so never store a kernel's position.
CATALOGUE: dict[str, Kernel] = {
    kernel.name: kernel
    for family in (arithmetic, powers, trigonometry, exponential, conversions)
    for kernel in family.KERNELS
}

_BY_ANY_NAME = {
    name: kernel for kernel in CATALOGUE.values() for name in (kernel.name, *kernel.aliases)
}


def find(name: str) -> Kernel | None:
    """The kernel with this name or alias, in any letter case, with or without C's `f` suffix."""
    word = name.strip().lower()
    if word == "roundf":  # C's function sends ties away from zero, and the kernel `round` does not.
        return CATALOGUE["roundaway"]
    return _BY_ANY_NAME.get(word) or _BY_ANY_NAME.get(word.removesuffix("f"))


def select(names: Iterable[str]) -> list[Kernel]:
    """The named kernels, each once, or the whole catalogue if none is named."""
    chosen = {}
    for name in [names] if isinstance(names, str) else names:
        kernel = find(name)
        if kernel is None:
            near = difflib.get_close_matches(name.lower(), _BY_ANY_NAME, n=3)
            hint = f"did you mean {' or '.join(near)}? " if near else ""
            raise InputError(f"unknown kernel {name!r}: {hint}`ulpmap kernels` lists them all")
        chosen[kernel.name] = kernel
    return list((chosen or CATALOGUE).values())


def _named(name: str) -> Kernel:
    return CATALOGUE[name]


# A kernel holds lambdas, which cannot be pickled, so it goes to other processes by name.
copyreg.pickle(Kernel, lambda kernel: (_named, (kernel.name,)))
